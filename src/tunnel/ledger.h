/* The one cap on what all of a client's flows hold together. At the cap new flows wait, and the
 * flow that has been stalled for longest is told to give way. Any worker may use it. */
#ifndef TUNNEL_LEDGER_H
#define TUNNEL_LEDGER_H

#include "channel/worker.h"

/* A flow that has moved this lately is not stalled. */
enum { LEDGER_GRACE_MS = 1000 };

/* One flow's entry. Zero it, and set `task`, which is woken when an answer below may change. */
struct account {
    struct task *task;
    struct node node;
    size_t bytes;
    uint64_t moved_ms;
};

/* The client's ledger; NULL for lack of memory. */
struct ledger *ledger_of(hawser_client *client);

/* Whether a new flow may begin. */
bool ledger_admit(struct ledger *ledger, struct account *account);

/* Records what the flow holds, and whether any byte has moved since the last call. Returns the
 * time at which it must be reset unless something changes, or 0. */
uint64_t ledger_record(struct ledger *ledger, struct account *account, size_t bytes, bool moved,
                       uint64_t now_ms);

void ledger_leave(struct ledger *ledger, struct account *account);

#endif
