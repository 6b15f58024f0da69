/* Decides whether a host key is the right one. */
#include "connection/login/known_hosts.h"
#include "connection/login/local.h"

#include "base/error.h"
#include "route/key_text.h"
#include "route/pattern.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { DEFAULT_PORT = 22, MAX_REVOCATIONS_BYTES = 64 * 1024 * 1024, MAX_QUESTIONS = 10 };

struct host_name {
    char text[NI_MAXHOST + 16];
};

struct trial {
    struct local *local;
    struct call *call;
    const hawser_route *route;
    bool silent;
    const char *key_line, *address;
    struct reader key;
    struct key_text type, fingerprint;
    struct host_name name;
    struct host_search found;
};

static struct host_name name_at_port(const char *host, unsigned port)
{
    struct host_name name;
    snprintf(name.text, sizeof name.text, port == DEFAULT_PORT ? "%s" : "[%s]:%u", host, port);
    lower_case(name.text);
    return name;
}

static struct host_name name_of(const hawser_route *route)
{
    return route->host_key_alias ? name_at_port(route->host_key_alias, DEFAULT_PORT)
                                 : name_at_port(route->hostname, route->port);
}

/* Adds to `found`, whose types the caller frees. */
static hawser_code search_files(struct call *call, struct host_search *found)
{
    const struct strings *lists[] = {&call->route->user_known_hosts,
                                     &call->route->global_known_hosts};
    hawser_code code = HAWSER_OK;
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count && !code; i++)
            code = known_hosts_search(found, lists[list]->items[i], &call->error);
    }
    return code;
}

static hawser_code search(struct call *call, const char *name, struct reader key,
                          struct host_search *found)
{
    *found = (struct host_search){.name = name, .key = key};
    hawser_code code = search_files(call, found);
    buffer_free(&found->types);
    return code;
}

/* ssh also accepts a key that is known for the host without its port. */
static bool may_drop_port(const hawser_route *route)
{
    return !route->host_key_alias && route->port != DEFAULT_PORT;
}

hawser_code answer_known_types(struct local *local, struct call *call)
{
    const hawser_route *route = call->route;
    (void)local;
    for (size_t i = 0; i < route->pinned_key_types.count; i++)
        buffer_printf(&call->reply, "%s,", route->pinned_key_types.items[i]);
    if (route->pinned_host_keys.count)
        return HAWSER_OK;
    struct host_name name = name_of(route), portless = name_at_port(route->hostname, DEFAULT_PORT);
    struct host_search found = {.name = name.text};
    hawser_code code = search_files(call, &found);
    if (!code && !found.types.size && may_drop_port(route)) {
        found.name = portless.text;
        code = search_files(call, &found);
    }
    buffer_add(&call->reply, found.types.data, found.types.size);
    buffer_free(&found.types);
    return code;
}

static hawser_code check_revocation_list(struct trial *trial)
{
    const char *path = trial->route->revoked_host_keys;
    hawser_error *error = &trial->call->error;
    struct buffer list = {0};
    int number = read_whole_file(path, MAX_REVOCATIONS_BYTES, &list);
    enum revocation verdict = revocations_check(reader_of_buffer(&list), trial->key);
    buffer_free(&list);
    if (number)
        return error_system(error, number,
                            "no host is trusted, since RevokedHostKeys %s cannot be read", path);
    if (verdict == REVOCATIONS_MALFORMED)
        return error_set(error, HAWSER_E_CONFIG,
                         "no host is trusted, since RevokedHostKeys %s is neither a list of public "
                         "keys nor a KRL; mend that file",
                         path);
    if (verdict == KEY_REVOKED)
        return error_set(error, HAWSER_E_HOST_KEY_REVOKED,
                         "its host key %s is revoked by %s; ask the server's owner for a new one",
                         trial->fingerprint.text, path);
    return HAWSER_OK;
}

static hawser_code check_not_revoked(struct trial *trial, const struct host_search *found)
{
    if (!found->revoked.path)
        return HAWSER_OK;
    return error_set(&trial->call->error, HAWSER_E_HOST_KEY_REVOKED,
                     "its host key %s is revoked at %s:%zu; ask the server's owner for a new one",
                     trial->fingerprint.text, found->revoked.path, found->revoked.line);
}

static hawser_code check_pins(struct trial *trial)
{
    if (strings_contain(&trial->route->pinned_host_keys, trial->fingerprint.text))
        return HAWSER_OK;
    return error_set(&trial->call->error, HAWSER_E_HOST_KEY_CHANGED,
                     "host key verification failed: its %s key %s is not among the pinned keys "
                     "(HAWSER_HOST_KEY); someone may be impersonating it. If the pin is of another "
                     "type of key, give that whole key, or set HostKeyAlgorithms",
                     trial->type.text, trial->fingerprint.text);
}

