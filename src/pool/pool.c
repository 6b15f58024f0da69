/* The keyed pool: finds or makes the host for a route, and counts who holds it. */
#include "base/error.h"
#include "pool/host.h"

#include <search.h>
#include <stdlib.h>

static int compare_hosts(const void *a, const void *b)
{
    const hawser_route *left = ((const struct host *)a)->route;
    const hawser_route *right = ((const struct host *)b)->route;
    int order = memcmp(left->fingerprint, right->fingerprint, sizeof left->fingerprint);
    return order ? order : strcmp(left->name, right->name);
}

static struct host *host_of(struct node *node)
{
    return CONTAINER_OF(node, struct host, shared.listed);
}

static void *create(hawser_client *client)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (pool) {
        pool->client = client;
        pthread_mutex_init(&pool->lock, NULL);
    }
    return pool;
}

static void notify(void *service)
{
    struct pool *pool = service;
    pthread_mutex_lock(&pool->lock);
    LIST_EACH (node, &pool->hosts)
        task_wake(&host_of(node)->task);
    pthread_mutex_unlock(&pool->lock);
}

static void destroy(void *service)
{
    struct pool *pool = service;
    assert(!pool->hosts.first && !pool->gates.first);
    for (struct node *node; (node = list_pop(&pool->departed));)
        free(node);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

struct pool *pool_of(hawser_client *client)
{
    static const struct service_type type = {create, notify, destroy};
    return client_service(client, &type);
}

static void unindex(struct host *host)
{
    if (host->shared.indexed)
        tdelete(host, &host->pool->index, compare_hosts);
    host->shared.indexed = false;
}

static void free_host(struct host *host)
{
    list_remove(&host->shared.listed);
    route_release(host->route);
    free(host);
}

void pool_drop_host(struct host *host)
{
    struct pool *pool = host->pool;
    hawser_client *client = pool->client;
    pthread_mutex_lock(&pool->lock);
    if (!host->shared.tickets && (!host->shared.claims || client_closing(client))) {
        unindex(host);
        client_unassign(client, host->task.worker);
        task_stop(&host->task);
        host->shared.stopped = true;
        if (!host->shared.claims)
            free_host(host);
    }
    pthread_mutex_unlock(&pool->lock);
}

/* With the lock held. */
static hawser_code find_host(struct pool *pool, enum host_kind kind, hawser_route *route,
                             struct host **found, hawser_error *error)
{
    struct host *host = calloc(1, sizeof *host);
    if (!host)
        return error_no_memory(error);
    host->pool = pool;
    host->kind = kind;
    host->route = route;
    struct host **entry = kind == HOST_POOLED ? tsearch(host, &pool->index, compare_hosts) : &host;
    if (!entry || *entry != host) {
        *found = entry ? *entry : NULL;
        free(host);
        return entry ? HAWSER_OK : error_no_memory(error);
    }
    host->shared.indexed = kind == HOST_POOLED;
    struct worker *worker;
    hawser_code code = client_assign(pool->client, &worker, error);
    if (code) {
        unindex(host);
        free(host);
        return code;
    }
    route_retain(route);
    task_init(&host->task, worker, host_run);
    list_append(&pool->hosts, &host->shared.listed);
    *found = host;
    return HAWSER_OK;
}

static void release_claim(struct source *source)
{
    struct claim *claim = CONTAINER_OF(source, struct claim, source);
    struct host *host = claim->host;
    struct pool *pool = host->pool;
    pthread_mutex_lock(&pool->lock);
    if (--host->shared.claims == 0 && host->shared.stopped)
        free_host(host);
    else if (host->shared.claims == 0)
        task_wake(&host->task);
    pthread_mutex_unlock(&pool->lock);
    caller_release(claim->caller);
    route_release(source->route);
    free(claim);
    client_release(pool->client);
}

hawser_code pool_claim(hawser_client *client, enum host_kind kind, hawser_route *route,
                       struct caller *caller, struct source **source, hawser_error *error)
{
    static const struct source_type type = {ticket_submit, release_claim};
    struct pool *pool = pool_of(client);
    caller = caller ? caller_retain(caller) : caller_local(client);
    struct claim *claim = pool && caller ? calloc(1, sizeof *claim) : NULL;
    hawser_code code = HAWSER_E_CANCELLED;
    if (claim) {
        pthread_mutex_lock(&pool->lock);
        if (!client_closing(client))
            code = find_host(pool, kind, route, &claim->host, error);
        if (!code)
            claim->host->shared.claims++;
        pthread_mutex_unlock(&pool->lock);
    }
    if (code) {
        if (client_closing(client))
            code = error_closing(error);
        else if (!claim)
            code = error_no_memory(error);
        if (caller)
            caller_release(caller);
        free(claim);
        return code;
    }
    client_retain(client);
    claim->caller = caller;
    claim->source = (struct source){&type, 1, claim->host->task.worker, route_retain(route)};
    *source = &claim->source;
    return HAWSER_OK;
}

hawser_code pool_source(hawser_client *client, hawser_route *route, struct caller *caller,
                        struct source **source, hawser_error *error)
{
    return pool_claim(client, HOST_POOLED, route, caller, source, error);
}

hawser_code pool_private_source(hawser_client *client, hawser_route *route, struct source **source,
                                hawser_error *error)
{
    return pool_claim(client, HOST_PRIVATE, route, NULL, source, error);
}

static bool has_link(const struct pool *pool, const struct host *host)
{
    LIST_EACH (node, &pool->links) {
        if (CONTAINER_OF(node, struct link, shared.listed)->host == host)
            return true;
    }
    return false;
}

unsigned hawser_client_retire(hawser_client *client, const char *name, bool force)
{
    struct pool *pool = pool_of(client);
    unsigned count = 0;
    if (!pool)
        return 0;
    pthread_mutex_lock(&pool->lock);
    LIST_EACH (node, &pool->hosts) {
        struct host *host = host_of(node);
        if (host->kind != HOST_POOLED || (name && strcmp(name, host->route->name) != 0))
            continue;
        count += has_link(pool, host);
        unindex(host);
        host->shared.draining = true;
        host->shared.aborted |= force;
        task_wake(&host->task);
    }
    pthread_mutex_unlock(&pool->lock);
    return count;
}

hawser_code pool_watch_empty(hawser_client *client, struct task *task, hawser_error *error)
{
    struct pool *pool = pool_of(client);
    if (!pool)
        return error_no_memory(error);
    pthread_mutex_lock(&pool->lock);
    pool->empty_watcher = task;
    pthread_mutex_unlock(&pool->lock);
    return HAWSER_OK;
}

bool pool_is_empty(hawser_client *client)
{
    struct pool *pool = pool_of(client);
    if (!pool)
        return true;
    pthread_mutex_lock(&pool->lock);
    bool empty = !pool->links.first;
    pthread_mutex_unlock(&pool->lock);
    return empty;
}
