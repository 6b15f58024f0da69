/* The inside of the pool, for the files of this folder.
 *
 * A host is one destination with one fingerprint. Its links are its connections, up or being
 * dialled, and its tickets are the channels that want or have a place on one. All three live on
 * the host's worker. What other threads touch is marked, and is under the pool's lock. */
#ifndef POOL_HOST_H
#define POOL_HOST_H

#include "base/buffer.h"
#include "connection/budget.h"
#include "connection/connection.h"
#include "pool/pool.h"

#include <hawser/connection.h>

#include <pthread.h>

struct pool {
    hawser_client *client;
    pthread_mutex_t lock;
    void *index; /* the hosts that may be reused, for tsearch */
    struct list hosts, links, gates, departed;
    struct task *empty_watcher;
};

enum host_kind {
    HOST_POOLED,
    HOST_PRIVATE,
    HOST_SINGLE, /* private, with one connection that is never replaced */
};

struct host {
    struct pool *pool;
    enum host_kind kind;
    hawser_route *route;
    struct task task;

    struct {
        struct node listed;
        unsigned claims, tickets;
        bool indexed, draining, aborted, stopped;
        unsigned waiters;
        bool ended; /* a single host's connection has come and gone */
        hawser_connection_info last;
    } shared;

    struct list line;     /* leases of sessions that any link will do for */
    struct list flows;    /* other tickets that any link will do for */
    struct list strays;   /* tickets that want a certain link */
    struct list optional; /* those of the waiting that must not wait */
    struct list yielders; /* those with a slot that they would give up */
    struct list links;
    uint64_t last_order;
    uint64_t no_growth_until_ms;
    unsigned barren_links; /* in a row that were of no use to anything */
    bool fragile;          /* as its last link was */
    bool ended;
    hawser_error error; /* why it has ended */
};

enum { RESCUE_LANE = 1000, VOUCHED_ROUTES = 32 };

struct link {
    struct host *host;
    struct node of_host;
    uint64_t id;
    unsigned lane;       /* 0 for the host's first connection */
    uint64_t rescued_id; /* the link that one in the rescue lane serves */
    struct worker *worker;
    struct dial *dial;
    struct connection *connection; /* written under the pool's lock */
    struct connection_news news;

    struct sockaddr_storage address;
    struct buffer host_keys; /* of each hop from the last, each ended by NUL */
    bool needed_person;
    uint64_t vouched[VOUCHED_ROUTES]; /* serials of routes whose trust accepts those keys */
    size_t vouched_count;
    struct list checks;

    struct budget budget;
    unsigned tickets, idle_tickets, flows;
    bool retiring, closing, lost, served;
    uint64_t granted_ms, idle_since_ms, expires_ms;

    struct {
        struct node listed;
        unsigned leases, ceiling, waiters, flows;
        bool retiring;
        uint64_t expires_ms;
    } shared;
};

struct ticket {
    struct host *host;
    struct task task;
    hawser_route *route;
    struct caller *caller;
    const struct channel_spec *spec;
    struct placement placement;
    struct lease lease;
    struct node waiting; /* in `flows`, in `strays`, or for a check */
    struct node special; /* in `optional` or `yielders` */
    struct link *link;   /* once it has been granted a place */
    struct check *check;
    uint64_t deadline_ms;
    bool arrived, carried, idle, timed_out, refused, retried;
};

/* A source. */
struct claim {
    struct source source;
    struct host *host;
    struct caller *caller;
};

/* pool.c */
struct pool *pool_of(hawser_client *client);
MUST_CHECK hawser_code pool_claim(hawser_client *client, enum host_kind kind, hawser_route *route,
                                  struct caller *caller, struct source **source,
                                  hawser_error *error);
/* On its worker, when it has no link. Stops it, and may free it, unless it is still wanted. */
void pool_drop_host(struct host *host);

/* host.c */
void host_run(struct task *task);
size_t host_waiters(const struct host *host);
/* Fails the waiting tickets that `matches`, or all if that is NULL. */
void host_fail_waiters(struct host *host, const hawser_error *error,
                       bool (*matches)(const struct ticket *ticket, const void *context),
                       const void *context);
/* Notes a link that is gone or given up on; the second useless one in a row fails the waiters. */
void host_note_loss(struct host *host, const struct link *link, const hawser_error *error);

/* admission.c */
void admission_run(struct host *host, uint64_t now);

/* ticket.c */
void ticket_submit(struct source *source, struct channel *channel);
void ticket_grant(struct ticket *ticket, struct link *link);
void ticket_carry(struct ticket *ticket);
void ticket_returned(struct ticket *ticket);
/* Frees it. With an error, its channel fails. It must not be carried. */
void ticket_end(struct ticket *ticket, const hawser_error *error);
void ticket_fail(struct ticket *ticket, hawser_code code, const char *cause);
static inline struct ticket *ticket_of_lease(struct lease *lease)
{
    return lease ? CONTAINER_OF(lease, struct ticket, lease) : NULL;
}

/* link.c */
/* Dials for `sponsor`; silently, and to the same address, if it is to stand `beside` another. */
struct link *link_dial(struct host *host, unsigned lane, const struct link *beside,
                       const struct ticket *sponsor);
void link_dialled(struct link *link, struct login *login, struct channel *jump);
void link_dial_failed(struct link *link, const struct login *login);
/* Both may free it. */
void link_collect(struct link *link);
void link_expire(struct link *link, uint64_t now, bool unwanted);
void link_close(struct link *link, const hawser_error *error);
static inline struct link *link_of(struct node *node)
{
    return CONTAINER_OF(node, struct link, of_host);
}
static inline bool link_takes_work(const struct link *link)
{
    return link->connection && !link->lost && !link->closing && !link->news.unfit;
}

/* dial.c */
/* Ends in link_dialled or link_dial_failed, unless cancelled. NULL for lack of memory. */
struct dial *dial_start(struct link *link, const struct link *beside, const struct ticket *sponsor);
void dial_cancel(struct dial *dial);

/* vouch.c */
void vouch_note(struct link *link, const hawser_route *route);
/* Carries the ticket once its own trust has accepted its link's host keys. */
void vouch_and_carry(struct ticket *ticket);
void vouch_leave(struct ticket *ticket);

/* status.c */
void status_publish(struct host *host, uint64_t now);
/* With the pool's lock held. */
void status_describe(const struct host *host, const struct link *link,
                     hawser_connection_info *info);
void status_note_departure(struct link *link, const hawser_error *error);
void status_forget_departure(struct host *host);

#endif
