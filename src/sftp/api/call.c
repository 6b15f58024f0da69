/* The life of one request of the public API. */
#include "base/error.h"
#include "route/route.h"
#include "sftp/api/api.h"

#include <stdlib.h>

enum { PATH = 1, TARGET = 2, OPEN_FILE = 4, EITHER = 8 /* a path or an open file */ };

static const struct {
    unsigned needs;
    const char *verb;
} ops[] = {
    [HAWSER_SFTP_OPEN] = {PATH, "open"},
    [HAWSER_SFTP_READ] = {OPEN_FILE, "read"},
    [HAWSER_SFTP_WRITE] = {OPEN_FILE, "write"},
    [HAWSER_SFTP_CLOSE] = {OPEN_FILE, "close"},
    [HAWSER_SFTP_FSYNC] = {OPEN_FILE, "sync"},
    [HAWSER_SFTP_STAT] = {EITHER, "examine"},
    [HAWSER_SFTP_LSTAT] = {PATH, "examine"},
    [HAWSER_SFTP_SETSTAT] = {EITHER, "change the attributes of"},
    [HAWSER_SFTP_LIST] = {PATH, "list"},
    [HAWSER_SFTP_GLOB] = {PATH, "expand"},
    [HAWSER_SFTP_MKDIR] = {PATH, "make the folder"},
    [HAWSER_SFTP_RMDIR] = {PATH, "remove the folder"},
    [HAWSER_SFTP_REMOVE] = {PATH, "remove"},
    [HAWSER_SFTP_RENAME] = {PATH | TARGET, "move"},
    [HAWSER_SFTP_POSIX_RENAME] = {PATH | TARGET, "move"},
    [HAWSER_SFTP_SYMLINK] = {PATH | TARGET, "link"},
    [HAWSER_SFTP_READLINK] = {PATH, "read the link"},
    [HAWSER_SFTP_REALPATH] = {PATH, "resolve"},
    [HAWSER_SFTP_EXPAND_PATH] = {PATH, "expand"},
    [HAWSER_SFTP_STATVFS] = {PATH, "examine the disk of"},
    [HAWSER_SFTP_LIMITS] = {0, "learn the limits of"},
};

/* Such as "cannot move a to b". */
#define FAILURE_FORMAT "cannot %s %s%s%s"
#define FAILURE_ARGUMENTS(request)                                                                 \
    ops[(request)->op].verb, subject_of(request), (request)->target ? " to " : "",                 \
        (request)->target ? (request)->target : ""

static const char *subject_of(const hawser_sftp_request *request)
{
    if (request->file)
        return request->file->path;
    return request->path ? request->path : "the server";
}

void call_end(hawser_sftp_call *call, const hawser_error *error)
{
    if (call->ended)
        return;
    call->ended = true;
    if (error) {
        call->error = *error;
        call->result.bytes = 0;
    }
    list_remove(&call->node);
    if (call->listing)
        sftp_listing_stop(call->listing);
    if (call->request.file)
        call_leave_file(call);
    task_wake(&call->sftp->operation.task);
    operation_finish(&call->operation);
}

void call_fail(hawser_sftp_call *call, hawser_code code, const char *cause)
{
    hawser_error error;
    error_at(&error, code, HAWSER_SCOPE_REQUEST, call->sftp->route->name, FAILURE_FORMAT ": %s",
             FAILURE_ARGUMENTS(&call->request), cause);
    call_end(call, &error);
}

void call_end_with(hawser_sftp_call *call, const struct sftp_reply *reply)
{
    hawser_error error;
    if (reply->code)
        sftp_reply_error(reply, &error, FAILURE_FORMAT, FAILURE_ARGUMENTS(&call->request));
    call_end(call, reply->code ? &error : NULL);
}

static void advance(struct operation *operation)
{
    hawser_sftp_call *call = CONTAINER_OF(operation, hawser_sftp_call, operation);
    hawser_sftp *sftp = call->sftp;
    if (sftp->ended) {
        call_end(call, &sftp->error);
    } else if (operation_cancelled(operation)) {
        call_fail(call, HAWSER_E_CANCELLED, "cancelled");
    } else if (call->deadline_ms && now_ms() >= call->deadline_ms) {
        call_fail(call, HAWSER_E_TIMEOUT, "timed out");
    } else {
        if (!call->queued) {
            list_append(&sftp->waiting, &call->node);
            task_wake(&sftp->operation.task);
        }
        call->queued = true;
        task_wake_by(&operation->task, call->deadline_ms);
    }
}

static void close_unwanted(hawser_file *file)
{
    hawser_sftp_request request = {.size = sizeof request, .op = HAWSER_SFTP_CLOSE, .file = file};
    hawser_code ignored = hawser_sftp_submit(file->sftp, &request, NULL, NULL);
    (void)ignored;
}

/* What the call holds must go before the caller's handle to it does, or the channel would stay. */
static void let_go(hawser_sftp_call *call)
{
    if (call->request.file)
        file_release(call->request.file);
    sftp_unuse(call->sftp);
}

