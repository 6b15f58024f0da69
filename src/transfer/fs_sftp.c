/* A host's files, over one SFTP session. */
#include "base/error.h"
#include "sftp/listing.h"
#include "transfer/fs.h"

#include <stdlib.h>

struct remote {
    struct fs fs;
    struct sftp_session *session;
};

static struct sftp_session *session_of(struct fs *fs)
{
    return CONTAINER_OF(fs, struct remote, fs)->session;
}

static struct attrs attrs_from_wire(const hawser_attrs *wire)
{
    return (struct attrs){wire->size_bytes, wire->has,   wire->mode,  wire->uid,
                          wire->gid,        wire->atime, wire->mtime, 0};
}

static hawser_attrs attrs_to_wire(const struct attrs *attrs)
{
    return (hawser_attrs){attrs->has, attrs->mode,  attrs->size_bytes, attrs->uid,
                          attrs->gid, attrs->atime, attrs->mtime};
}

/* False for lack of memory. */
static bool take_result(struct fs_call *call, struct sftp_reply *reply)
{
    call->end = reply->end;
    switch (call->op) {
    case FS_STAT:
    case FS_LSTAT:
    case FS_FSTAT:
        call->attrs = attrs_from_wire(&reply->attrs);
        call->follows_links = sftp_session_server(reply->session)->follows_links;
        return true;
    case FS_READLINK:
    case FS_REALPATH:
        call->text = strdup(reply->path);
        return call->text;
    case FS_OPEN:
        call->file->handle = *reply->handle;
        return true;
    case FS_READ:
        return reply->end || byte_queue_split(&call->data, reply->data, reply->size);
    default:
        return true;
    }
}

static void on_reply(struct sftp_request *request, struct sftp_reply *reply)
{
    struct fs_call *call = CONTAINER_OF(request, struct fs_call, request);
    hawser_error error;
    if (reply->lost && call->repeat) {
        call->repeated = true;
        list_append(call->repeat, &call->node);
        return;
    }
    call->lost = reply->lost;
    hawser_code code = reply->code;
    if (code)
        sftp_reply_error(reply, &error, "cannot %s %s", fs_call_verb(call), fs_call_name(call));
    else if (!take_result(call, reply))
        code = error_no_memory(&error);
    call->done(call, code ? &error : NULL);
}

static void write_copy(struct sftp_session *session, struct fs_call *call)
{
    struct byte_queue copy = {0};
    void *room = byte_queue_reserve(&copy, call->size);
    if (room) {
        byte_queue_commit(&copy, byte_queue_peek(&call->data, room, call->size));
    } else {
        hawser_error error;
        error_no_memory(&error);
        sftp_session_fail(session, &error);
    }
    sftp_write(session, &call->request, &call->file->handle, call->offset, &copy, copy.size);
    byte_queue_clear(&copy);
}

static void submit_on_file(struct sftp_session *session, struct fs_call *call,
                           const hawser_attrs *attrs)
{
    struct sftp_request *request = &call->request;
    const struct sftp_handle *handle = &call->file->handle;
    if (call->op == FS_OPEN)
        sftp_open(session, request, call->path, call->flags & FS_OPEN_FLAGS, attrs);
    else if (call->op == FS_READ)
        sftp_read(session, request, handle, call->offset, call->size);
    else if (call->op == FS_WRITE && call->flags & FS_KEEP_DATA)
        write_copy(session, call);
    else if (call->op == FS_WRITE)
        sftp_write(session, request, handle, call->offset, &call->data, call->size);
    else if (call->op == FS_FSTAT)
        sftp_fstat(session, request, handle);
    else if (call->op == FS_FSETSTAT)
        sftp_fsetstat(session, request, handle, attrs);
    else if (call->op == FS_SYNC)
        sftp_fsync(session, request, handle);
    else
        sftp_close(session, request, handle);
}

static void remote_submit(struct fs *fs, struct fs_call *call)
{
    struct sftp_session *session = session_of(fs);
    struct sftp_request *request = &call->request;
    hawser_attrs attrs = attrs_to_wire(&call->attrs);
    *request = (struct sftp_request){.done = on_reply};
    if (call->file)
        submit_on_file(session, call, &attrs);
    else if (call->op == FS_STAT)
        sftp_stat(session, request, call->path);
    else if (call->op == FS_LSTAT)
        sftp_lstat(session, request, call->path);
    else if (call->op == FS_READLINK)
        sftp_readlink(session, request, call->path);
    else if (call->op == FS_REALPATH)
        sftp_realpath(session, request, call->path);
    else if (call->op == FS_SETSTAT)
        sftp_setstat(session, request, call->path, &attrs);
    else if (call->op == FS_MKDIR)
        sftp_mkdir(session, request, call->path, &attrs);
    else if (call->op == FS_REMOVE)
        sftp_remove(session, request, call->path);
    else if (call->op == FS_SYMLINK)
        sftp_symlink(session, request, call->other, call->path);
    else if (call->op == FS_RENAME)
        sftp_rename(session, request, call->path, call->other);
    else
        sftp_posix_rename(session, request, call->path, call->other);
}

static void remote_run(struct fs *fs)
{
    sftp_session_run(session_of(fs));
}

static void remote_flush(struct fs *fs)
{
    sftp_session_flush(session_of(fs));
}

static bool remote_busy(struct fs *fs)
{
    return sftp_session_pending(session_of(fs));
}

static void remote_abort(struct fs *fs, const hawser_error *error)
{
    sftp_session_fail(session_of(fs), error);
}

static void remote_free(struct fs *fs)
{
    sftp_session_free(session_of(fs));
    free(CONTAINER_OF(fs, struct remote, fs));
}

static void on_entry(void *user, const struct sftp_entry *entry)
{
    struct fs_listing *listing = user;
    struct attrs attrs = attrs_from_wire(&entry->attrs);
    /* Some servers tell a folder from a file only in the `ls -l` line. */
    if (!attrs_type(&attrs) && entry->long_name.left > 10 && entry->long_name.at[0] == 'd' &&
        entry->long_name.at[10] == ' ')
        attrs.mode |= S_IFDIR;
    listing->entry(listing, entry->name, &attrs);
}

static void on_listed(void *user, const hawser_error *error)
{
    struct fs_listing *listing = user;
    listing->lost = error && sftp_session_error(session_of(listing->fs));
    listing->done(listing, error);
}

static bool remote_list(struct fs *fs, struct fs_listing *listing, const char *path)
{
    static const struct sftp_listing_type type = {on_entry, on_listed};
    listing->state = sftp_listing_start(session_of(fs), path, &type, listing);
    return listing->state;
}

static void remote_pace_listing(struct fs_listing *listing, enum fs_pace pace)
{
    if (pace == FS_LIST_STOPPED)
        sftp_listing_stop(listing->state);
    else
        sftp_listing_pause(listing->state, pace == FS_LIST_PAUSED);
}

struct fs *fs_sftp_new(struct sftp_session *session)
{
    static const struct fs_type type = {remote_submit, remote_run,         remote_flush,
                                        remote_busy,   remote_abort,       remote_free,
                                        remote_list,   remote_pace_listing};
    struct remote *remote = session ? malloc(sizeof *remote) : NULL;
    if (!remote) {
        sftp_session_free(session);
        return NULL;
    }
    *remote = (struct remote){{&type}, session};
    return &remote->fs;
}
