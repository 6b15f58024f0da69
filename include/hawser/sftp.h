/* Remote files, one operation at a time. To copy whole files and trees, see transfer.h.
 *
 * A hawser_sftp is one SFTP channel, which holds one of its connection's session slots. Any thread
 * may use it. Requests are sent in the order submitted, without waiting for earlier replies, and
 * may complete in any order. Paths are bytes, taken literally; a relative one begins at the login
 * folder. */
#ifndef HAWSER_SFTP_H
#define HAWSER_SFTP_H

#include <hawser/client.h>

typedef struct hawser_sftp hawser_sftp;
typedef struct hawser_sftp_call hawser_sftp_call;
typedef struct hawser_file hawser_file;

enum {
    HAWSER_ATTR_SIZE = 1,
    HAWSER_ATTR_OWNER = 2, /* uid and gid */
    HAWSER_ATTR_MODE = 4,
    HAWSER_ATTR_TIMES = 8, /* atime and mtime */
};

/* All that SFTP version 3 knows of a file. A field that `has` does not name is 0. */
typedef struct hawser_attrs {
    uint32_t has;
    uint32_t mode; /* as st_mode, though a server may leave out the type */
    uint64_t size_bytes;
    uint32_t uid, gid;
    uint32_t atime, mtime; /* seconds since 1970 */
} hawser_attrs;

enum {
    HAWSER_OPEN_READ = 1,
    HAWSER_OPEN_WRITE = 2,
    HAWSER_OPEN_APPEND = 4,
    HAWSER_OPEN_CREATE = 8,
    HAWSER_OPEN_TRUNCATE = 16,
    HAWSER_OPEN_EXCLUSIVE = 32,
};

/* Folders inside one another, past which Hawser's walks of a tree stop. */
enum { HAWSER_MAX_FOLDER_DEPTH = 256 };

enum { HAWSER_LIST_LONG_NAMES = 1 };
enum { HAWSER_GLOB_TILDE_ONLY = 1 }; /* wildcards and backslashes stand for themselves */

/* Names are raw bytes: show them through hawser_printable. */
typedef struct hawser_entry {
    const char *name;      /* never empty, "." or "..", and without a slash; a glob's is a path */
    const char *long_name; /* the server's `ls -l` line if that was asked for, or else "" */
    hawser_attrs attrs;    /* of a link itself, on most servers; a glob gives none */
} hawser_entry;

/* As struct statvfs. */
typedef struct hawser_space {
    uint64_t block_bytes; /* the unit of the next three */
    uint64_t blocks, blocks_free, blocks_available;
    uint64_t files, files_free, files_available;
    uint64_t max_name_bytes;
    bool read_only;
} hawser_space;

/* What the server offers. A request that it does not offer fails with HAWSER_E_UNSUPPORTED. */
typedef struct hawser_sftp_limits {
    uint32_t max_read_bytes, max_write_bytes; /* in one message; Hawser splits larger requests */
    uint32_t max_open_files;                  /* 0 if it names no limit */
    bool posix_rename, fsync, statvfs, expand_path;
    /* It is one that renames what a link leads to, in place of the link, as ProFTPD does. This is
     * known once an LSTAT has met a link. */
    bool follows_links;
} hawser_sftp_limits;

/* Channels. */

typedef struct hawser_sftp_options {
    size_t size;
    /* With a route, the channel is on the pool's connection. While it has no request and no open
     * file, it gives its slot to work that waits and lets the connection expire, and it opens
     * again for the next request. On a given connection it keeps its slot. */
    hawser_target target;
    /* Dial a connection for the route that is shared with nobody, and close it, and so any
     * siblings, when this channel closes. */
    bool own_connection;
    uint32_t wait_ms;    /* deadline for connecting and queueing; 0 for none */
    uint32_t timeout_ms; /* it closes this long after it first started; 0 for never */

    void *user;
    /* May be NULL. Runs once, when the channel has closed for good; `error` is NULL if that was
     * because it was released. Requests fail with the same error from then on. */
    void (*on_closed)(void *user, const hawser_error *error);
} hawser_sftp_options;

HAWSER_API void hawser_sftp_options_init(hawser_sftp_options *options, size_t size);

/* Starts a primary channel. Requests may be submitted at once. */
HAWSER_API HAWSER_CHECK hawser_code hawser_sftp_open(hawser_client *client,
                                                     const hawser_sftp_options *options,
                                                     hawser_sftp **sftp, hawser_error *error);

