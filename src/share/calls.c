#include "share/calls.h"

#include "base/error.h"
#include "channel/offload.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct outbox {
    refcount references;
    pthread_mutex_t lock;
    struct task *task; /* NULL once closed */
    struct list letters;
};

/* Lives on the stack of the thread that calls. */
struct letter {
    struct node node;
    uint32_t route_id, hop;
    int fd;
};

struct remote_caller {
    struct caller caller;
    struct outbox *outbox;
    uint32_t route_id;
    hawser_route *route;
};

struct outbox *outbox_new(struct task *task)
{
    struct outbox *outbox = calloc(1, sizeof *outbox);
    if (outbox) {
        outbox->references = 1;
        outbox->task = task;
        pthread_mutex_init(&outbox->lock, NULL);
    }
    return outbox;
}

static void outbox_release(struct outbox *outbox)
{
    if (refcount_release(&outbox->references)) {
        pthread_mutex_destroy(&outbox->lock);
        free(outbox);
    }
}

void outbox_send(struct outbox *outbox, struct conduit *conduit)
{
    pthread_mutex_lock(&outbox->lock);
    for (struct node *node; (node = list_pop(&outbox->letters));) {
        struct letter *letter = CONTAINER_OF(node, struct letter, node);
        struct codec codec = {0};
        code_u32(&codec, &letter->hop);
        wire_send_fd(&conduit->wire, letter->fd);
        wire_send(&conduit->wire, MESSAGE_CALL, letter->route_id, &codec);
    }
    pthread_mutex_unlock(&outbox->lock);
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox)
        return;
    pthread_mutex_lock(&outbox->lock);
    outbox->task = NULL;
    for (struct node *node; (node = list_pop(&outbox->letters));)
        close(CONTAINER_OF(node, struct letter, node)->fd);
    pthread_mutex_unlock(&outbox->lock);
    outbox_release(outbox);
}

static void post(struct outbox *outbox, struct letter *letter)
{
    pthread_mutex_lock(&outbox->lock);
    if (outbox->task) {
        list_append(&outbox->letters, &letter->node);
        task_wake(outbox->task);
    } else {
        close(letter->fd);
    }
    pthread_mutex_unlock(&outbox->lock);
}

static void recall(struct outbox *outbox, struct letter *letter)
{
    pthread_mutex_lock(&outbox->lock);
    if (letter->node.list)
        close(letter->fd);
    list_remove(&letter->node);
    pthread_mutex_unlock(&outbox->lock);
}

static hawser_code cancelled(struct call *call)
{
    return error_at(&call->error, HAWSER_E_CANCELLED, HAWSER_SCOPE_CONNECTION, call->route->name,
                    "the program that wanted this login has given it up");
}

static hawser_code take_result(struct wire *wire, const struct message *message, struct call *call)
{
    if (message->type == MESSAGE_FAILURE) {
        struct codec codec = codec_reading(message->body);
        code_error(&codec, &call->error);
        return codec_whole(&codec) && call->error.code ? call->error.code : cancelled(call);
    }
    if (message->type != MESSAGE_REPLY || message->id > CALL_MAX_FDS)
        return cancelled(call);
    buffer_add(&call->reply, message->body.at, message->body.left);
    if (call->reply.failed)
        return error_no_memory(&call->error);
    for (int fd; call->fd_count < message->id && (fd = wire_take_fd(wire)) >= 0;)
        call->fds[call->fd_count++] = fd;
    return HAWSER_OK;
}

static hawser_code call_remote(struct caller *caller, struct call *call)
{
    struct remote_caller *remote = CONTAINER_OF(caller, struct remote_caller, caller);
    struct letter letter = {.route_id = remote->route_id};
    const hawser_route *hop = remote->route;
    for (; hop && memcmp(hop->fingerprint, call->route->fingerprint, ROUTE_FINGERPRINT_BYTES) != 0;
         hop = hop->jump)
        letter.hop++;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(&call->error, errno, "the pool cannot reach its caller");

    struct wire wire = {.fd = ends[0]};
    struct codec request = {.out.secret = true};
    buffer_add(&request.out, call->request.at, call->request.left);
    wire_send(&wire, MESSAGE_REQUEST, 0, &request);
    wire_flush(&wire);
    letter.fd = ends[1];
    post(remote->outbox, &letter);

    struct message message;
    struct patience patience = {.cancel_fd = call->cancel_fd};
    hawser_code code = wire_finish(&wire, patience) && wire_await(&wire, &message, patience)
                           ? take_result(&wire, &message, call)
                           : cancelled(call);
    recall(remote->outbox, &letter);
    wire_clear(&wire);
    close(ends[0]);
    return code;
}

