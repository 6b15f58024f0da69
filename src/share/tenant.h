/* A client in the pool, for all borrowers with the same guards, timeouts and buffers. So each
 * borrower's connections are run as its own would be. For the pool's main thread. */
#ifndef SHARE_TENANT_H
#define SHARE_TENANT_H

#include "share/lender.h"

enum { MAX_TENANTS = 32 };

struct tenant {
    struct operation watcher; /* posts whenever the last connection goes */
    struct node node;
    hawser_client *client;
    struct buffer key;
    struct list lenders;
};

static inline struct tenant *tenant_of(struct node *node)
{
    return CONTAINER_OF(node, struct tenant, node);
}

static inline struct lender *lender_at(struct node *node)
{
    return CONTAINER_OF(node, struct lender, listed);
}

/* Finds or adds the one for the body of a HELLO. NULL if that is wrong, or there is no room. */
struct tenant *tenant_for(struct list *tenants, struct reader hello);
void tenant_free(struct tenant *tenant);

/* Adds a CONNECTION for each to `wire`, if that is not NULL, and counts all into `info`. Returns
 * whether a guard has closed one, which a user may yet want to ask about. */
bool tenant_report(struct tenant *tenant, struct wire *wire, hawser_pool_info *info);

#endif