static void complete(struct operation *operation)
{
    hawser_sftp_call *call = CONTAINER_OF(operation, hawser_sftp_call, operation);
    const hawser_sftp_request *request = &call->request;
    if (request->on_done)
        request->on_done(request->user, &call->result, call->error.code ? &call->error : NULL);
    else if (call->result.file)
        close_unwanted(call->result.file);
    free(call->result.path);
    free(call->result.entries);
    let_go(call);
}

static void destroy(struct operation *operation)
{
    hawser_sftp_call *call = CONTAINER_OF(operation, hawser_sftp_call, operation);
    buffer_free(&call->entries);
    buffer_free(&call->names);
    free(call);
}

/* Also clears what the operation does not take. */
static const char *find_fault(const hawser_sftp *sftp, hawser_sftp_request *request)
{
    if ((size_t)request->op >= COUNT_OF(ops))
        return "its operation is unknown";
    unsigned needs = ops[request->op].needs;
    if (needs & EITHER)
        needs = request->file ? OPEN_FILE : PATH;
    request->path = needs & PATH ? request->path : NULL;
    request->target = needs & TARGET ? request->target : NULL;
    request->file = needs & OPEN_FILE ? request->file : NULL;
    if ((needs & PATH && !request->path) || (needs & TARGET && !request->target))
        return "a path is missing";
    if (needs & OPEN_FILE && (!request->file || request->file->sftp != sftp))
        return "it needs a file that was opened on the same channel";
    if (request->op == HAWSER_SFTP_OPEN &&
        (!(request->flags & (HAWSER_OPEN_READ | HAWSER_OPEN_WRITE)) ||
         request->flags >= 2 * HAWSER_OPEN_EXCLUSIVE))
        return "its flags must be HAWSER_OPEN_*, with READ or WRITE among them";
    if (request->op != HAWSER_SFTP_READ && request->op != HAWSER_SFTP_WRITE)
        return NULL;
    if (request->bytes && !(request->op == HAWSER_SFTP_READ ? request->buffer : request->data))
        return "its buffer or data is missing";
    if (request->offset > INT64_MAX || request->bytes > INT64_MAX - request->offset)
        return "its range ends past the largest offset";
    return NULL;
}

static hawser_sftp_call *call_new(hawser_sftp *sftp, const hawser_sftp_request *request)
{
    static const struct operation_type type = {advance, NULL, complete, destroy};
    size_t path_size = request->path ? strlen(request->path) + 1 : 0;
    size_t target_size = request->target ? strlen(request->target) + 1 : 0;
    hawser_sftp_call *call = calloc(1, sizeof *call + path_size + target_size);
    if (!call)
        return NULL;
    operation_init(&call->operation, &type, sftp->operation.client);
    call->sftp = sftp;
    sftp_use(sftp);
    call->request = *request;
    if (request->path)
        call->request.path = memcpy(call->paths, request->path, path_size);
    if (request->target)
        call->request.target = memcpy(call->paths + path_size, request->target, target_size);
    if (request->file)
        refcount_retain(&request->file->references);
    if (request->timeout_ms)
        call->deadline_ms = now_ms() + request->timeout_ms;
    return call;
}

static hawser_code launch(hawser_sftp *sftp, const hawser_sftp_request *request, bool blocking,
                          hawser_sftp_call **out, hawser_error *error)
{
    hawser_sftp_call *call = call_new(sftp, request);
    if (!call)
        return error_no_memory(error);
    if (out)
        *out = call;
    hawser_code code = (blocking ? operation_run : operation_start)(
        &call->operation, sftp->operation.task.worker, error);
    if (code)
        let_go(call);
    else if (blocking && call->error.code)
        code = error_copy(error, &call->error);
    if (out && code)
        *out = NULL;
    if (!out || code)
        operation_release(&call->operation);
    return code;
}

static hawser_code submit(hawser_sftp *sftp, const hawser_sftp_request *given, bool blocking,
                          hawser_sftp_call **out, hawser_error *error)
{
    if (out)
        *out = NULL;
    hawser_sftp_request request = {0};
    sized_copy(&request, sizeof request, given);
    const char *fault = sftp && given ? find_fault(sftp, &request) : "it or its channel is NULL";
    hawser_code code = fault ? error_set(error, HAWSER_E_INVALID, "bad SFTP request: %s", fault)
                             : launch(sftp, &request, blocking, out, error);
    if (request.op == HAWSER_SFTP_CLOSE && request.file)
        file_release(request.file);
    return code;
}

void hawser_sftp_request_init(hawser_sftp_request *request, size_t size)
{
    sized_init(request, size, &(hawser_sftp_request){.size = sizeof *request});
}

hawser_code hawser_sftp_submit(hawser_sftp *sftp, const hawser_sftp_request *request,
                               hawser_sftp_call **call, hawser_error *error)
{
    return submit(sftp, request, false, call, error);
}

hawser_code hawser_sftp_run(hawser_sftp *sftp, const hawser_sftp_request *request,
                            hawser_error *error)
{
    return submit(sftp, request, true, NULL, error);
}

void hawser_sftp_call_cancel(hawser_sftp_call *call)
{
    operation_cancel(&call->operation);
}

void hawser_sftp_call_release(hawser_sftp_call *call)
{
    if (call)
        operation_release(&call->operation);
}
