/* The client's side of the background pool, for the files named below. All but the
 * borrower's inbox belongs to the client's first worker. */
#ifndef SHARE_BORROWER_H
#define SHARE_BORROWER_H

#include "channel/offload.h"
#include "channel/source.h"
#include "connection/budget.h"
#include "share/conduit.h"
#include "share/launch.h"

/* How long a pool may take over what it can answer at once. */
enum { POOL_PATIENCE_MS = 3000 };

struct borrower {
    hawser_client *client;
    struct task task;

    pthread_mutex_t lock;
    struct list inbox;
    bool stopped;
    atomic_bool ceiling_changed;

    struct address address;
    struct strings environment;
    hawser_error no_address; /* why there is none, if so */
    struct offload launch;
    hawser_error launch_error;
    bool launching;

    struct conduit conduit;
    pid_t pid;
    uint64_t generation; /* of the conduit, so that no old connection id fits a new pool */
    unsigned attempts;   /* since the pool was last heard */
    uint64_t heard_ms, answer_by_ms, pinged_ms;
    uint64_t shunned_until_ms; /* not 0 while new work stays in this process */

    /* Each borrowed channel is on one of these, in the order of its arrival. */
    struct list queued;   /* behind the client's own limit */
    struct list admitted; /* to be offered */
    struct list offered;  /* OPEN has been sent */
    struct list lent;     /* GO has been sent */
    uint64_t last_order;

    struct list answers;
    void *routes, *quotas;   /* trees */
    struct list idle_routes; /* kept so that the pool need not check their trust again */
    struct list changed_routes;
    struct list changed_quotas;
};

struct borrowed_source {
    struct source source;
    struct borrower *borrower;
    struct source *local; /* made at the first fallback */
};

/* A route that the pool has been told of, or will be. */
struct known_route {
    hawser_route *route;
    uint32_t id; /* 0 until sent */
    unsigned users, waiters, waiters_told;
    struct node idle, changed;
};

/* The client's own limit on its sessions in one lane to one host. */
struct quota {
    hawser_route *route;
    unsigned lane, users;
    struct budget budget;
    struct list holders;
    bool contested;
    struct node changed;
};

struct borrowed {
    struct leg leg;
    struct node node;
    struct borrowed_source *source;
    struct channel *channel;
    const struct channel_spec *spec;
    struct channel_activity *activity;
    uint64_t deadline_ms;       /* of its wait_ms */
    uint64_t give_up_ms;        /* on a pool that does not say whether it started */
    struct channel_facts facts; /* as the pool has them */
    struct buffer wishes;       /* as last sent */
    struct byte_queue taken;

    struct known_route *known;
    struct quota *quota;
    struct lease lease;
    struct node holding;
};

static inline struct borrowed *borrowed_of(struct node *node)
{
    return node ? CONTAINER_OF(node, struct borrowed, node) : NULL;
}

/* borrower.c */
MUST_CHECK hawser_code borrower_source(hawser_client *client, hawser_route *route,
                                       struct source **source, hawser_error *error);

/* borrowed.c. Those that end it free it. */
void borrowed_submit(struct source *source, struct channel *channel);
void borrowed_arrive(struct borrowed *borrowed);
void borrowed_offer(struct borrowed *borrowed);
/* False if the message is wrong. */
bool borrowed_hear(struct borrowed *borrowed, struct message *message);
/* Before its GO: ends it, and hands the channel to this process's own pool. */
void borrowed_fall_back(struct borrowed *borrowed);
/* After its GO: ends it, as work that may have started. */
void borrowed_lose(struct borrowed *borrowed, hawser_code code, const char *cause);

/* quota.c */
/* Puts it in line, or admits it. HAWSER_E_REFUSED if it is optional and would have to wait. */
MUST_CHECK hawser_code quota_join(struct borrowed *borrowed);
void quota_leave(struct borrowed *borrowed);
/* Admits those whose turn has come; with `all`, after the ceiling has changed. */
void quotas_admit(struct borrower *borrower, bool all);

/* routes.c */
/* NULL for lack of memory. */
struct known_route *known_route_use(struct borrower *borrower, hawser_route *route);
void known_route_drop(struct borrower *borrower, struct known_route *known);
/* Its id on the conduit, sending it if need be. */
uint32_t known_route_id(struct borrower *borrower, struct known_route *known);
void known_route_count_waiter(struct borrower *borrower, struct known_route *known, int change);
/* Tells the pool how much work waits here, for `hawser status`. */
void known_routes_report(struct borrower *borrower);
/* Before the conduit closes. */
void known_routes_reset(struct borrower *borrower);

#endif
