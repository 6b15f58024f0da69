/* One SFTP version 3 session (draft-ietf-secsh-filexfer-02) over one channel.
 *
 * It has no task of its own. Each time that its owner's task runs, on that worker:
 *
 *     sftp_session_run(session);      replies arrive: each request's `done` is called
 *     sftp_open(session, ...);        any number of requests (request.h), here or inside `done`
 *     sftp_session_flush(session);    they leave together, and the deadlines are set
 *
 * Requests may be made from the start. They follow INIT without waiting for the login, the channel
 * or the server's VERSION. */
#ifndef SFTP_SESSION_H
#define SFTP_SESSION_H

#include "channel/source.h"

#include <hawser/sftp.h>

/* The stated limits. */
enum {
    SFTP_MAX_MESSAGE_BYTES = 4 << 20, /* of a reply */
    SFTP_MAX_NOISE_BYTES = 64 << 10,  /* that a login shell prints ahead of VERSION */
    SFTP_MAX_HANDLE_BYTES = 256,
    SFTP_MAX_PATH_BYTES = 16 << 10, /* a longer one fails its request with LIMIT */
    SFTP_MAX_ENTRIES = 10000000,    /* in one folder */
    SFTP_MAX_DEPTH = HAWSER_MAX_FOLDER_DEPTH,
    SFTP_PLAIN_DATA_BYTES = 32768, /* in one read or write, unless the server offers more */
    SFTP_MAX_DATA_BYTES = 261120,
};

enum sftp_extension {
    SFTP_HAS_POSIX_RENAME = 1 << 0,
    SFTP_HAS_STATVFS = 1 << 1,
    SFTP_HAS_FSYNC = 1 << 2,
    SFTP_HAS_LIMITS = 1 << 3,
    SFTP_HAS_EXPAND_PATH = 1 << 4,
    /* Never used, but they tell what kind of server this is. */
    SFTP_HAS_LSETSTAT = 1 << 5,
    SFTP_HAS_VERSIONS = 1 << 6,
};

enum sftp_link_order { SFTP_ORDER_UNKNOWN, SFTP_TARGET_FIRST, SFTP_PATH_FIRST, SFTP_NO_LINKS };

/* What the server offers. It is plain data, and safe to act on at any time: until `settled`,
 * the sizes are those that every server should take. */
struct sftp_server {
    bool greeted; /* VERSION has come, so `extensions` is final */
    bool settled; /* the sizes are final too, which takes one more round trip */
    unsigned extensions;
    uint32_t max_read_bytes, max_write_bytes;
    uint32_t max_handles; /* 0 if it names no limit */
    enum sftp_link_order link_order;
    /* An lstat has met a link and found that the server follows it. Its renames then do too. */
    bool follows_links;
};

/* It behaves as a POSIX file system does: it acts on a file's requests in order, and a file may be
 * opened again and written anywhere. Object stores do not, and none of them offers fsync. */
static inline bool sftp_server_is_posix(const struct sftp_server *server)
{
    return server->extensions & SFTP_HAS_FSYNC;
}

struct sftp_session;

/* Opens the subsystem through `source`. `spec` gives the admission fields and `bulk`; its kind and
 * text are ignored. `known`, or NULL, is what another session learnt of the same server, which
 * spares this one from asking. NULL for lack of memory. */
struct sftp_session *sftp_session_new(struct source *source, const struct channel_spec *spec,
                                      const struct sftp_server *known, struct task *owner);

/* Fails it with CANCELLED unless it has failed, completes every request, closes the channel and
 * frees it. Not for use inside `done`. Accepts NULL. */
void sftp_session_free(struct sftp_session *session);

/* Completes the requests that have been answered, or all of them if the session has failed.
 * Returns false once it has. A run is bounded, and wakes the task if more is left. */
bool sftp_session_run(struct sftp_session *session);
void sftp_session_flush(struct sftp_session *session);

/* Makes it fail, unless it has. Its requests complete in this or the next sftp_session_run. */
void sftp_session_fail(struct sftp_session *session, const hawser_error *error);
/* Why it failed, or NULL. REFUSED means that the server gave no channel, or has no SFTP. */
const hawser_error *sftp_session_error(const struct sftp_session *session);

const struct sftp_server *sftp_session_server(const struct sftp_session *session);
/* For channel_facts (slot_wanted, round_trip_us, connection_id) and channel_set_idle. */
struct channel *sftp_session_channel(const struct sftp_session *session);
const char *sftp_session_host(const struct sftp_session *session);

/* Requests that have not completed. */
size_t sftp_session_pending(const struct sftp_session *session);
/* Data bytes that those reads ask for and those writes carry. Every reply is taken as it comes, so
 * the owner bounds memory, and the queue on the link, by bounding this. */
size_t sftp_session_pending_bytes(const struct sftp_session *session);
/* How much more may be written before the channel's high watermark. Requests are accepted whatever
 * it says. If it is 0, the task is woken when that changes. */
size_t sftp_session_room(struct sftp_session *session);

/* Counts a well-formed reply that brought no progress against the sftp-replies guard. Empty reads
 * and empty listings are counted already. */
void sftp_session_count_useless(struct sftp_session *session);

#endif