static void destroy_remote(struct caller *caller)
{
    struct remote_caller *remote = CONTAINER_OF(caller, struct remote_caller, caller);
    outbox_release(remote->outbox);
    route_release(remote->route);
    free(remote);
}

struct caller *outbox_caller(struct outbox *outbox, uint32_t route_id, hawser_route *route)
{
    static const struct caller_type type = {.call = call_remote, .destroy = destroy_remote};
    struct remote_caller *remote = malloc(sizeof *remote);
    if (!remote)
        return NULL;
    refcount_retain(&outbox->references);
    *remote = (struct remote_caller){{&type, 1}, outbox, route_id, route_retain(route)};
    return &remote->caller;
}

struct answer {
    struct task task;
    struct offload job;
    struct node node;
    struct caller *local;
    hawser_route *route;
    int fd;
};

/* Either end cancels a call by hanging up. */
static const struct patience for_ever = {.cancel_fd = -1};

static void send_result(struct wire *wire, hawser_code code, struct call *call)
{
    struct codec result = {.out = call->reply};
    if (code) {
        buffer_free(&result.out);
        call->error.code = code;
        code_error(&result, &call->error);
        wire_send(wire, MESSAGE_FAILURE, 0, &result);
    } else {
        for (unsigned i = 0; i < call->fd_count; i++)
            wire_send_fd(wire, call->fds[i]);
        wire_send(wire, MESSAGE_REPLY, call->fd_count, &result);
    }
    wire_finish(wire, for_ever);
}

static void answer_call(struct offload *job)
{
    struct answer *answer = CONTAINER_OF(job, struct answer, job);
    struct wire wire = {.fd = answer->fd, .readable = true};
    struct message message;
    if (wire_await(&wire, &message, for_ever) && message.type == MESSAGE_REQUEST) {
        struct call call = {.route = answer->route,
                            .request = message.body,
                            .cancel_fd = answer->fd,
                            .reply.secret = true};
        send_result(&wire, answer->local->type->call(answer->local, &call), &call);
    }
    wire_clear(&wire);
}

static void end_answer(struct task *task)
{
    struct answer *answer = CONTAINER_OF(task, struct answer, task);
    if (offload_busy(&answer->job))
        return;
    list_remove(&answer->node);
    close(answer->fd);
    route_release(answer->route);
    if (answer->local)
        caller_release(answer->local);
    task_stop(task);
    free(answer);
}

/* A call that cannot be made is refused with its cause, so that the pool does not just try again.
 */
static void refuse(int fd, struct call *call)
{
    struct wire wire = {.fd = fd};
    send_result(&wire, call->error.code, call);
    wire_clear(&wire);
}

bool answer_start(struct list *answers, struct conduit *conduit, const struct message *message,
                  hawser_route *route)
{
    struct codec codec = codec_reading(message->body);
    uint32_t hop = 0;
    code_u32(&codec, &hop);
    int fd = codec_whole(&codec) ? wire_take_fd(&conduit->wire) : -1;
    if (fd < 0)
        return false;
    for (; route && hop; hop--)
        route = route->jump;

    struct call failure = {0};
    error_no_memory(&failure.error);
    struct answer *answer = route ? calloc(1, sizeof *answer) : NULL;
    if (!answer) {
        if (route)
            refuse(fd, &failure);
        close(fd);
        return true;
    }
    answer->fd = fd;
    answer->route = route_retain(route);
    answer->local = caller_local(worker_client(conduit->task->worker));
    list_append(answers, &answer->node);
    task_init(&answer->task, conduit->task->worker, end_answer);
    if (!answer->local || offload_start(&answer->job, answer_call, &answer->task, &failure.error)) {
        refuse(fd, &failure);
        end_answer(&answer->task);
    }
    return true;
}

void answers_cancel(struct list *answers)
{
    for (struct node *node; (node = list_pop(answers));)
        shutdown(CONTAINER_OF(node, struct answer, node)->fd, SHUT_RDWR);
}
