/* The requests of an SFTP session, and their replies.
 *
 * No request call fails or calls back, and none keeps its arguments. Each request completes exactly
 * once, inside sftp_session_run or sftp_session_free. Replies may come in any order, and a server
 * other than OpenSSH's may also act out of order on requests that name different files. A request
 * made of a failed session fails in the same run, so `done` must not repeat one that was `lost`. */
#ifndef SFTP_REQUEST_H
#define SFTP_REQUEST_H

#include "base/reader.h"
#include "sftp/session.h"

#include <hawser/sftp.h>

struct sftp_handle {
    uint16_t size;
    unsigned char bytes[SFTP_MAX_HANDLE_BYTES];
};

/* Section 7 of the draft. */
enum sftp_status {
    SFTP_OK,
    SFTP_EOF,
    SFTP_NO_SUCH_FILE,
    SFTP_PERMISSION_DENIED,
    SFTP_FAILURE, /* all that OpenSSH says for a file in the way, a full disk and much else */
    SFTP_BAD_MESSAGE,
    SFTP_NO_CONNECTION,
    SFTP_CONNECTION_LOST,
    SFTP_UNSUPPORTED,
};

/* Valid during `done` only. If `code` is OK and `end` is not set, the fields that the request
 * promises are there: a reply of the wrong type or shape fails the session instead. */
struct sftp_reply {
    struct sftp_session *session;
    hawser_code code;
    bool lost;       /* the session failed first, so the server may or may not have acted */
    bool end;        /* a read or readdir met the end; `code` is OK */
    uint32_t status; /* an sftp_status, or whatever else the server sent */
    struct reader message;

    const struct sftp_handle *handle;
    hawser_attrs attrs;
    const char *path;
    const hawser_space *space;
    /* What was read is the first `size` bytes of `data`, which holds more behind them. Take them
     * with byte_queue_split, or use them in place with byte_queue_runs; the rest of them is then
     * dropped. `size` may be anything up to what was asked for, even 0, without meaning the end. */
    struct byte_queue *data;
    size_t size;
    struct reader names; /* of a readdir: see sftp_reply_entry */
};

/* Embed it, zeroed but for `done`. It must stay in place until `done`, which may reuse or free it.
 * Where the answer does not matter, pass NULL in place of a request. */
struct sftp_request {
    void (*done)(struct sftp_request *request, struct sftp_reply *reply);
    /* Private. */
    struct node node;
    uint32_t id, data_bytes;
    uint8_t type, answer, extension;
    uint8_t refusal; /* the hawser_code of one that was never sent */
};

static inline bool sftp_request_pending(const struct sftp_request *request)
{
    return request->node.list;
}

/* The error of a failed reply, such as "web1: cannot open /etc/x: permission denied" for the format
 * "cannot open %s". For a `lost` one it is the session's. Returns the code. */
hawser_code sftp_reply_error(const struct sftp_reply *reply, hawser_error *error,
                             const char *format, ...) PRINTF_LIKE(3, 4);

/* These give `handle`. `flags` are HAWSER_OPEN_*. `attrs` may be NULL, here and for mkdir. */
void sftp_open(struct sftp_session *session, struct sftp_request *request, const char *path,
               unsigned flags, const hawser_attrs *attrs);
void sftp_opendir(struct sftp_session *session, struct sftp_request *request, const char *path);
void sftp_close(struct sftp_session *session, struct sftp_request *request,
                const struct sftp_handle *handle);

/* Gives `data` and `size`, or `end`. `size` is at most the server's max_read_bytes. */
void sftp_read(struct sftp_session *session, struct sftp_request *request,
               const struct sftp_handle *handle, uint64_t offset, size_t size);
/* Takes the first `size` bytes of `data`, at most max_write_bytes. Whole chunks are not copied. */
void sftp_write(struct sftp_session *session, struct sftp_request *request,
                const struct sftp_handle *handle, uint64_t offset, struct byte_queue *data,
                size_t size);
/* The same, from bytes that are copied. */
void sftp_write_bytes(struct sftp_session *session, struct sftp_request *request,
                      const struct sftp_handle *handle, uint64_t offset, const void *bytes,
                      size_t size);

/* These give `attrs`. */
void sftp_stat(struct sftp_session *session, struct sftp_request *request, const char *path);
void sftp_lstat(struct sftp_session *session, struct sftp_request *request, const char *path);
void sftp_fstat(struct sftp_session *session, struct sftp_request *request,
                const struct sftp_handle *handle);

void sftp_setstat(struct sftp_session *session, struct sftp_request *request, const char *path,
                  const hawser_attrs *attrs);
void sftp_fsetstat(struct sftp_session *session, struct sftp_request *request,
                   const struct sftp_handle *handle, const hawser_attrs *attrs);
void sftp_mkdir(struct sftp_session *session, struct sftp_request *request, const char *path,
                const hawser_attrs *attrs);
void sftp_rmdir(struct sftp_session *session, struct sftp_request *request, const char *path);
void sftp_remove(struct sftp_session *session, struct sftp_request *request, const char *path);
/* Most servers refuse to replace `to`. */
void sftp_rename(struct sftp_session *session, struct sftp_request *request, const char *from,
                 const char *to);
/* Makes `path` a link whose text is `target`. On a server that is not OpenSSH's, the first one and
 * all requests behind it wait a round trip for a trial: see links.c. */
void sftp_symlink(struct sftp_session *session, struct sftp_request *request, const char *target,
                  const char *path);

/* These give `path`. */
void sftp_readlink(struct sftp_session *session, struct sftp_request *request, const char *path);
void sftp_realpath(struct sftp_session *session, struct sftp_request *request, const char *path);

/* Gives `names`, or `end`. Use listing.h rather than this. */
void sftp_readdir(struct sftp_session *session, struct sftp_request *request,
                  const struct sftp_handle *handle);
/* Takes the next of `names`, unchecked. False after the last. */
bool sftp_reply_entry(struct sftp_reply *reply, struct reader *name, struct reader *long_name,
                      hawser_attrs *attrs);

/* Extensions (OpenSSH's PROTOCOL, section 4). One that the server does not offer is not sent, and
 * completes with UNSUPPORTED. Before VERSION, one waits for it, and so do requests behind it. */
void sftp_posix_rename(struct sftp_session *session, struct sftp_request *request, const char *from,
                       const char *to);
void sftp_fsync(struct sftp_session *session, struct sftp_request *request,
                const struct sftp_handle *handle);
/* Gives `space`. */
void sftp_statvfs(struct sftp_session *session, struct sftp_request *request, const char *path);
/* Gives `path`. */
void sftp_expand_path(struct sftp_session *session, struct sftp_request *request, const char *path);

#endif
