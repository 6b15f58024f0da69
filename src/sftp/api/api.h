/* What lies behind the handles of hawser/sftp.h. A channel, its siblings and their calls all live
 * on one worker, so only what is atomic here is touched from elsewhere. */
#ifndef SFTP_API_H
#define SFTP_API_H

#include "base/buffer.h"
#include "channel/operation.h"
#include "sftp/listing.h"

/* Enough to fill a long link with small requests, and to bound what a session holds for them. */
enum { API_MAX_PENDING = 4096 };

struct hawser_sftp {
    struct operation operation;
    hawser_sftp_options options;
    hawser_route *route;
    struct source *source;      /* a sibling gets it with `connection_id` */
    hawser_connection *dialled; /* its own connection, if any */
    bool gives_way;
    /* The caller's handle, calls, open files and siblings that wait. It closes after the last. */
    atomic_uint users;

    struct sftp_session *session; /* NULL while it has given way, and once it has ended */
    uint64_t connection_id;       /* of a sibling, once it is known */
    hawser_sftp *elder;           /* what a sibling is to learn that from */
    struct node with_elder;
    struct list siblings;
    struct list waiting; /* calls that have more to send, in order */
    size_t open_files;
    uint64_t deadline_ms;
    bool opened, idle, ended;
    hawser_error error; /* why it has ended, unless it was released */
};

struct hawser_file {
    hawser_sftp *sftp;
    struct sftp_handle handle;
    size_t reads;                /* calls that may yet ask again, after a short reply */
    hawser_sftp_call *last_call; /* a close that waits for those */
    bool closed;
    refcount references;
    char path[];
};

struct hawser_sftp_call {
    struct operation operation;
    hawser_sftp *sftp;
    hawser_sftp_request request;
    uint64_t deadline_ms;
    struct node node;
    bool queued, sent, ended;
    /* While anything is in flight the call holds a reference, since it may end before that does. */
    struct sftp_request wire;
    struct sftp_listing *listing;
    size_t pieces, sent_bytes;
    struct buffer entries, names; /* of a listing so far */
    hawser_sftp_result result;
    hawser_error error;
    char paths[];
};

/* channel.c; any thread. */
void sftp_use(hawser_sftp *sftp);
void sftp_unuse(hawser_sftp *sftp);

/* call.c */
void call_end(hawser_sftp_call *call, const hawser_error *error);
void call_fail(hawser_sftp_call *call, hawser_code code, const char *cause);
/* Ends it with the reply's error, if any. */
void call_end_with(hawser_sftp_call *call, const struct sftp_reply *reply);

/* send.c: false if the call has more to send once the session has room. */
bool call_send(hawser_sftp_call *call);
/* On the worker, when a call on a file has ended. */
void call_leave_file(hawser_sftp_call *call);
void file_release(hawser_file *file);

/* data.c; likewise. */
bool call_send_data(hawser_sftp_call *call);

/* entries.c */
void call_list(hawser_sftp_call *call);
void call_glob(hawser_sftp_call *call);

#endif
