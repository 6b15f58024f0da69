/* From settings to a route, with the routes of its jump hosts. */
#include "base/error.h"
#include "route/expand.h"
#include "route/fingerprint.h"
#include "route/pattern.h"

#include <stdlib.h>
#include <unistd.h>

static bool copy(char **to, const char *text)
{
    return !text || (*to = strdup(text));
}

static uint32_t milliseconds(const struct settings *settings, enum setting setting)
{
    return (uint32_t)MIN(settings_number(settings, setting, 0) * 1000, INT32_MAX);
}

static void fill_numbers(hawser_route *route, const struct settings *settings)
{
    route->port = (uint16_t)settings_number(settings, SET_PORT, 0);
    route->address_family = settings_address_family(settings);
    route->connect_timeout_ms = milliseconds(settings, SET_CONNECT_TIMEOUT);
    route->connection_attempts = (unsigned)settings_number(settings, SET_CONNECTION_ATTEMPTS, 0);
    route->alive_interval_ms = milliseconds(settings, SET_SERVER_ALIVE_INTERVAL);
    route->alive_count_max = (unsigned)settings_number(settings, SET_SERVER_ALIVE_COUNT_MAX, 0);
    route->compression = settings_flag(settings, SET_COMPRESSION);
    route->rekey_bytes = settings_number(settings, SET_REKEY_LIMIT, 0);
    route->rekey_seconds = (uint32_t)settings_number(settings, SET_REKEY_LIMIT, 1);
    route->required_rsa_bits = (unsigned)settings_number(settings, SET_REQUIRED_RSA_SIZE, 0);
    route->hash_known_hosts = settings_flag(settings, SET_HASH_KNOWN_HOSTS);
    route->check_host_ip = settings_flag(settings, SET_CHECK_HOST_IP);
    route->trust_localhost = settings_flag(settings, SET_NO_HOST_AUTHENTICATION_FOR_LOCALHOST);
    route->identities_only = settings_flag(settings, SET_IDENTITIES_ONLY);
    route->batch_mode = settings_flag(settings, SET_BATCH_MODE);
    route->password_prompts =
        (unsigned)settings_number(settings, SET_NUMBER_OF_PASSWORD_PROMPTS, 0);
    /* "no" would let ssh go on past a changed key, which Hawser never does. */
    if (settings_flag(settings, SET_STRICT_HOST_KEY_CHECKING))
        route->host_key_policy = HOST_KEY_STRICT;
    else if (!settings_is(settings, SET_STRICT_HOST_KEY_CHECKING, "ask"))
        route->host_key_policy = HOST_KEY_ACCEPT_NEW;
}

static bool fill_texts(hawser_route *route, const struct lookup *lookup)
{
    const struct settings *settings = lookup->settings;
    const hawser_config *config = lookup->config;
    return copy(&route->name, lookup->destination->host) && copy(&route->hostname, lookup->host) &&
           copy(&route->user, settings_get(settings, SET_USER)) &&
           copy(&route->proxy_command, settings_unless_none(settings, SET_PROXY_COMMAND)) &&
           copy(&route->bind_address, settings_get(settings, SET_BIND_ADDRESS)) &&
           copy(&route->bind_interface, settings_get(settings, SET_BIND_INTERFACE)) &&
           copy(&route->ciphers, settings_get(settings, SET_CIPHERS)) &&
           copy(&route->macs, settings_get(settings, SET_MACS)) &&
           copy(&route->kex_algorithms, settings_get(settings, SET_KEX_ALGORITHMS)) &&
           copy(&route->host_key_algorithms, settings_get(settings, SET_HOST_KEY_ALGORITHMS)) &&
           copy(&route->pubkey_algorithms,
                settings_get(settings, SET_PUBKEY_ACCEPTED_ALGORITHMS)) &&
           copy(&route->host_key_alias, settings_get(settings, SET_HOST_KEY_ALIAS)) &&
           copy(&route->revoked_host_keys, settings_unless_none(settings, SET_REVOKED_HOST_KEYS)) &&
           copy(&route->password, lookup->depth ? NULL : config->password) &&
           strings_add_all(&route->identity_texts, &config->identity_texts) &&
           strings_add_all(&route->pinned_host_keys, &config->pins) &&
           strings_add_all(&route->pinned_key_types, &config->pin_types);
}

