/* One end of the socket between a borrower and the pool, on a worker: the wire, and the channels
 * and routes that its ids name. */
#ifndef SHARE_CONDUIT_H
#define SHARE_CONDUIT_H

#include "channel/watch.h"
#include "share/table.h"
#include "share/wire.h"

struct conduit {
    struct wire wire;
    struct task *task;
    struct watch *watch; /* NULL unless it is open */
    struct table channels, routes;
    struct list blocked;
    bool full; /* the socket took less than it was given */
};

/* What either end keeps for one channel: its task, and the credit of its streams. */
struct leg {
    struct task task;
    uint32_t id;
    size_t window_bytes;
    size_t sent_bytes;     /* that the other end has yet to give credit for */
    size_t received_bytes; /* that this end has yet to give credit for */
    struct node blocked;
};

/* Takes over `conduit->wire.fd`. On failure the wire is broken. */
void conduit_open(struct conduit *conduit, struct task *task);
/* Gives a bounded turn's messages to `handle`, which returns false for one that is wrong. With
 * `insist` it looks at the socket even if no event was seen, as it must before a timeout. */
void conduit_read(struct conduit *conduit, bool insist,
                  bool (*handle)(struct conduit *conduit, struct message *message));
/* Ends the turn of the conduit's task. */
void conduit_write(struct conduit *conduit);
/* For another task that may have queued messages. */
void conduit_push(struct conduit *conduit);
/* Writes what can be written at once, and frees all. */
void conduit_close(struct conduit *conduit);

/* Enough waits for the socket already. */
bool conduit_congested(const struct conduit *conduit);

void leg_init(struct leg *leg, struct worker *worker, void (*run)(struct task *task),
              const struct channel_spec *spec);
/* How many bytes it may send now. If the conduit is why not, its task is woken when that passes. */
size_t leg_allowance(struct leg *leg, struct conduit *conduit, bool needs_credit);
void leg_send(struct leg *leg, struct conduit *conduit, enum message_type type,
              struct byte_queue *from);
/* So much has been received that the other end will soon have to stop. */
bool leg_owes_much(const struct leg *leg);
void leg_give_credit(struct leg *leg, struct conduit *conduit, size_t bytes, bool end);
/* Reads a CREDIT. False if it is wrong. */
bool leg_take_credit(struct leg *leg, const struct message *message, size_t *bytes, bool *end);
void leg_stop(struct leg *leg);

#endif