/* Starts another channel on the connection of `sftp`. It waits for a slot there and never dials.
 * `options` may be NULL, and its target and own_connection are ignored. */
HAWSER_API HAWSER_CHECK hawser_code hawser_sftp_open_sibling(hawser_sftp *sftp,
                                                             const hawser_sftp_options *options,
                                                             hawser_sftp **sibling,
                                                             hawser_error *error);

/* Opens a primary channel on default options, and blocks until the server has answered. */
HAWSER_API HAWSER_CHECK hawser_code hawser_sftp_connect(hawser_client *client, hawser_target target,
                                                        hawser_sftp **sftp, hawser_error *error);

/* Closes the channel now, which fails its requests. The handle must still be released. */
HAWSER_API void hawser_sftp_cancel(hawser_sftp *sftp);

/* Gives up the handle. The channel closes once its requests have completed and its files are
 * closed. Accepts NULL. */
HAWSER_API void hawser_sftp_release(hawser_sftp *sftp);

/* Requests. */

/* Each names the fields of the request that it takes, and after the colon those of its result. */
typedef enum hawser_sftp_op {
    HAWSER_SFTP_OPEN,  /* path, flags, attrs for a new file: file */
    HAWSER_SFTP_READ,  /* file, offset, buffer, bytes: bytes, which are fewer only at the end */
    HAWSER_SFTP_WRITE, /* file, offset, data, bytes: bytes */
    /* file. It frees the file, whatever the result and even if the call is refused. A server may
     * report a failed write only here. */
    HAWSER_SFTP_CLOSE,
    HAWSER_SFTP_FSYNC,   /* file */
    HAWSER_SFTP_STAT,    /* path or file: attrs */
    HAWSER_SFTP_LSTAT,   /* path: attrs, of a link itself */
    HAWSER_SFTP_SETSTAT, /* path or file, attrs */
    /* path, flags: entries, sorted by name. One that fails gives what was found all the same. */
    HAWSER_SFTP_LIST,
    /* path, flags: entries, likewise. Expands ~, ~user, * ? [] and {a,b} as a shell does, so a
     * pattern that matches nothing stands for itself. */
    HAWSER_SFTP_GLOB,
    HAWSER_SFTP_MKDIR,        /* path, attrs */
    HAWSER_SFTP_RMDIR,        /* path */
    HAWSER_SFTP_REMOVE,       /* path */
    HAWSER_SFTP_RENAME,       /* path, target; most servers refuse to replace the target */
    HAWSER_SFTP_POSIX_RENAME, /* path, target; replaces the target in one step */
    HAWSER_SFTP_SYMLINK,      /* path of the new link, target */
    HAWSER_SFTP_READLINK,     /* path: path */
    HAWSER_SFTP_REALPATH,     /* path: path */
    HAWSER_SFTP_EXPAND_PATH,  /* path: path; as REALPATH, but it may begin with ~ or ~user */
    HAWSER_SFTP_STATVFS,      /* path: space */
    HAWSER_SFTP_LIMITS,       /* nothing: limits */
} hawser_sftp_op;

/* Valid during the callback, but for `file`, which the callee must close. To keep `path` or
 * `entries`, set the field to NULL and later pass what it held to free(). */
typedef struct hawser_sftp_result {
    hawser_file *file;
    size_t bytes;
    hawser_attrs attrs;
    char *path;
    hawser_entry *entries;
    size_t entry_count;
    hawser_space space;
    hawser_sftp_limits limits;
} hawser_sftp_result;

/* All defaults are zero, so {.size = sizeof(hawser_sftp_request), ...} also initialises one. */
typedef struct hawser_sftp_request {
    size_t size;
    hawser_sftp_op op;
    unsigned flags;
    const char *path, *target; /* copied */
    hawser_file *file;         /* opened on this same channel */
    hawser_attrs attrs;
    uint64_t offset;
    void *buffer; /* this and `data` must stay valid until the request completes */
    const void *data;
    size_t bytes;
    uint32_t timeout_ms; /* from its submission; 0 for none */

    void *user;
    /* May be NULL. An error whose scope is not REQUEST, a cancel and a timeout all leave it
     * unknown whether the server acted. Hawser never repeats a request. */
    void (*on_done)(void *user, hawser_sftp_result *result, const hawser_error *error);
} hawser_sftp_request;

HAWSER_API void hawser_sftp_request_init(hawser_sftp_request *request, size_t size);

/* `call` may be NULL; otherwise release the handle, at any time. */
HAWSER_API HAWSER_CHECK hawser_code hawser_sftp_submit(hawser_sftp *sftp,
                                                       const hawser_sftp_request *request,
                                                       hawser_sftp_call **call,
                                                       hawser_error *error);

