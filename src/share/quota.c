/* A borrower's max_sessions limits its own work. What that holds back has not been offered to the
 * pool, so it provably has not started, whatever becomes of the pool. */
#include "channel/client.h"
#include "route/route.h"
#include "share/borrower.h"

#include <search.h>
#include <stdlib.h>

enum { LEAST_PATIENCE_MS = 200 };

static int compare(const void *a, const void *b)
{
    const struct quota *left = a, *right = b;
    if (left->lane != right->lane)
        return left->lane < right->lane ? -1 : 1;
    int order = strcmp(left->route->name, right->route->name);
    return order ? order
                 : memcmp(left->route->fingerprint, right->route->fingerprint,
                          ROUTE_FINGERPRINT_BYTES);
}

static struct quota *quota_use(struct borrower *borrower, hawser_route *route, unsigned lane)
{
    struct quota *quota = malloc(sizeof *quota);
    if (!quota)
        return NULL;
    *quota = (struct quota){.route = route, .lane = lane};
    struct quota **found = tsearch(quota, &borrower->quotas, compare);
    if (found && *found == quota)
        route_retain(route);
    else
        free(quota);
    if (found)
        (*found)->users++;
    return found ? *found : NULL;
}

/* Work that may make the host grow is let through for every connection that it may have. */
static unsigned ceiling_for(const struct borrowed *borrowed)
{
    const struct channel_spec *spec = borrowed->spec;
    unsigned sessions = spec->max_sessions
                            ? spec->max_sessions
                            : client_max_sessions(borrowed->source->borrower->client);
    bool placed = spec->lane || spec->connection_id || spec->optional;
    return sessions * (placed ? 1 : MAX(spec->max_connections, 1));
}

static void admit(struct borrowed *borrowed)
{
    struct borrower *borrower = borrowed->source->borrower;
    list_remove(&borrowed->node);
    list_append(&borrower->admitted, &borrowed->node);
    uint64_t now = now_ms(), by_ms = now + POOL_PATIENCE_MS;
    /* Half of a short deadline is kept for doing without the pool. */
    if (borrowed->deadline_ms)
        by_ms = MIN(by_ms, now + MAX(borrowed->spec->wait_ms / 2, LEAST_PATIENCE_MS));
    if (!borrower->answer_by_ms || by_ms < borrower->answer_by_ms)
        borrower->answer_by_ms = by_ms;
}

static void admit_waiters(struct borrower *borrower, struct quota *quota)
{
    for (struct lease *lease; (lease = lease_first(&quota->budget.line));) {
        struct borrowed *borrowed = CONTAINER_OF(lease, struct borrowed, lease);
        if (!budget_next(&quota->budget, NULL, ceiling_for(borrowed), 0))
            break;
        budget_grant(&quota->budget, lease);
        list_append(&quota->holders, &borrowed->holding);
        known_route_count_waiter(borrower, borrowed->known, -1);
        admit(borrowed);
    }
}

hawser_code quota_join(struct borrowed *borrowed)
{
    struct borrower *borrower = borrowed->source->borrower;
    if (!channel_is_session(borrowed->spec) || borrowed->spec->rescue) {
        admit(borrowed);
        return HAWSER_OK;
    }
    borrowed->quota = quota_use(borrower, borrowed->source->source.route, borrowed->spec->lane);
    if (!borrowed->quota)
        return HAWSER_E_NO_MEMORY;
    borrowed->lease.order = ++borrower->last_order;
    lease_wait(&borrowed->lease, &borrowed->quota->budget.line);
    list_append(&borrower->queued, &borrowed->node);
    known_route_count_waiter(borrower, borrowed->known, 1);
    list_enqueue(&borrower->changed_quotas, &borrowed->quota->changed);
    admit_waiters(borrower, borrowed->quota);
    return borrowed->spec->optional && !borrowed->lease.held ? HAWSER_E_REFUSED : HAWSER_OK;
}

void quota_leave(struct borrowed *borrowed)
{
    struct borrower *borrower = borrowed->source->borrower;
    struct quota *quota = borrowed->quota;
    if (!quota)
        return;
    if (!borrowed->lease.held)
        known_route_count_waiter(borrower, borrowed->known, -1);
    lease_release(&borrowed->lease);
    list_remove(&borrowed->holding);
    list_enqueue(&borrower->changed_quotas, &quota->changed);
    if (--quota->users)
        return;
    list_remove(&quota->changed);
    tdelete(quota, &borrower->quotas, compare);
    route_release(quota->route);
    free(quota);
}

void quotas_admit(struct borrower *borrower, bool all)
{
    for (struct node *node = all ? borrower->queued.first : NULL; node; node = node->next)
        list_enqueue(&borrower->changed_quotas, &borrowed_of(node)->quota->changed);
    for (struct node *node; (node = list_pop(&borrower->changed_quotas));) {
        struct quota *quota = CONTAINER_OF(node, struct quota, changed);
        admit_waiters(borrower, quota);
        if (quota->contested == (quota->budget.line.first != NULL))
            continue;
        quota->contested = !quota->contested;
        LIST_EACH (holder, &quota->holders)
            task_wake(&CONTAINER_OF(holder, struct borrowed, holding)->leg.task);
    }
}
