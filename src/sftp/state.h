/* The inside of a session, for the files of this folder alone. */
#ifndef SFTP_STATE_H
#define SFTP_STATE_H

#include "sftp/request.h"
#include "sftp/wire.h"

#include <hawser/meter.h>

enum { SFTP_QUOTED_BYTES = 200 }; /* of a status's text */

struct link_probe {
    struct sftp_request make, remove_first, remove_second;
    unsigned pending;
    hawser_code code; /* of `make` */
    bool first_removed, second_removed;
};

struct sftp_session {
    struct task *owner;
    const hawser_client_options *options;
    hawser_route *route;
    struct channel *channel;
    struct sftp_server server;
    bool version_seen; /* `server.greeted` may be inherited, but this is not */
    hawser_error error;

    /* Every request that has not completed is on one of these. */
    struct list sent;   /* in the order sent, which is the order that most servers answer in */
    struct list held;   /* from an extension or a symlink on, until it is known how to send that */
    struct list due;    /* never sent, and to be completed with their `refusal` */
    struct list parked; /* waiting for nothing but their owner, or the session's end */
    struct sftp_request limits;
    struct link_probe link_probe;
    bool ahead_of_held; /* so goes the request being written */
    uint32_t next_id;
    size_t read_bytes, write_bytes;
    bool reads_added;

    struct buffer draft; /* the request being written */
    struct byte_queue output, held_output;
    struct byte_queue input;
    struct buffer joined; /* a reply that lay in several chunks */
    struct buffer text;   /* a reply's path */
    struct buffer said;   /* the start of the noise and of standard error, to explain a failure */
    size_t noise_bytes;

    hawser_rate_window useless;
    hawser_rate_floor floor;
    uint64_t partial_since_ms; /* 0 unless a reply has begun */
    uint64_t quiet_since_ms;   /* 0 unless a reply is owed */
    uint64_t written_bytes, departed_bytes;
};

/* Fails the session with an error that names its host. */
void sftp_fail(struct sftp_session *session, hawser_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Takes the request off its list and calls its `done`. */
void sftp_complete(struct sftp_session *session, struct sftp_request *request,
                   struct sftp_reply *reply);
/* Has the request complete with `code` in the next run, without the server. It may be parked. */
void sftp_defer(struct sftp_session *session, struct sftp_request *request, hawser_code code);
/* Has the request complete when the session ends, unless it is taken off the list before. */
void sftp_park(struct sftp_session *session, struct sftp_request *request);
/* Parks a request that several others are to answer, and gives zeroed memory for those. NULL, with
 * the session failed, for lack of it. */
void *sftp_stand_in(struct sftp_session *session, struct sftp_request *request, size_t size);
void sftp_note(struct sftp_session *session, const void *said, size_t size);

/* request.c */
void sftp_request_limits(struct sftp_session *session);
void sftp_plain_lstat(struct sftp_session *session, struct sftp_request *request, const char *path);
void sftp_plain_readlink(struct sftp_session *session, struct sftp_request *request,
                         const char *path);

/* held.c */
bool sftp_must_wait(const struct sftp_session *session, const struct sftp_request *request);
/* Sends or refuses the held requests, up to the first that must go on waiting. */
void sftp_release_held(struct sftp_session *session);
void sftp_refuse_held(struct sftp_session *session, hawser_code code); /* the first of them */

/* links.c */
enum sftp_link_order sftp_link_order(const struct sftp_session *session);
void sftp_probe_links(struct sftp_session *session, const char *path);

/* receive.c: handles the next message if all of it is in `input`, and says whether it was. */
bool sftp_receive_message(struct sftp_session *session);

/* status.c */
hawser_code sftp_status_code(uint32_t status, struct reader message);
enum sftp_status sftp_code_status(hawser_code code);

#endif
