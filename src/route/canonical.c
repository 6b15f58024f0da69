/* The host's final name: HostName, then CanonicalizeHostname and its companions. */
#include "base/error.h"
#include "route/expand.h"
#include "route/pattern.h"

#include <ctype.h>
#include <netdb.h>
#include <stdlib.h>

static hawser_code rename_host(struct lookup *lookup, const char *name, size_t size)
{
    char *copy = strndup(name, size);
    if (!copy)
        return error_no_memory(lookup->error);
    free(lookup->host);
    lookup->host = copy;
    return HAWSER_OK;
}

/* Gives a numeric address in its one standard spelling. */
static bool spell_address(const char *host, int family, char out[NI_MAXHOST])
{
    struct addrinfo hints = {.ai_family = family,
                             .ai_flags = AI_NUMERICHOST,
                             .ai_socktype = SOCK_STREAM},
                    *found;
    if ((!isdigit((unsigned char)*host) && !strchr(host, ':')) ||
        getaddrinfo(host, NULL, &hints, &found) != 0)
        return false;
    int failure =
        getnameinfo(found->ai_addr, found->ai_addrlen, out, NI_MAXHOST, NULL, 0, NI_NUMERICHOST);
    freeaddrinfo(found);
    return !failure;
}

/* NULL if the name has no address. */
static struct addrinfo *look_up(const struct lookup *lookup, const char *name)
{
    struct addrinfo hints = {.ai_family = settings_address_family(lookup->settings),
                             .ai_flags = AI_CANONNAME,
                             .ai_socktype = SOCK_STREAM},
                    *found;
    return getaddrinfo(name, NULL, &hints, &found) == 0 ? found : NULL;
}

static hawser_code follow_alias(struct lookup *lookup, const char *target)
{
    const struct strings *rules = &lookup->settings->values[SET_CANONICALIZE_PERMITTED_CNAMES];
    for (size_t i = 0; target && i < rules->count; i++) {
        const char *rule = rules->items[i], *colon = strchr(rule, ':');
        char *sources = strndup(rule, strcspn(rule, ":"));
        if (!sources)
            return error_no_memory(lookup->error);
        bool permitted = colon ? pattern_list_matches(sources, lookup->host, true) &&
                                     pattern_list_matches(colon + 1, target, true)
                               : strcmp(rule, "*") == 0;
        free(sources);
        if (permitted)
            return rename_host(lookup, target, strlen(target));
    }
    return HAWSER_OK;
}

/* Takes the name, without any final dot, if it has an address. */
static hawser_code try_name(struct lookup *lookup, const char *suffix, bool *taken)
{
    struct buffer name = {0};
    buffer_printf(&name, suffix ? "%s.%s." : "%s", lookup->host, suffix);
    if (name.failed)
        return error_no_memory(lookup->error);
    hawser_code code = HAWSER_OK;
    struct addrinfo *found = look_up(lookup, name.data);
    if (found) {
        *taken = true;
        code = rename_host(lookup, name.data, name.size - (name.data[name.size - 1] == '.'));
        if (!code)
            code = follow_alias(lookup, found->ai_canonname);
        freeaddrinfo(found);
    }
    buffer_free(&name);
    return code;
}

static hawser_code search_domains(struct lookup *lookup)
{
    const struct settings *settings = lookup->settings;
    const struct strings *domains = &settings->values[SET_CANONICAL_DOMAINS];
    size_t dots = 0;
    for (const char *at = lookup->host; *at; at++)
        dots += *at == '.';
    bool complete = lookup->host[strlen(lookup->host) - 1] == '.', taken = false;
    bool searched = complete || dots <= settings_number(settings, SET_CANONICALIZE_MAX_DOTS, 0);
    hawser_code code = HAWSER_OK;
    if (complete)
        code = try_name(lookup, NULL, &taken);
    else if (searched && settings_unless_none(settings, SET_CANONICAL_DOMAINS))
        for (size_t i = 0; i < domains->count && !taken && !code; i++)
            code = try_name(lookup, domains->items[i], &taken);
    if (code || taken)
        return code;
    if (searched && !settings_flag(settings, SET_CANONICALIZE_FALLBACK_LOCAL))
        return error_set(lookup->error, HAWSER_E_RESOLVE,
                         "%s has no address in any of CanonicalDomains, and "
                         "CanonicalizeFallbackLocal is no",
                         lookup->host);
    if (settings_unless_none(settings, SET_CANONICALIZE_PERMITTED_CNAMES))
        return try_name(lookup, NULL, &taken);
    return HAWSER_OK;
}

hawser_code lookup_canonicalise(struct lookup *lookup)
{
    const struct settings *settings = lookup->settings;
    struct buffer host = {0};
    expand_host(lookup, &host);
    if (!(lookup->host = buffer_take(&host)))
        return error_no_memory(lookup->error);
    char address[NI_MAXHOST];
    if (spell_address(lookup->host, settings_address_family(settings), address))
        return rename_host(lookup, address, strlen(address));
    hawser_code code = host_name_check(lookup->host, lookup->error);
    if (code)
        return directive_blame(lookup->origins[SET_HOSTNAME], code, lookup->error);
    /* An address that only a jump host understands keeps the case of its interface's name. */
    if (strpbrk(lookup->host, "%:"))
        return HAWSER_OK;
    lower_case(lookup->host);
    bool direct = !settings_unless_none(settings, SET_PROXY_COMMAND) &&
                  !settings_unless_none(settings, SET_PROXY_JUMP);
    if (!settings_is(settings, SET_CANONICALIZE_HOSTNAME, "always") &&
        !(direct && settings_flag(settings, SET_CANONICALIZE_HOSTNAME)))
        return HAWSER_OK;
    code = search_domains(lookup);
    return code ? code : host_name_check(lookup->host, lookup->error);
}
