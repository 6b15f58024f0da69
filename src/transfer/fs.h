/* One asynchronous file system, so that walking and copying are written once for every direction.
 *
 * It belongs to one task. Each time that runs: fs_run completes calls, fs_submit queues more, and
 * fs_flush sends them off together. A call completes exactly once, and only inside fs_run. */
#ifndef TRANSFER_FS_H
#define TRANSFER_FS_H

#include "sftp/request.h"

#include <sys/stat.h>

/* As hawser_attrs, with the finer time that a local disk has. */
struct attrs {
    uint64_t size_bytes;
    uint32_t has, mode, uid, gid, atime, mtime, mtime_ns;
};

/* The S_IFMT bits, or 0 if the server did not say. */
static inline uint32_t attrs_type(const struct attrs *attrs)
{
    return attrs->mode & S_IFMT;
}

static inline bool attrs_is_link(const struct attrs *attrs)
{
    return attrs_type(attrs) == S_IFLNK;
}

static inline bool attrs_is_special(const struct attrs *attrs)
{
    uint32_t type = attrs_type(attrs);
    return type && type != S_IFREG && type != S_IFDIR && type != S_IFLNK;
}

/* How much there is to copy, as far as the attributes tell. */
static inline uint64_t attrs_file_bytes(const struct attrs *attrs)
{
    bool file = !attrs_type(attrs) || attrs_type(attrs) == S_IFREG;
    return file && attrs->size_bytes <= INT64_MAX ? attrs->size_bytes : 0;
}

enum fs_op {
    /* On `path`. These are safe to repeat. */
    FS_STAT,
    FS_LSTAT,
    FS_READLINK,
    FS_REALPATH,
    FS_SETSTAT,
    FS_MKDIR,
    FS_REMOVE,
    /* On `path` and `other`. */
    FS_SYMLINK, /* `other` is the link's text */
    FS_RENAME,  /* to `other`; may refuse to replace it */
    FS_REPLACE, /* likewise, but replaces it in one step */
    /* On `file`. */
    FS_OPEN,
    FS_READ,
    FS_WRITE,
    FS_FSTAT,
    FS_FSETSTAT,
    FS_SYNC,
    FS_CLOSE,
    /* Runs `work` on a local file system's thread. */
    FS_WORK,
};

/* Flags beyond HAWSER_OPEN_*. */
enum {
    FS_OPEN_FLAGS = 0xff,
    FS_NO_FOLLOW = 0x100, /* of an open; SFTP cannot honour it */
    FS_KEEP_DATA = 0x200, /* of a write, so that it can be repeated */
};

struct fs_file {
    int fd;         /* of a stream, set ahead of FS_OPEN: one to borrow, or -1 to open `path` */
    int open_errno; /* what calls that were queued behind a failed open fail with */
    struct stream *stream;
    struct sftp_handle handle;
};

/* Embed it. All that it points at must stay valid until `done`, which may reuse or free it. */
struct fs_call {
    enum fs_op op;
    unsigned flags;
    const char *path, *other;
    const char *shown; /* what errors name, if not `path` */
    struct fs_file *file;
    uint64_t offset;
    size_t size;            /* to read, which may bring less */
    struct attrs attrs;     /* to set, to create with, or found */
    struct byte_queue data; /* to write, or read */
    char *text;             /* of a link or a real path; the owner frees it */
    void (*work)(struct fs_call *call);
    void (*done)(struct fs_call *call, const hawser_error *error);
    void *owner;
    int errno_value;    /* of a call on this machine */
    bool end;           /* a read met the end */
    bool follows_links; /* after an lstat: the server is known to rename what links lead to */
    bool lost;          /* the channel went first, so the call may or may not have acted */
    bool repeated;      /* likewise an earlier sending of it */

    /* Private. */
    struct list *repeat; /* where it goes, in place of completing, if it is lost */
    struct node node;
    struct fs_call *next;
    struct sftp_request request;
};

/* Embed it. Names are single components. `done` comes once, and last. */
struct fs_listing {
    void (*entry)(struct fs_listing *listing, const char *name, const struct attrs *attrs);
    void (*done)(struct fs_listing *listing, const hawser_error *error);
    bool lost;
    /* Private. */
    struct fs *fs;
    void *state;
};

enum fs_pace { FS_LIST_ON, FS_LIST_PAUSED, FS_LIST_STOPPED };

struct fs {
    const struct fs_type *type;
};

struct fs_type {
    void (*submit)(struct fs *fs, struct fs_call *call);
    void (*run)(struct fs *fs);
    void (*flush)(struct fs *fs);
    bool (*busy)(struct fs *fs);
    /* Makes what is waiting fail soon, where that can be done. */
    void (*abort)(struct fs *fs, const hawser_error *error);
    /* Only when it is not busy. */
    void (*free)(struct fs *fs);
    /* False for lack of memory. Streams have neither. */
    bool (*list)(struct fs *fs, struct fs_listing *listing, const char *path);
    void (*pace_listing)(struct fs_listing *listing, enum fs_pace pace);
};

/* Each is NULL for lack of memory. */

/* This machine's files. Calls run in order, in batches, on another thread, so calls on a file may
 * follow its open without waiting for it. */
struct fs *fs_local_new(struct task *task);
/* Pipes, devices and the caller's descriptors: only open, read, write and close. Offsets are
 * ignored, a file takes one read at a time, and a close fails what still waits on it. */
struct fs *fs_stream_new(struct task *task);
/* Takes over the session, even on failure. */
struct fs *fs_sftp_new(struct sftp_session *session);

static inline void fs_submit(struct fs *fs, struct fs_call *call)
{
    fs->type->submit(fs, call);
}

static inline MUST_CHECK bool fs_list(struct fs *fs, struct fs_listing *listing, const char *path)
{
    listing->fs = fs;
    listing->lost = false;
    return fs->type->list(fs, listing, path);
}

static inline void fs_pace_listing(struct fs_listing *listing, enum fs_pace pace)
{
    listing->fs->type->pace_listing(listing, pace);
}

/* For the implementations: the two halves of "cannot VERB NAME". */
const char *fs_call_verb(const struct fs_call *call);
const char *fs_call_name(const struct fs_call *call);
/* Completes a local call with its `errno_value`. */
void fs_call_complete(struct fs_call *call);
int fs_open_flags(unsigned flags);

#endif