static bool copy_files(struct strings *to, const struct settings *settings, enum setting setting)
{
    const struct strings *paths = &settings->values[setting];
    for (size_t i = 0; i < paths->count; i++)
        if (strcasecmp(paths->items[i], "none") != 0 && !strings_contain(to, paths->items[i]) &&
            !strings_add(to, paths->items[i]))
            return false;
    return true;
}

static bool fill_methods(hawser_route *route, const struct settings *settings)
{
    const char *preferred = settings_get(settings, SET_PREFERRED_AUTHENTICATIONS);
    struct strings *methods = &route->auth_methods;
    if (!strings_split(methods, preferred ? preferred : "publickey,keyboard-interactive,password",
                       ", "))
        return false;
    for (size_t i = methods->count; i-- > 0;) {
        const char *method = methods->items[i];
        if (!(strcmp(method, "publickey") == 0 &&
              !settings_is(settings, SET_PUBKEY_AUTHENTICATION, "no")) &&
            !(strcmp(method, "keyboard-interactive") == 0 &&
              settings_flag(settings, SET_KBD_INTERACTIVE_AUTHENTICATION)) &&
            !(strcmp(method, "password") == 0 &&
              settings_flag(settings, SET_PASSWORD_AUTHENTICATION)))
            strings_remove(methods, i);
    }
    return true;
}

static bool is_named_by(const char *pattern, const char *variable)
{
    char name[256] = "";
    size_t size = strcspn(variable, "=");
    if (size >= sizeof name || !variable[size])
        return false;
    memcpy(name, variable, size);
    return pattern_matches(pattern, name);
}

/* The system's variables go first and an option's last, so that what differs from call to call
 * follows what a session that was opened ahead has already been sent. */
static bool fill_environment(hawser_route *route, const struct settings *settings)
{
    const struct strings *given = &settings->values[SET_SET_ENV];
    const struct strings *patterns = &settings->values[SET_SEND_ENV];
    struct strings *all = &route->environment;
    for (size_t i = patterns->count; i-- > 0;)
        for (char **each = environ; each && *each; each++)
            if (is_named_by(patterns->items[i], *each) &&
                strings_find_variable(given, *each) == given->count &&
                strings_find_variable(all, *each) == all->count && !strings_add(all, *each))
                return false;
    return strings_add_all(all, given);
}

/* `value` is a path, or names the variable that holds one. */
static hawser_code find_socket(const struct lookup *lookup, const char *value, char **path)
{
    if (value && (*value == '$' || strcmp(value, "SSH_AUTH_SOCK") == 0))
        value = getenv(value + (*value == '$'));
    return value && *value ? expand(lookup, value, EXPAND_ABSOLUTE, path) : HAWSER_OK;
}

static hawser_code fill_agents(hawser_route *route, const struct lookup *lookup)
{
    const struct settings *settings = lookup->settings;
    const char *agent = settings_unless_none(settings, SET_IDENTITY_AGENT);
    if (!settings->values[SET_IDENTITY_AGENT].count && !lookup->config->by_hand)
        agent = "SSH_AUTH_SOCK";
    hawser_code code = find_socket(lookup, agent, &route->agent_socket);
    if (code || settings_is(settings, SET_FORWARD_AGENT, "no"))
        return code;
    if (!settings_flag(settings, SET_FORWARD_AGENT))
        agent = settings_get(settings, SET_FORWARD_AGENT);
    return find_socket(lookup, agent, &route->forward_agent_socket);
}

static hawser_code expand_for_use(const struct lookup *lookup)
{
    static const struct {
        enum setting setting;
        unsigned how;
    } expanded[] = {
        {SET_PROXY_COMMAND, EXPAND_TOKENS | EXPAND_SHELL},
        {SET_PROXY_JUMP, EXPAND_TOKENS},
        {SET_IDENTITY_FILE, EXPAND_PATH | EXPAND_ABSOLUTE},
        {SET_CERTIFICATE_FILE, EXPAND_PATH | EXPAND_ABSOLUTE},
        {SET_GLOBAL_KNOWN_HOSTS_FILE, EXPAND_TILDE | EXPAND_ABSOLUTE},
        {SET_USER_KNOWN_HOSTS_FILE, EXPAND_ABSOLUTE},
        {SET_REVOKED_HOST_KEYS, EXPAND_ABSOLUTE},
    };
    hawser_code code = HAWSER_OK;
    for (size_t i = 0; i < COUNT_OF(expanded) && !code; i++)
        code = expand_setting(lookup, expanded[i].setting, expanded[i].how);
    return code;
}

