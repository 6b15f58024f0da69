/* Turns a call into the session's requests, and their replies into its result. */
#include "sftp/api/api.h"
#include "sftp/state.h"

#include <stdlib.h>

void file_release(hawser_file *file)
{
    if (!refcount_release(&file->references))
        return;
    sftp_unuse(file->sftp);
    free(file);
}

static bool take_file(hawser_sftp_call *call, const struct sftp_handle *handle)
{
    size_t size = strlen(call->request.path) + 1;
    hawser_file *file = call->ended ? NULL : calloc(1, sizeof *file + size);
    if (!file)
        return false;
    file->sftp = call->sftp;
    file->handle = *handle;
    file->references = 1;
    memcpy(file->path, call->request.path, size);
    sftp_use(call->sftp);
    call->sftp->open_files++;
    call->result.file = file;
    return true;
}

static hawser_sftp_limits limits_of(const struct sftp_server *server)
{
    return (hawser_sftp_limits){
        .max_read_bytes = server->max_read_bytes,
        .max_write_bytes = server->max_write_bytes,
        .max_open_files = server->max_handles,
        .posix_rename = server->extensions & SFTP_HAS_POSIX_RENAME,
        .fsync = server->extensions & SFTP_HAS_FSYNC,
        .statvfs = server->extensions & SFTP_HAS_STATVFS,
        .expand_path = server->extensions & SFTP_HAS_EXPAND_PATH,
        .follows_links = server->follows_links,
    };
}

static void on_reply(struct sftp_request *request, struct sftp_reply *reply)
{
    hawser_sftp_call *call = CONTAINER_OF(request, hawser_sftp_call, wire);
    bool kept = true;
    if (reply->handle && !(kept = take_file(call, reply->handle)))
        sftp_close(reply->session, NULL, reply->handle);
    if (!call->ended) {
        call->result.attrs = reply->attrs;
        if (reply->space)
            call->result.space = *reply->space;
        if (reply->path)
            kept = (call->result.path = strdup(reply->path)) != NULL;
        if (call->request.op == HAWSER_SFTP_LIMITS)
            call->result.limits = limits_of(sftp_session_server(reply->session));
        if (kept)
            call_end_with(call, reply);
        else
            call_fail(call, HAWSER_E_NO_MEMORY, "out of memory");
    }
    operation_release(&call->operation);
}

static struct sftp_request *wire_of(hawser_sftp_call *call)
{
    operation_retain(&call->operation);
    call->wire.done = on_reply;
    return &call->wire;
}

/* `call` is NULL if the close was cancelled, which must not leave the file open. */
static void close_file(hawser_file *file, hawser_sftp_call *call)
{
    hawser_sftp *sftp = file->sftp;
    file->closed = true;
    file->last_call = NULL;
    sftp->open_files--;
    if (!sftp->ended)
        sftp_close(sftp->session, call ? wire_of(call) : NULL, &file->handle);
    else if (call)
        call_end(call, &sftp->error);
}

void call_leave_file(hawser_sftp_call *call)
{
    hawser_file *file = call->request.file;
    if (call->request.op == HAWSER_SFTP_CLOSE && !file->closed)
        close_file(file, NULL);
    else if (call->request.op == HAWSER_SFTP_READ && call->sent && !--file->reads &&
             file->last_call)
        close_file(file, file->last_call);
}

static bool send_on_file(hawser_sftp_call *call, hawser_file *file)
{
    struct sftp_session *session = call->sftp->session;
    const hawser_sftp_request *request = &call->request;
    if (file->closed)
        call_fail(call, HAWSER_E_CANCELLED, "the file was closed");
    else if (request->op == HAWSER_SFTP_READ || request->op == HAWSER_SFTP_WRITE)
        return call_send_data(call);
    else if (request->op == HAWSER_SFTP_CLOSE && file->reads)
        file->last_call = call;
    else if (request->op == HAWSER_SFTP_CLOSE)
        close_file(file, call);
    else if (request->op == HAWSER_SFTP_FSYNC)
        sftp_fsync(session, wire_of(call), &file->handle);
    else if (request->op == HAWSER_SFTP_STAT)
        sftp_fstat(session, wire_of(call), &file->handle);
    else
        sftp_fsetstat(session, wire_of(call), &file->handle, &request->attrs);
    return true;
}

static void send_on_path(hawser_sftp_call *call, const hawser_sftp_request *request)
{
    static void (*const plain[])(struct sftp_session *, struct sftp_request *, const char *) = {
        [HAWSER_SFTP_STAT] = sftp_stat,         [HAWSER_SFTP_LSTAT] = sftp_lstat,
        [HAWSER_SFTP_RMDIR] = sftp_rmdir,       [HAWSER_SFTP_REMOVE] = sftp_remove,
        [HAWSER_SFTP_READLINK] = sftp_readlink, [HAWSER_SFTP_REALPATH] = sftp_realpath,
        [HAWSER_SFTP_STATVFS] = sftp_statvfs,   [HAWSER_SFTP_EXPAND_PATH] = sftp_expand_path,
    };
    struct sftp_session *session = call->sftp->session;
    const char *path = request->path;
    switch (request->op) {
    case HAWSER_SFTP_LIST:
        call_list(call);
        break;
    case HAWSER_SFTP_GLOB:
        call_glob(call);
        break;
    case HAWSER_SFTP_OPEN:
        sftp_open(session, wire_of(call), path, request->flags, &request->attrs);
        break;
    case HAWSER_SFTP_SETSTAT:
        sftp_setstat(session, wire_of(call), path, &request->attrs);
        break;
    case HAWSER_SFTP_MKDIR:
        sftp_mkdir(session, wire_of(call), path, &request->attrs);
        break;
    case HAWSER_SFTP_RENAME:
        sftp_rename(session, wire_of(call), path, request->target);
        break;
    case HAWSER_SFTP_POSIX_RENAME:
        sftp_posix_rename(session, wire_of(call), path, request->target);
        break;
    case HAWSER_SFTP_SYMLINK:
        sftp_symlink(session, wire_of(call), request->target, path);
        break;
    default:
        plain[request->op](session, wire_of(call), path);
    }
}

bool call_send(hawser_sftp_call *call)
{
    struct sftp_session *session = call->sftp->session;
    if (sftp_session_pending(session) >= API_MAX_PENDING)
        return false;
    if (call->request.file)
        return send_on_file(call, call->request.file);
    if (call->request.op != HAWSER_SFTP_LIMITS)
        send_on_path(call, &call->request);
    else if (sftp_session_server(session)->settled)
        sftp_defer(session, wire_of(call), HAWSER_OK);
    else
        return false;
    return true;
}