static hawser_code refuse_changed(struct trial *trial, const struct host_search *found)
{
    return error_set(&trial->call->error, HAWSER_E_HOST_KEY_CHANGED,
                     "host key verification failed: the host key has changed to %s %s, against "
                     "%s:%zu; someone may be impersonating it. If the change is genuine, run "
                     "ssh-keygen -f '%s' -R '%s'",
                     trial->type.text, trial->fingerprint.text, found->other.path,
                     found->other.line, found->other.path, found->name);
}

static hawser_code refuse_unknown(struct trial *trial, bool asked)
{
    const struct place *authority = &trial->found.authority;
    if (authority->path && !asked)
        return error_set(&trial->call->error, HAWSER_E_UNSUPPORTED,
                         "host key verification failed: it is known only by the certificate "
                         "authority at %s:%zu, and libssh cannot check host certificates; add its "
                         "own key, %s %s, to known_hosts or to HAWSER_HOST_KEY",
                         authority->path, authority->line, trial->type.text,
                         trial->fingerprint.text);
    return error_set(&trial->call->error, HAWSER_E_HOST_KEY_UNKNOWN,
                     "host key verification failed: its %s key %s is unknown%s", trial->type.text,
                     trial->fingerprint.text,
                     asked ? ", and was not accepted"
                           : "; check that fingerprint, then add the key to known_hosts, pin it "
                             "with HAWSER_HOST_KEY, or use -o StrictHostKeyChecking=accept-new");
}

static hawser_code ask_to_accept(struct trial *trial)
{
    char text[sizeof trial->name + 1024];
    snprintf(text, sizeof text,
             "The authenticity of host '%.255s' (%s) can't be established.\n%s"
             "Its %s key fingerprint is %s.\n"
             "Are you sure you want to continue connecting (yes/no/[fingerprint])? ",
             trial->route->name, trial->name.text,
             trial->found.authority.path
                 ? "A certificate authority covers it, but Hawser cannot check host certificates.\n"
                 : "",
             trial->type.text, trial->fingerprint.text);
    struct question question = {HAWSER_PROMPT_HOST_KEY, trial->fingerprint.text, text, true};
    hawser_code code = HAWSER_OK;
    bool yes = false, no = false;
    for (unsigned asked = 0; !yes && !no && asked < MAX_QUESTIONS; asked++) {
        struct buffer answer = {0};
        char *rest = NULL;
        code = person_ask(trial->local, trial->call, &question, &answer);
        const char *word = code ? NULL : strtok_r(answer.data, " \t\r\n", &rest);
        no = !word || strcasecmp(word, "no") == 0;
        yes = word && (strcasecmp(word, "yes") == 0 || strcmp(word, trial->fingerprint.text) == 0);
        buffer_free(&answer);
        snprintf(text, sizeof text,
                 "(%.255s) Please type 'yes', 'no' or the fingerprint: ", trial->route->name);
    }
    if (code && code != HAWSER_E_AUTH)
        return code;
    return yes ? HAWSER_OK : refuse_unknown(trial, true);
}

static bool save(struct trial *trial, const char *name)
{
    const hawser_route *route = trial->route;
    const char *path = route->user_known_hosts.count ? route->user_known_hosts.items[0] : NULL;
    hawser_error error;
    if (!path || strcmp(path, "/dev/null") == 0) {
        local_log(trial->local, route, HAWSER_LOG_INFO, "accepted its %s key %s without saving it",
                  trial->type.text, trial->fingerprint.text);
        return false;
    }
    if (known_hosts_add(path, name, trial->key_line, route->hash_known_hosts, &error)) {
        local_log(trial->local, route, HAWSER_LOG_WARNING, "%s", error.message);
        return false;
    }
    local_log(trial->local, route, HAWSER_LOG_WARNING, "added the %s key %s of %s to %s",
              trial->type.text, trial->fingerprint.text, name, path);
    return true;
}

static hawser_code admit_new(struct trial *trial)
{
    const hawser_route *route = trial->route;
    if (route->host_key_policy == HOST_KEY_ACCEPT_NEW) {
        save(trial, trial->name.text);
        return HAWSER_OK;
    }
    char memo[sizeof trial->name + sizeof trial->fingerprint];
    snprintf(memo, sizeof memo, "%s %s", trial->name.text, trial->fingerprint.text);
    bool may_ask = route->host_key_policy == HOST_KEY_ASK;
    if (may_ask && memo_find(trial->local, MEMO_HOST_KEY, memo))
        return HAWSER_OK;
    if (!may_ask || trial->silent || !person_present(trial->local, route))
        return refuse_unknown(trial, false);
    hawser_code code = ask_to_accept(trial);
    if (!code && !save(trial, trial->name.text) &&
        !memo_add(trial->local, MEMO_HOST_KEY, memo, "", 0))
        code = error_no_memory(&trial->call->error);
    return code;
}