static void release_jump(void *route)
{
    route_release(route);
}

static hawser_code resolve_jump(const struct lookup *lookup, const char *jumps,
                                hawser_route **route)
{
    const char *comma = strrchr(jumps, ',');
    char *earlier = comma ? strndup(jumps, (size_t)(comma - jumps)) : NULL;
    struct destination last = {0};
    hawser_code code = comma && !earlier ? error_no_memory(lookup->error)
                                         : destination_parse(comma ? comma + 1 : jumps, true, &last,
                                                             lookup->error);
    if (!code)
        code = lookup_resolve(&(struct lookup){.config = lookup->config,
                                               .destination = &last,
                                               .depth = lookup->depth + 1,
                                               .jumps = earlier,
                                               .error = lookup->error},
                              NULL, route);
    destination_free(&last);
    free(earlier);
    return code;
}

static hawser_code fill_jump(hawser_route *route, const struct lookup *lookup, hawser_route *given)
{
    const char *jumps = settings_unless_none(lookup->settings, SET_PROXY_JUMP);
    struct cache *known = &lookup->config->jumps;
    if (given && (jumps || route->proxy_command))
        return error_set(lookup->error, HAWSER_E_INVALID,
                         "a route with a jump may not also set ProxyJump or ProxyCommand");
    if (!given && !jumps)
        return HAWSER_OK;
    hawser_route *jump = given ? given : cache_find(known, jumps);
    if (!jump && lookup->depth < ROUTE_MAX_JUMPS) {
        hawser_code code = resolve_jump(lookup, jumps, &jump);
        if (code)
            return code;
        if (!cache_add(known, jumps, jump, release_jump))
            return error_no_memory(lookup->error);
    }
    unsigned count = 0;
    for (const hawser_route *hop = jump; hop; hop = hop->jump)
        count++;
    if (!jump || count > ROUTE_MAX_JUMPS) {
        error_set(lookup->error, HAWSER_E_LIMIT,
                  "ProxyJump loops, or goes over %d hosts deep; give the first jump host "
                  "\"ProxyJump none\"",
                  ROUTE_MAX_JUMPS);
        return directive_blame(lookup->origins[SET_PROXY_JUMP], HAWSER_E_LIMIT, lookup->error);
    }
    route->jump = route_retain(jump);
    return HAWSER_OK;
}

static hawser_code fill(hawser_route *route, const struct lookup *lookup, hawser_route *jump)
{
    const struct settings *settings = lookup->settings;
    hawser_code code = expand_for_use(lookup);
    if (code)
        return code;
    fill_numbers(route, settings);
    route->default_identities = !lookup->origins[SET_IDENTITY_FILE];
    if (!fill_texts(route, lookup) || !fill_methods(route, settings) ||
        !fill_environment(route, settings) ||
        !copy_files(&route->identity_files, settings, SET_IDENTITY_FILE) ||
        !copy_files(&route->certificate_files, settings, SET_CERTIFICATE_FILE) ||
        !copy_files(&route->user_known_hosts, settings, SET_USER_KNOWN_HOSTS_FILE) ||
        !copy_files(&route->global_known_hosts, settings, SET_GLOBAL_KNOWN_HOSTS_FILE))
        return error_no_memory(lookup->error);
    if ((code = fill_agents(route, lookup)) || (code = lookup_check_support(lookup, route)) ||
        (code = fill_jump(route, lookup, jump)))
        return code;
    return fingerprint_route(lookup->config, route, lookup->error);
}

hawser_code lookup_resolve(struct lookup *lookup, hawser_route *jump, hawser_route **route)
{
    hawser_error *error = lookup->error;
    hawser_route *made = route_new();
    hawser_code code = made ? lookup_run(lookup) : error_no_memory(error);
    if (!code)
        code = fill(made, lookup, jump);
    if (code) {
        route_release(made);
        if (!*error->hop && host_name_check(lookup->destination->host, NULL) == HAWSER_OK)
            error_at(error, code, HAWSER_SCOPE_REQUEST, lookup->destination->host, "%s",
                     error->message);
    } else {
        made->settings = lookup->settings;
        lookup->settings = NULL;
        *route = made;
    }
    lookup_free(lookup);
    return code;
}
