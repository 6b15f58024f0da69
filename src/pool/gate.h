/* Paces the logins to one server, since sshd drops connections when too many have yet to log in
 * (MaxStartups). Any thread. */
#ifndef POOL_GATE_H
#define POOL_GATE_H

#include "pool/host.h"

/* Starts zeroed. */
struct gate_pass {
    struct gate *gate;
    struct task *task;
    struct node waiting;
    bool inside;
};

/* Queues for the route's server. False for lack of memory. */
MUST_CHECK bool gate_join(struct pool *pool, struct gate_pass *pass, hawser_route *route,
                          struct task *task);
/* If not, the task is woken when it is. */
bool gate_is_through(struct pool *pool, struct gate_pass *pass);
/* The server hung up: slows the pace, and queues again at the front. Returns whether other logins
 * of ours were under way, which would explain it. */
bool gate_dropped(struct pool *pool, struct gate_pass *pass);
/* Safe to repeat. */
void gate_leave(struct pool *pool, struct gate_pass *pass);

#endif