/* Blocks until the request has completed, and returns the error that `on_done` gets. */
HAWSER_API HAWSER_CHECK hawser_code hawser_sftp_run(hawser_sftp *sftp,
                                                    const hawser_sftp_request *request,
                                                    hawser_error *error);

/* Any thread. The request completes without waiting for the server, and the channel goes on. */
HAWSER_API void hawser_sftp_call_cancel(hawser_sftp_call *call);
/* Accepts NULL. The request goes on. */
HAWSER_API void hawser_sftp_call_release(hawser_sftp_call *call);

/* The blocking forms, one for each operation. `attrs` may be NULL where it makes something new.
 * Pass each path and each array of entries that they give to free(). */

#define HAWSER_BLOCKING HAWSER_API HAWSER_CHECK hawser_code

HAWSER_BLOCKING hawser_file_open(hawser_sftp *sftp, const char *path, unsigned flags,
                                 const hawser_attrs *attrs, hawser_file **file,
                                 hawser_error *error);
HAWSER_BLOCKING hawser_file_read(hawser_file *file, uint64_t offset, void *buffer, size_t bytes,
                                 size_t *bytes_read, hawser_error *error);
HAWSER_BLOCKING hawser_file_write(hawser_file *file, uint64_t offset, const void *data,
                                  size_t bytes, hawser_error *error);
HAWSER_BLOCKING hawser_file_stat(hawser_file *file, hawser_attrs *attrs, hawser_error *error);
HAWSER_BLOCKING hawser_file_setstat(hawser_file *file, const hawser_attrs *attrs,
                                    hawser_error *error);
HAWSER_BLOCKING hawser_file_sync(hawser_file *file, hawser_error *error);
/* Accepts NULL. */
HAWSER_API hawser_code hawser_file_close(hawser_file *file, hawser_error *error);

HAWSER_BLOCKING hawser_sftp_stat(hawser_sftp *sftp, const char *path, hawser_attrs *attrs,
                                 hawser_error *error);
HAWSER_BLOCKING hawser_sftp_lstat(hawser_sftp *sftp, const char *path, hawser_attrs *attrs,
                                  hawser_error *error);
HAWSER_BLOCKING hawser_sftp_setstat(hawser_sftp *sftp, const char *path, const hawser_attrs *attrs,
                                    hawser_error *error);
HAWSER_BLOCKING hawser_sftp_list(hawser_sftp *sftp, const char *path, hawser_entry **entries,
                                 size_t *count, hawser_error *error);
HAWSER_BLOCKING hawser_sftp_glob(hawser_sftp *sftp, const char *pattern, hawser_entry **entries,
                                 size_t *count, hawser_error *error);
HAWSER_BLOCKING hawser_sftp_mkdir(hawser_sftp *sftp, const char *path, const hawser_attrs *attrs,
                                  hawser_error *error);
HAWSER_BLOCKING hawser_sftp_rmdir(hawser_sftp *sftp, const char *path, hawser_error *error);
HAWSER_BLOCKING hawser_sftp_remove(hawser_sftp *sftp, const char *path, hawser_error *error);
HAWSER_BLOCKING hawser_sftp_rename(hawser_sftp *sftp, const char *path, const char *target,
                                   hawser_error *error);
HAWSER_BLOCKING hawser_sftp_posix_rename(hawser_sftp *sftp, const char *path, const char *target,
                                         hawser_error *error);
/* The order is that of symlink(2). */
HAWSER_BLOCKING hawser_sftp_symlink(hawser_sftp *sftp, const char *target, const char *path,
                                    hawser_error *error);
HAWSER_BLOCKING hawser_sftp_readlink(hawser_sftp *sftp, const char *path, char **target,
                                     hawser_error *error);
HAWSER_BLOCKING hawser_sftp_realpath(hawser_sftp *sftp, const char *path, char **resolved,
                                     hawser_error *error);
HAWSER_BLOCKING hawser_sftp_expand_path(hawser_sftp *sftp, const char *path, char **resolved,
                                        hawser_error *error);
HAWSER_BLOCKING hawser_sftp_statvfs(hawser_sftp *sftp, const char *path, hawser_space *space,
                                    hawser_error *error);
HAWSER_BLOCKING hawser_sftp_get_limits(hawser_sftp *sftp, hawser_sftp_limits *limits,
                                       hawser_error *error);

#undef HAWSER_BLOCKING

#endif
