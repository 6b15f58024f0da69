/* From a destination to its settings, in the order that ssh takes the same steps. */
#include "base/error.h"
#include "route/expand.h"
#include "route/pattern.h"
#include "route/value.h"

#include <stdio.h>
#include <stdlib.h>

static bool put_if_unset(struct settings *settings, enum setting setting, const char *value)
{
    return !value || settings->values[setting].count || settings_put(settings, setting, value);
}

/* As with ssh, a jump host is not given the options that were meant for the destination. */
static hawser_code apply_arguments(struct lookup *lookup)
{
    const struct config_file *options = &lookup->config->options;
    const struct destination *destination = lookup->destination;
    struct settings *settings = lookup->settings;
    hawser_code code = host_name_check(destination->host, lookup->error);
    if (!code && destination->user)
        code = user_name_check(destination->user, lookup->error);
    for (size_t i = 0; !code && !lookup->depth && i < options->count; i++)
        code = lookup_apply(lookup, &options->directives[i]);
    if (code)
        return code;
    char port[8];
    snprintf(port, sizeof port, "%u", destination->port);
    if (!put_if_unset(settings, SET_USER, destination->user) ||
        !put_if_unset(settings, SET_PORT, destination->port ? port : NULL) ||
        !put_if_unset(settings, SET_PROXY_JUMP, lookup->jumps))
        return error_no_memory(lookup->error);
    const char *user = settings_get(settings, SET_USER);
    return user ? user_name_check(user, lookup->error) : HAWSER_OK;
}

static hawser_code settle_user(struct lookup *lookup)
{
    const struct directive *origin = lookup->origins[SET_USER];
    hawser_code code = HAWSER_OK;
    /* A percent sign in a name, as in user%domain, is older than tokens in User, so a value that
     * does not expand is taken as it stands. */
    if (origin && origin->file &&
        expand_setting(lookup, SET_USER, EXPAND_TOKENS | EXPAND_VARIABLES) == HAWSER_E_NO_MEMORY)
        return error_no_memory(lookup->error);
    const char *user = expand_user(lookup);
    if (!user)
        return error_set(lookup->error, HAWSER_E_CONFIG,
                         "the local user has no name; write the destination as USER@HOST");
    code = directive_blame(origin, user_name_check(user, lookup->error), lookup->error);
    if (!code && !settings_put(lookup->settings, SET_USER, user))
        return error_no_memory(lookup->error);
    return code;
}

static bool add_default_files(struct settings *settings, enum setting setting, const char *paths)
{
    struct strings *values = &settings->values[setting];
    return values->count || strings_split(values, paths, " ");
}

static bool fill_defaults(struct lookup *lookup)
{
    const hawser_config *config = lookup->config;
    struct settings *settings = lookup->settings;
    bool has_home = config->account.home && !config->by_hand;
    if (settings->values[SET_HOST_KEY_ALIAS].count)
        lower_case(settings->values[SET_HOST_KEY_ALIAS].items[0]);
    if (settings_flag(settings, SET_CLEAR_ALL_FORWARDINGS)) {
        strings_free(&settings->values[SET_LOCAL_FORWARD]);
        strings_free(&settings->values[SET_REMOTE_FORWARD]);
        strings_free(&settings->values[SET_DYNAMIC_FORWARD]);
        strings_free(&settings->values[SET_TUNNEL]);
    }
    if (has_home && !config->identity_texts.count &&
        !add_default_files(settings, SET_IDENTITY_FILE,
                           "~/.ssh/id_rsa ~/.ssh/id_ecdsa ~/.ssh/id_ecdsa_sk ~/.ssh/id_ed25519 "
                           "~/.ssh/id_ed25519_sk"))
        return false;
    if (has_home && !add_default_files(settings, SET_USER_KNOWN_HOSTS_FILE,
                                       "~/.ssh/known_hosts ~/.ssh/known_hosts2"))
        return false;
    if (!config->by_hand &&
        !add_default_files(settings, SET_GLOBAL_KNOWN_HOSTS_FILE,
                           "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"))
        return false;
    return settings_put(settings, SET_HOSTNAME, lookup->host) &&
           settings_put(settings, SET_FORWARD_AGENT,
                        value_boolean(settings_get(settings, SET_FORWARD_AGENT)));
}

static hawser_code expand_settings(struct lookup *lookup)
{
    static const struct {
        enum setting setting;
        unsigned how;
    } expanded[] = {
        {SET_REMOTE_COMMAND, EXPAND_TOKENS},
        {SET_IDENTITY_AGENT, EXPAND_PATH},
        {SET_FORWARD_AGENT, EXPAND_PATH},
        {SET_REVOKED_HOST_KEYS, EXPAND_PATH},
        {SET_USER_KNOWN_HOSTS_FILE, EXPAND_PATH},
        {SET_LOCAL_FORWARD, EXPAND_TOKENS | EXPAND_VARIABLES},
        {SET_REMOTE_FORWARD, EXPAND_TOKENS | EXPAND_VARIABLES},
        {SET_DYNAMIC_FORWARD, EXPAND_TOKENS | EXPAND_VARIABLES},
    };
    hawser_code code = HAWSER_OK;
    for (size_t i = 0; i < COUNT_OF(expanded) && !code; i++)
        code = expand_setting(lookup, expanded[i].setting, expanded[i].how);
    /* Before OpenSSH 10.0 these were plain text, so one that does not expand stays as it is. */
    const struct strings *variables = &lookup->settings->values[SET_SET_ENV];
    for (size_t i = 0; i < variables->count && !code; i++) {
        char *before = variables->items[i];
        code = expand(lookup, before, EXPAND_TOKENS | EXPAND_VARIABLES, &variables->items[i]);
        if (!code)
            free(before);
        else if (code == HAWSER_E_CONFIG)
            code = HAWSER_OK;
    }
    return code;
}

hawser_code lookup_run(struct lookup *lookup)
{
    if (!(lookup->settings = calloc(1, sizeof *lookup->settings)))
        return error_no_memory(lookup->error);
    hawser_code code = apply_arguments(lookup);
    if (!code)
        code = lookup_read_files(lookup);
    if (!code)
        code = lookup_canonicalise(lookup);
    if (!code && (lookup->wants_final_pass ||
                  !settings_is(lookup->settings, SET_CANONICALIZE_HOSTNAME, "no")))
        code = lookup_read_files(lookup);
    if (code)
        return code;
    const char *refusal = settings_get(lookup->settings, SET_REFUSE_CONNECTION);
    if (refusal) {
        code = error_set(lookup->error, HAWSER_E_CONFIG, "RefuseConnection: %s", refusal);
        return directive_blame(lookup->origins[SET_REFUSE_CONNECTION], code, lookup->error);
    }
    if (!settings_number(lookup->settings, SET_CONNECTION_ATTEMPTS, 0))
        return error_set(lookup->error, HAWSER_E_CONFIG, "ConnectionAttempts must be at least 1");
    if (!fill_defaults(lookup))
        return error_no_memory(lookup->error);
    code = settle_user(lookup);
    return code ? code : expand_settings(lookup);
}

void lookup_free(struct lookup *lookup)
{
    settings_free(lookup->settings);
    free(lookup->host);
    lookup->settings = NULL;
    lookup->host = NULL;
}
