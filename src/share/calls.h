/* Carries a login's calls (connection/caller.h) from the pool to the process that wants the login.
 * Each call has a socket of its own, which the conduit hands over, so the threads at its two ends
 * wait for nothing else, and either cancels it by hanging up. */
#ifndef SHARE_CALLS_H
#define SHARE_CALLS_H

#include "connection/caller.h"
#include "share/conduit.h"

/* In the pool: where the calls to one borrower wait for its conduit. */
struct outbox;

/* `task` is woken for each call. NULL for lack of memory. */
struct outbox *outbox_new(struct task *task);
void outbox_send(struct outbox *outbox, struct conduit *conduit);
/* Cancels every later call, and lets go. Accepts NULL. */
void outbox_close(struct outbox *outbox);
/* The borrower as the caller for the route of that id. NULL for lack of memory. */
struct caller *outbox_caller(struct outbox *outbox, uint32_t route_id, hawser_route *route);

/* In the borrower: answers a CALL on another thread, and is on `answers` meanwhile. `route` is the
 * one that it names, or NULL. False if the message is wrong. */
bool answer_start(struct list *answers, struct conduit *conduit, const struct message *message,
                  hawser_route *route);
void answers_cancel(struct list *answers);

#endif