/* HAWSER_E_HOST_KEY_UNKNOWN, with no error set, if the files do not settle it. */
static hawser_code judge_by_files(struct trial *trial)
{
    struct host_search *found = &trial->found, portless;
    hawser_code code = search(trial->call, trial->name.text, trial->key, found);
    if (code || (code = check_not_revoked(trial, found)) || found->same.path)
        return code;
    if (found->other.path)
        return refuse_changed(trial, found);
    if (!may_drop_port(trial->route))
        return HAWSER_E_HOST_KEY_UNKNOWN;
    struct host_name name = name_at_port(trial->route->hostname, DEFAULT_PORT);
    if ((code = search(trial->call, name.text, trial->key, &portless)) ||
        (code = check_not_revoked(trial, &portless)))
        return code;
    return portless.same.path ? HAWSER_OK : HAWSER_E_HOST_KEY_UNKNOWN;
}

static hawser_code check_name(struct trial *trial)
{
    hawser_code code = judge_by_files(trial);
    if (code != HAWSER_E_HOST_KEY_UNKNOWN)
        return code;
    struct turn turn;
    if ((code = turn_take(trial->local, trial->call, &turn, trial->name.text)))
        return code;
    /* Another login may have added it meanwhile. */
    if ((code = judge_by_files(trial)) == HAWSER_E_HOST_KEY_UNKNOWN)
        code = admit_new(trial);
    turn_end(trial->local, &turn);
    return code;
}

static bool is_loopback(const char *address)
{
    struct in_addr v4;
    return strcmp(address, "::1") == 0 ||
           (inet_pton(AF_INET, address, &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET);
}

static bool is_trusted_localhost(const struct trial *trial)
{
    const hawser_route *route = trial->route;
    if (!route->trust_localhost || route->jump || route->proxy_command || route->host_key_alias)
        return false;
    return *trial->address
               ? is_loopback(trial->address)
               : is_loopback(route->hostname) || strcmp(route->hostname, "localhost") == 0;
}

/* CheckHostIP. */
static hawser_code check_name_and_address(struct trial *trial)
{
    struct host_name name = name_at_port(trial->address, trial->route->port);
    struct host_search found;
    hawser_code code = search(trial->call, name.text, trial->key, &found);
    if (code || (code = check_not_revoked(trial, &found)))
        return code;
    bool differs = found.other.path && !found.same.path;
    if (differs && trial->route->host_key_policy != HOST_KEY_ACCEPT_NEW)
        return refuse_changed(trial, &found);
    if ((code = check_name(trial)))
        return code;
    if (differs)
        local_log(trial->local, trial->route, HAWSER_LOG_WARNING,
                  "its address %s has another host key at %s:%zu", trial->address, found.other.path,
                  found.other.line);
    else if (!found.same.path)
        save(trial, name.text);
    return HAWSER_OK;
}

static hawser_code judge(struct trial *trial)
{
    const hawser_route *route = trial->route;
    size_t bits = blob_rsa_bits(trial->key);
    hawser_code code;
    if (bits && bits < route->required_rsa_bits)
        return error_set(&trial->call->error, HAWSER_E_HOST_KEY_REVOKED,
                         "its RSA host key has %zu bits, and RequiredRSASize is %u", bits,
                         route->required_rsa_bits);
    if (route->revoked_host_keys && (code = check_revocation_list(trial)))
        return code;
    if (route->pinned_host_keys.count) {
        code = search(trial->call, trial->name.text, trial->key, &trial->found);
        return code || (code = check_not_revoked(trial, &trial->found)) ? code : check_pins(trial);
    }
    if (is_trusted_localhost(trial))
        return HAWSER_OK;
    bool by_address = route->check_host_ip && *trial->address && !is_loopback(trial->address) &&
                      strcmp(trial->address, route->hostname) != 0;
    return by_address ? check_name_and_address(trial) : check_name(trial);
}

hawser_code answer_trust(struct local *local, struct call *call)
{
    struct trial trial = {.local = local,
                          .call = call,
                          .route = call->route,
                          .silent = reader_u8(&call->request),
                          .name = name_of(call->route)};
    char *key_line = reader_text(&call->request), *address = reader_text(&call->request);
    struct buffer key = {0};
    hawser_code code;
    if (key_line && address && key_text_public(key_line, &key) && !key.failed) {
        trial.key_line = key_line;
        trial.address = address;
        trial.key = reader_of_buffer(&key);
        trial.type = blob_type(trial.key);
        trial.fingerprint = blob_fingerprint(trial.key);
        if (!(code = judge(&trial)))
            local_log(local, call->route, HAWSER_LOG_INFO, "trusting its %s key %s",
                      trial.type.text, trial.fingerprint.text);
    } else {
        code = error_no_memory(&call->error);
    }
    buffer_free(&key);
    free(key_line);
    free(address);
    return code;
}
