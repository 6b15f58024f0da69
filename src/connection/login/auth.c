/* Chooses among the methods that the user allows and the server takes, factor after factor. */
#include "connection/login/auth.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FINDINGS_BYTES = 2000, AGENT_LIST_MS = 10000 };

static const struct method {
    const char *name;
    int flag;
    enum outcome (*try)(struct auth *auth);
} methods[] = {
    {"publickey", SSH_AUTH_METHOD_PUBLICKEY, try_key},
    {"keyboard-interactive", SSH_AUTH_METHOD_INTERACTIVE, try_challenge},
    {"password", SSH_AUTH_METHOD_PASSWORD, try_password},
    {"gssapi-with-mic", SSH_AUTH_METHOD_GSSAPI_MIC, NULL},
    {"hostbased", SSH_AUTH_METHOD_HOSTBASED, NULL},
};

void auth_note(struct auth *auth, const char *format, ...)
{
    char note[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    attempt_log(auth->attempt, HAWSER_LOG_INFO, "%s", note);
    struct buffer *findings = &auth->findings;
    if (findings->size < MAX_FINDINGS_BYTES && !(findings->data && strstr(findings->data, note)))
        buffer_printf(findings, "%s%s", findings->size ? "; " : "", note);
}

bool auth_call(struct auth *auth, struct buffer *request, struct call *call)
{
    if (attempt_call(auth->attempt, request, call))
        return true;
    if (!auth->attempt->failure)
        auth_note(auth, "%s", call->error.message);
    return false;
}

static const char *findings_or(const struct auth *auth, const char *none)
{
    return auth->findings.size ? auth->findings.data : none;
}

static void fail_closed(struct auth *auth)
{
    const char *reason = ssh_get_error(auth->session);
    const char *so_far = auth->findings.size ? "; so far, " : "";
    if (strcasestr(reason, "too many authentication failures"))
        attempt_fail(auth->attempt, HAWSER_E_AUTH,
                     "the server hung up on %s after too many failed tries; name the right "
                     "key with -i and -o IdentitiesOnly=yes, or set PreferredAuthentications%s%s",
                     auth->attempt->route->user, so_far, findings_or(auth, ""));
    else if (auth->heard)
        attempt_fail(auth->attempt, HAWSER_E_AUTH,
                     "the server hung up before %s was logged in: %s; its log may say why%s%s",
                     auth->attempt->route->user, reason, so_far, findings_or(auth, ""));
    else
        attempt_fail(auth->attempt, HAWSER_E_CONNECTION_LOST,
                     "the connection ended during the login: %s; the server's log may say why",
                     reason);
}

int auth_exchange(struct auth *auth, int (*call)(ssh_session session, void *argument),
                  void *argument)
{
    struct attempt *attempt = auth->attempt;
    uint64_t since_us = now_us(), sent = attempt->packet_counter.out_packets;
    attempt->packets_explained++;
    for (;;) {
        int result = call(auth->session, argument);
        /* After a disconnect, libssh 0.10 would have us wait for ever. */
        if (exchange_closed(attempt) && result != SSH_AUTH_SUCCESS) {
            exchange_review(attempt);
            fail_closed(auth);
            return SSH_AUTH_AGAIN;
        }
        if (!exchange_review(attempt))
            return SSH_AUTH_AGAIN;
        if (result != SSH_AUTH_AGAIN) {
            if (attempt->packet_counter.out_packets > sent)
                attempt_time_round_trip(attempt, since_us);
            return result;
        }
        if (!exchange_wait(attempt, 0, "waiting for the server to answer the login"))
            return SSH_AUTH_AGAIN;
    }
}

enum outcome auth_outcome(struct auth *auth, int result, const char *what)
{
    if (auth->attempt->failure)
        return OUTCOME_FAILED;
    auth->heard = auth->heard || ssh_userauth_list(auth->session, NULL);
    switch (result) {
    case SSH_AUTH_SUCCESS:
        attempt_log(auth->attempt, HAWSER_LOG_INFO, "logged in as %s with %s",
                    auth->attempt->route->user, what);
        return OUTCOME_ACCEPTED;
    case SSH_AUTH_PARTIAL:
        auth_note(auth, "%s was accepted, but is not enough", what);
        return exchange_count_prompt(auth->attempt) ? OUTCOME_PARTIAL : OUTCOME_FAILED;
    case SSH_AUTH_DENIED:
        if (strncmp(ssh_get_error(auth->session), "The ", 4) == 0)
            auth_note(auth, "%s is ruled out by PubkeyAcceptedAlgorithms or RequiredRSASize", what);
        else
            auth_note(auth, "%s was refused", what);
        return OUTCOME_REFUSED;
    default:
        attempt_fail(auth->attempt, HAWSER_E_PROTOCOL,
                     "the server gave no usable answer to %s (%s); if a password has expired, "
                     "change it with ssh",
                     what, ssh_get_error(auth->session));
        return OUTCOME_FAILED;
    }
}

static bool read_identities(struct auth *auth, struct reader *reply)
{
    if (!(auth->identities = calloc(MAX_IDENTITIES, sizeof *auth->identities)))
        return attempt_fail_memory(auth->attempt);
    while (reply->left && !reply->failed && auth->identity_count < MAX_IDENTITIES) {
        struct identity identity = {.source = reader_u8(reply)};
        identity.named = reader_u8(reply);
        identity.label = reader_string(reply);
        identity.offered = reader_string(reply);
        identity.signer = reader_string(reply);
        bool needs_person = identity.source == IDENTITY_LOCKED || blob_needs_touch(identity.signer);
        if (!reply->failed && !(needs_person && auth->attempt->login->silent))
            auth->identities[auth->identity_count++] = identity;
    }
    return true;
}

static bool load_credentials(struct auth *auth)
{
    struct buffer request = request_new(REQUEST_CREDENTIALS);
    struct call call;
    buffer_add_u32(&request, MIN(attempt_left_ms(auth->attempt), AGENT_LIST_MS));
    bool loaded = attempt_call(auth->attempt, &request, &call);
    auth->credentials = call.reply;
    if (!loaded)
        return attempt_fail_with(auth->attempt, &call.error);
    struct reader reply = reader_of_buffer(&auth->credentials);
    auth->has_password = reader_u8(&reply);
    auth->has_person = reader_u8(&reply) && !auth->attempt->login->silent;
    struct reader remarks = reader_string(&reply);
    buffer_add(&auth->findings, remarks.at, remarks.left);
    return read_identities(auth, &reply);
}

static int request_service(ssh_session session, void *unused)
{
    (void)unused;
    int result = ssh_service_request(session, "ssh-userauth");
    return result == SSH_OK ? SSH_AUTH_SUCCESS : result == SSH_AGAIN ? SSH_AUTH_AGAIN : result;
}

/* libssh would ask by itself, but only after it has chosen an RSA signature, which it may do too
 * early to know which ones the server takes. */
static bool start_service(struct auth *auth)
{
    return auth_exchange(auth, request_service, NULL) == SSH_AUTH_SUCCESS ||
           attempt_fail(auth->attempt, HAWSER_E_PROTOCOL, "the server refused to begin a login: %s",
                        ssh_get_error(auth->session));
}

static int offer_nothing(ssh_session session, void *unused)
{
    (void)unused;
    return ssh_userauth_none(session, NULL);
}

static enum outcome try_nothing(struct auth *auth)
{
    int result = auth_exchange(auth, offer_nothing, NULL);
    auth->heard = true;
    return result == SSH_AUTH_DENIED ? OUTCOME_REFUSED : auth_outcome(auth, result, "no secret");
}

static const struct method *next_method(const struct auth *auth, int flags)
{
    const struct strings *allowed = &auth->attempt->route->auth_methods;
    for (size_t i = 0; i < allowed->count; i++) {
        for (const struct method *method = methods; method->try; method++) {
            if ((flags & method->flag) && strcmp(method->name, allowed->items[i]) == 0)
                return method;
        }
    }
    return NULL;
}

/* Asking which methods the server takes costs a round trip. A wrong guess costs one of its few
 * tries, so we guess only with a key that the user has named. */
static bool can_open_with_key(const struct auth *auth)
{
    const struct method *first = next_method(auth, ~0);
    return first && first->try == try_key && !auth->has_password && auth->identity_count &&
           auth->identities[0].named && auth->identities[0].offered.left &&
           agent_run_length(auth) <= 1;
}

static bool fail_refused(struct auth *auth)
{
    char taken[128] = "";
    int flags = ssh_userauth_list(auth->session, NULL);
    for (size_t i = 0, used = 0; i < COUNT_OF(methods); i++) {
        if (flags & methods[i].flag)
            used += (size_t)snprintf(taken + used, sizeof taken - used, "%s%s", used ? "," : "",
                                     methods[i].name);
    }
    bool keys = flags & SSH_AUTH_METHOD_PUBLICKEY;
    bool secrets = flags & (SSH_AUTH_METHOD_PASSWORD | SSH_AUTH_METHOD_INTERACTIVE);
    bool typed = auth->password_tries || auth->challenge_tries;
    if (!keys && !secrets && !typed)
        return attempt_fail(auth->attempt, HAWSER_E_UNSUPPORTED,
                            "the server wants a login method that Hawser lacks (%s); use ssh",
                            *taken ? taken : "of an unknown kind");
    return attempt_fail(auth->attempt, HAWSER_E_AUTH,
                        "Permission denied (%s) for user %s: %s; check the user name, and %s",
                        taken, auth->attempt->route->user,
                        findings_or(auth, "there was nothing to try"),
                        keys && !typed ? "name an authorized key with -i"
                                       : "give the secret on a terminal or with --password-file");
}

static bool negotiate(struct auth *auth)
{
    bool asked = !can_open_with_key(auth);
    enum outcome outcome = asked ? try_nothing(auth) : OUTCOME_REFUSED;
    int spent = 0;
    while (outcome != OUTCOME_ACCEPTED && outcome != OUTCOME_FAILED) {
        int taken =
            auth->heard ? ssh_userauth_list(auth->session, NULL) : (int)SSH_AUTH_METHOD_PUBLICKEY;
        const struct method *method = next_method(auth, taken & ~spent);
        if (!method) {
            /* An account with an empty password is let in by that very question. */
            bool may_be_open = !auth->heard || taken != SSH_AUTH_METHOD_PUBLICKEY;
            if (asked || !may_be_open || auth->password_tries)
                return fail_refused(auth);
            asked = true;
            outcome = try_nothing(auth);
            continue;
        }
        outcome = method->try(auth);
        if (outcome == OUTCOME_SPENT)
            spent |= method->flag;
        if (outcome == OUTCOME_PARTIAL) {
            /* A key that was refused may only have come too early. */
            asked = true;
            spent &= ~SSH_AUTH_METHOD_PUBLICKEY;
            auth->next_identity = auth->password_tries = auth->challenge_tries = 0;
        }
    }
    return outcome == OUTCOME_ACCEPTED;
}

bool authenticate(struct attempt *attempt)
{
    struct auth auth = {.attempt = attempt, .session = attempt->login->session};
    bool in = start_service(&auth) && load_credentials(&auth) && negotiate(&auth);
    free(auth.identities);
    buffer_free(&auth.credentials);
    buffer_free(&auth.findings);
    return in;
}
