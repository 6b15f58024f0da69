/* The session budget: who may have a session channel on a connection, and who is next. It does no
 * I/O and belongs to one thread. Both structs start zeroed.
 *
 * Each connection has a budget of its own. The ceiling is the shared policy, and is passed in, so
 * raising it admits waiters and lowering it revokes nothing. A lease waits in a budget's own line,
 * or in one that several budgets share. */
#ifndef CONNECTION_BUDGET_H
#define CONNECTION_BUDGET_H

#include "base/list.h"

#include <stdint.h>

struct lease {
    uint64_t order;   /* its place in any line, which it keeps if it has to wait again */
    unsigned ceiling; /* if higher than the policy's, what counts for this lease */
    struct node waiting;
    struct budget *held;
};

struct budget {
    struct list line; /* to close a budget, pop and fail these */
    unsigned held;
    unsigned cap; /* if not 0, what this server can safely take */
    /* What a refusal taught us. It is a guess, so it lapses. */
    unsigned limit;
    uint64_t limit_until_ms;
    uint32_t limit_for_ms;
};

void lease_wait(struct lease *lease, struct list *line);
/* Gives back the slot, or leaves the line. Safe to repeat. */
void lease_release(struct lease *lease);
/* NULL if the line is empty. */
struct lease *lease_first(const struct list *line);

/* How many slots may be held now. */
unsigned budget_ceiling(const struct budget *budget, unsigned ceiling, uint64_t now_ms);
/* The earlier of `outsider`, which may be NULL, and the first in the budget's own line; or NULL if
 * there is no room for that one. Nobody passes it. */
struct lease *budget_next(const struct budget *budget, struct lease *outsider, unsigned ceiling,
                          uint64_t now_ms);
void budget_grant(struct budget *budget, struct lease *lease);
/* The server has refused a session, whose lease has been released. */
void budget_refused(struct budget *budget, uint64_t now_ms);

#endif
