/* The pool's side of one borrower's conduit, and the channels that it lends. Both live on the first
 * worker of a client in the pool. */
#ifndef SHARE_LENDER_H
#define SHARE_LENDER_H

#include "channel/operation.h"
#include "channel/source.h"
#include "share/calls.h"
#include "share/request_meter.h"

#include <pthread.h>

/* Counts the lenders that have work. The pool ends by closing it at zero, after which none can
 * acknowledge a channel, so work that arrives at that moment goes elsewhere unharmed. */
typedef atomic_int turnstile;
enum { TURNSTILE_CLOSED = -1 };

struct lent_route {
    hawser_route *route;
    struct caller *caller;
    struct source *source; /* the latest, whose connections a connection id may name */
    atomic_uint waiters;
};

/* It posts when it runs out of work, and completes once the borrower and its work have gone. */
struct lender {
    struct operation operation;
    struct node listed; /* for the pool's main thread; it leaves the list when it completes */
    turnstile *turnstile;
    hawser_error *cut_off; /* written on the dispatching thread */
    atomic_bool goodbye;
    atomic_uint channels;

    /* Private. */
    pthread_mutex_t lock; /* for changing the conduit's routes, or reading them elsewhere */
    struct conduit conduit;
    struct outbox *outbox;
    struct list loans;
    bool opened, working, goodbye_sent;
    struct request_meter meter;
    hawser_error error;
};

/* lender.c */
/* Takes over `wire`, which has had its HELLO, on success. The lender joins `lenders`. */
MUST_CHECK hawser_code lender_start(hawser_client *client, struct wire *wire, turnstile *gate,
                                    struct list *lenders, hawser_error *cut_off);
/* Any thread. The work for that host which the borrower's own limit holds back. */
unsigned lender_waiters(struct lender *lender, const char *host);

/* loan.c. Those that return false were given a wrong message. */
bool loan_open(struct lender *lender, const struct message *message);
struct loan;
bool loan_hear(struct loan *loan, struct message *message);
void loans_report_busy(struct lender *lender);
/* The borrower has gone, so its work is stopped; with `now`, without waiting for any server. */
void loans_abandon(struct lender *lender, bool now);

#endif
