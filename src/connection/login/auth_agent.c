/* The publickey method, with the agent's keys. libssh would offer them all, and block on the agent
 * for as long as it likes. So libssh talks to a relay, which lists the key that we chose and has
 * the caller get the signature. It lists one at a time: libssh takes a DISCONNECT for a refusal,
 * and would lose the server's reason while it offered the next. */
#include "connection/login/auth.h"

#include "channel/offload.h"
#include "route/agent.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* The agent may be waiting for a touch or a click. sshd's LoginGraceTime is this long. */
    PERSON_SIGNS_MS = 120 * 1000,
    /* A signature that takes this long has involved one. */
    SLOW_SIGNATURE_MS = 1500,
};

/* While the relay has a request in hand, the login's thread is blocked inside libssh. */
struct relay {
    struct attempt *attempt;
    struct identity *identity;
    int fd;
    uint32_t patience_ms;

    pthread_mutex_t lock; /* over the rest */
    bool signing;
    uint64_t waited_ms;
    hawser_error error; /* if a signature could not be had */
};

size_t agent_run_length(const struct auth *auth)
{
    size_t end = auth->next_identity;
    while (end < auth->identity_count && auth->identities[end].source == IDENTITY_AGENT &&
           !auth->identities[end].accepted)
        end++;
    return end - auth->next_identity;
}

static void list_key(const struct relay *relay, struct buffer *answer)
{
    buffer_add_u8(answer, AGENT_IDENTITIES_ANSWER);
    buffer_add_u32(answer, 1);
    buffer_add_string(answer, relay->identity->offered.at, relay->identity->offered.left);
    buffer_add_string(answer, "", 0);
}

/* The agent may hold only the key of a certificate that came from a file. */
static void get_signature(struct relay *relay, struct reader fields, struct buffer *answer)
{
    const struct login *login = relay->attempt->login;
    const struct identity *identity = relay->identity;
    reader_string(&fields); /* the key that was offered */

    struct buffer request = request_new(REQUEST_AGENT);
    struct call call;
    buffer_add_u32(&request, relay->patience_ms);
    buffer_add_u32(&request, (uint32_t)(1 + 4 + identity->signer.left + fields.left));
    buffer_add_u8(&request, AGENT_SIGN_REQUEST);
    buffer_add_string(&request, identity->signer.at, identity->signer.left);
    buffer_add(&request, fields.at, fields.left);
    uint64_t since_ms = now_ms();
    hawser_code code = request_send(login->caller, login->route, login->cancel_fd, &request, &call);
    if (code)
        buffer_add_u8(answer, AGENT_FAILURE);
    else
        buffer_add(answer, call.reply.data, call.reply.size);
    buffer_free(&call.reply);

    pthread_mutex_lock(&relay->lock);
    relay->signing = true;
    relay->waited_ms += now_ms() - since_ms;
    if (code)
        relay->error = call.error;
    pthread_mutex_unlock(&relay->lock);
}

static void *serve(void *argument)
{
    struct relay *relay = argument;
    const struct patience endless = {.cancel_fd = -1};
    for (bool open = true; open;) {
        struct buffer message = {0}, answer = {0};
        open = !agent_receive(relay->fd, &message, endless);
        struct reader fields = reader_of_buffer(&message);
        if (open && reader_u8(&fields) == AGENT_SIGN_REQUEST)
            get_signature(relay, fields, &answer);
        else if (open)
            list_key(relay, &answer);
        open = open && !answer.failed && !agent_send(relay->fd, reader_of_buffer(&answer), endless);
        buffer_free(&message);
        buffer_free(&answer);
    }
    shutdown(relay->fd, SHUT_RDWR);
    return NULL;
}

static int offer_agent(ssh_session session, void *argument)
{
    struct relay *relay = argument;
    int result = ssh_userauth_agent(session, NULL);
    pthread_mutex_lock(&relay->lock);
    relay->attempt->deadline_ms += relay->waited_ms;
    relay->attempt->login->needed_person |= relay->waited_ms >= SLOW_SIGNATURE_MS;
    relay->waited_ms = 0;
    pthread_mutex_unlock(&relay->lock);
    return result;
}

static int run_relay(struct auth *auth, struct relay *relay)
{
    int sockets[2], result = SSH_AUTH_ERROR;
    pthread_t thread;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        attempt_fail_system(auth->attempt, errno, "make a socket");
        return result;
    }
    relay->fd = sockets[1];
    int number = thread_start(&thread, serve, relay);
    if (number) {
        attempt_fail_system(auth->attempt, number, "start a thread");
    } else {
        ssh_set_agent_socket(auth->session, sockets[0]);
        auth->attempt->packets_explained++; /* for the answer to a signature */
        result = auth_exchange(auth, offer_agent, relay);
        ssh_set_agent_socket(auth->session, SSH_INVALID_SOCKET);
        shutdown(sockets[0], SHUT_RDWR);
        pthread_join(thread, NULL);
        auth->attempt->packets_explained -= !relay->signing;
    }
    close(sockets[0]);
    close(sockets[1]);
    return result;
}

enum outcome try_agent(struct auth *auth)
{
    struct attempt *attempt = auth->attempt;
    bool unattended = attempt->login->silent || attempt->route->batch_mode;
    struct relay relay = {.attempt = attempt, .lock = PTHREAD_MUTEX_INITIALIZER};
    size_t count = agent_run_length(auth), left = count;
    int result;
    do {
        relay.identity = &auth->identities[auth->next_identity++];
        relay.patience_ms = unattended ? attempt_left_ms(attempt) : PERSON_SIGNS_MS;
        relay.signing = false;
        result = run_relay(auth, &relay);
    } while (result == SSH_AUTH_DENIED && --left);
    if (relay.error.code && relay.error.code != HAWSER_E_AUTH)
        attempt_fail_with(attempt, &relay.error);
    if (attempt->failure)
        return OUTCOME_FAILED;

    struct identity *last = relay.identity;
    char what[512];
    if (result == SSH_AUTH_DENIED && count > 1)
        snprintf(what, sizeof what, "each of %zu keys in the agent", count);
    else
        snprintf(what, sizeof what, "the agent's key %.*s", (int)last->label.left, last->label.at);
    if (result == SSH_AUTH_ERROR && relay.signing) {
        auth_note(auth, "%s could not be used: %s", what,
                  relay.error.code ? relay.error.message : "the agent refused to sign");
        return OUTCOME_REFUSED;
    }
    last->accepted = result == SSH_AUTH_PARTIAL;
    attempt->login->needed_person |= relay.signing && blob_needs_touch(last->signer);
    return auth_outcome(auth, result, what);
}
