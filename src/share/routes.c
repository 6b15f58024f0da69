/* The routes that a borrower has told the pool of. */
#include "route/route.h"
#include "share/borrower.h"

#include <search.h>
#include <stdlib.h>

enum { MAX_IDLE_ROUTES = 64 };

static int compare(const void *a, const void *b)
{
    uint64_t left = ((const struct known_route *)a)->route->serial;
    uint64_t right = ((const struct known_route *)b)->route->serial;
    return (left > right) - (left < right);
}

struct known_route *known_route_use(struct borrower *borrower, hawser_route *route)
{
    struct known_route **found =
        tfind(&(struct known_route){.route = route}, &borrower->routes, compare);
    struct known_route *known = found ? *found : calloc(1, sizeof *known);
    if (!known)
        return NULL;
    if (!found) {
        known->route = route;
        if (!tsearch(known, &borrower->routes, compare)) {
            free(known);
            return NULL;
        }
        route_retain(route);
    }
    list_remove(&known->idle);
    known->users++;
    return known;
}

static void forget(struct borrower *borrower, struct known_route *known)
{
    if (known->id) {
        wire_send(&borrower->conduit.wire, MESSAGE_FORGET, known->id, NULL);
        table_remove(&borrower->conduit.routes, known->id);
    }
    list_remove(&known->idle);
    list_remove(&known->changed);
    tdelete(known, &borrower->routes, compare);
    route_release(known->route);
    free(known);
}

static void trim(struct borrower *borrower, size_t count)
{
    while (borrower->idle_routes.count > count)
        forget(borrower, CONTAINER_OF(list_pop(&borrower->idle_routes), struct known_route, idle));
}

void known_route_drop(struct borrower *borrower, struct known_route *known)
{
    if (--known->users)
        return;
    if (known->id)
        list_append(&borrower->idle_routes, &known->idle);
    else
        forget(borrower, known);
    trim(borrower, MAX_IDLE_ROUTES);
}

uint32_t known_route_id(struct borrower *borrower, struct known_route *known)
{
    struct conduit *conduit = &borrower->conduit;
    if (!known->id) {
        struct codec codec = {.out.secret = true}; /* for its environment */
        route_encode(known->route, false, &codec.out);
        known->id = table_add(&conduit->routes, known);
        conduit->wire.broken |= !known->id;
        wire_send(&conduit->wire, MESSAGE_ROUTE, known->id, &codec);
    }
    return known->id;
}

void known_route_count_waiter(struct borrower *borrower, struct known_route *known, int change)
{
    known->waiters += (unsigned)change;
    list_enqueue(&borrower->changed_routes, &known->changed);
}

void known_routes_report(struct borrower *borrower)
{
    for (struct node *node; (node = list_pop(&borrower->changed_routes));) {
        struct known_route *known = CONTAINER_OF(node, struct known_route, changed);
        if (known->waiters == known->waiters_told)
            continue;
        struct codec codec = {0};
        code_u32(&codec, &known->waiters);
        wire_send(&borrower->conduit.wire, MESSAGE_WAITERS, known_route_id(borrower, known),
                  &codec);
        known->waiters_told = known->waiters;
    }
}

void known_routes_reset(struct borrower *borrower)
{
    const struct table *table = &borrower->conduit.routes;
    for (size_t i = 0; i < table->size; i++) {
        struct known_route *known = table->slots[i].object;
        if (known) {
            known->id = known->waiters_told = 0;
            list_enqueue(&borrower->changed_routes, &known->changed);
        }
    }
    trim(borrower, 0);
}
