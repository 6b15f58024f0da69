/* One end of a transfer: this machine, or a host with its SFTP channels. A site opens channels,
 * gives them up when other work wants their slots, and redials when the last is lost. */
#ifndef TRANSFER_SITE_H
#define TRANSFER_SITE_H

#include "transfer/fs.h"
#include "transfer/hosts.h"
#include "transfer/lane.h"

#include <hawser/transfer.h>

enum { SITE_MAX_CONDUITS = 64, SITE_MAX_LANES = 32, SITE_DEFAULT_CONNECTIONS = 4 };

enum conduit_state {
    CONDUIT_OPENING,
    CONDUIT_READY,
    CONDUIT_LEAVING, /* it takes no new files, and closes once it has no users */
    CONDUIT_LOST,
};

/* One way to reach the site's files. */
struct conduit {
    struct node node;
    struct fs *fs;
    struct sftp_session *session; /* NULL on this machine */
    enum conduit_state state;
    unsigned lane;       /* which of the host's connections carries it */
    bool extra;          /* the transfer can do without it */
    unsigned users;      /* open files and listings */
    size_t flight_bytes; /* in its reads and writes */
    uint64_t stays_until_ms;
};

struct site {
    /* The owner sets these in a zeroed site. */
    struct task *task;
    const hawser_transfer_options *options;
    struct source *source; /* NULL for this machine */
    struct host *host;
    char *name;                 /* tells the host from others; "" for this machine */
    bool redials;               /* it is not bound to one connection */
    bool bulk;                  /* much will be read from it */
    unsigned lanes, lane_width; /* connections wanted, and channels on each */
    uint64_t progress_ms;       /* when the transfer last got further */

    struct list conduits;
    struct lane loads[SITE_MAX_LANES];
    struct list waiting; /* calls with no conduit to go on */
    struct sftp_server server;
    uint32_t round_trip_us;
    bool reached;     /* it has answered, now or earlier */
    bool changed;     /* a conduit has changed state; the owner clears it */
    bool short_reads; /* it has answered a read in part, before the end of a file */
    bool no_rename;
    unsigned handles; /* files that are open on it */
    unsigned losses;
    hawser_error lost;  /* why it is redialling, if `code` is set */
    hawser_error error; /* why it has failed for good, likewise */

    /* Private. */
    uint64_t connection_id;
    uint64_t dial_at_ms, grow_at_ms, lost_ms, give_up_ms;
    unsigned failed_dials;
};

static inline struct conduit *conduit_of(struct node *node)
{
    return CONTAINER_OF(node, struct conduit, node);
}

/* An error of one request, on a site. */
hawser_code site_error(const struct site *site, hawser_error *error, hawser_code code,
                       const char *format, ...) PRINTF_LIKE(4, 5);

/* Gives a site of this machine its one conduit. False, with `fs` freed, for lack of memory. */
MUST_CHECK bool site_adopt(struct site *site, struct fs *fs);
/* The first and the last thing in each run of the task. */
void site_run(struct site *site);
void site_flush(struct site *site);
/* Ends it for good: what waits on it fails with `error`, as far as it can be interrupted. */
void site_fail(struct site *site, const hawser_error *error);
/* No thread of its own is at work. */
bool site_quiet(struct site *site);
void site_clear(struct site *site);

/* The ready conduit with the fewest users, or NULL. */
struct conduit *site_pick(struct site *site);
unsigned site_count(const struct site *site, enum conduit_state state);
/* Submits a call on a path. It waits out a redial, and is repeated after one if that is safe. */
void site_submit(struct site *site, struct fs_call *call);
/* Whether calls submitted in order are likely to act in order. A loss undoes that. */
bool site_keeps_order(const struct site *site);
void site_submit_in_order(struct site *site, struct fs_call *call);

static inline bool site_is_posix(const struct site *site)
{
    return !site->source || sftp_server_is_posix(&site->server);
}

#endif
