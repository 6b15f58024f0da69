/* What other threads may know of the connections. */
#include "base/error.h"
#include "pool/host.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_DEPARTED = 32 };

struct departed {
    struct node node;
    hawser_connection_info info;
};

void status_publish(struct host *host, uint64_t now)
{
    unsigned ceiling = client_max_sessions(host->pool->client);
    pthread_mutex_lock(&host->pool->lock);
    host->shared.waiters = (unsigned)host_waiters(host);
    LIST_EACH (node, &host->links) {
        struct link *link = link_of(node);
        link->shared.leases = link->budget.held;
        link->shared.ceiling = budget_ceiling(&link->budget, MAX(ceiling, link->budget.held), now);
        link->shared.waiters = (unsigned)link->budget.line.count;
        link->shared.flows = link->flows;
        link->shared.retiring = link->retiring;
        link->shared.expires_ms = link->expires_ms;
    }
    pthread_mutex_unlock(&host->pool->lock);
}

static void describe_route(const hawser_route *route, hawser_connection_info *info)
{
    char text[sizeof info->route];
    size_t used = 0;
    hawser_printable(info->host, sizeof info->host, route->name, strlen(route->name));
    for (const hawser_route *hop = route; hop && used < sizeof text; hop = hop->jump) {
        bool bracket = strchr(hop->hostname, ':') != NULL;
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s@%s%s%s:%u%s",
                                 hop == route ? "" : " via ", hop->user, bracket ? "[" : "",
                                 hop->hostname, bracket ? "]" : "", hop->port,
                                 hop->proxy_command ? " via a ProxyCommand" : "");
    }
    hawser_printable(info->route, sizeof info->route, text, strlen(text));
}

void status_describe(const struct host *host, const struct link *link, hawser_connection_info *info)
{
    *info = (hawser_connection_info){
        .size = sizeof *info,
        .pooled = host->kind == HOST_POOLED,
        .waiters = host->shared.waiters,
        .expires_in_ms = -1,
    };
    describe_route(host->route, info);
    if (!link)
        return;
    info->id = link->id;
    info->closing = link->shared.retiring || host->shared.draining;
    info->leases = link->shared.leases;
    info->ceiling = link->shared.ceiling;
    info->waiters += link->shared.waiters;
    info->flows = link->shared.flows;
    uint64_t expires_ms = link->shared.expires_ms, now = now_ms();
    if (expires_ms)
        info->expires_in_ms = (int64_t)(expires_ms - MIN(expires_ms, now));
    if (!link->connection)
        return;
    struct connection_news news = connection_news(link->connection, &info->error);
    info->state = news.lost ? HAWSER_CONNECTION_CLOSED : HAWSER_CONNECTION_READY;
    info->stuck = news.stuck_sessions;
    info->spares = news.spares;
    info->sessions = news.sessions;
    info->refusals = news.refusals;
    info->bytes_in = news.bytes_in;
    info->bytes_out = news.bytes_out;
    info->bytes_in_per_s = news.bytes_in_per_s;
    info->bytes_out_per_s = news.bytes_out_per_s;
    info->round_trip_us = news.round_trip_us;
}

static void forget_locked(struct host *host)
{
    LIST_EACH (node, &host->pool->departed) {
        if (strcmp(CONTAINER_OF(node, struct departed, node)->info.host, host->route->name) == 0) {
            list_remove(node);
            free(node);
        }
    }
}

void status_forget_departure(struct host *host)
{
    pthread_mutex_lock(&host->pool->lock);
    if (host->kind == HOST_POOLED)
        forget_locked(host);
    pthread_mutex_unlock(&host->pool->lock);
}

void status_note_departure(struct link *link, const hawser_error *error)
{
    struct host *host = link->host;
    struct pool *pool = host->pool;
    hawser_connection_info *info = &host->shared.last;
    struct departed *departed =
        error && host->kind == HOST_POOLED ? malloc(sizeof *departed) : NULL;
    pthread_mutex_lock(&pool->lock);
    host->shared.ended = true;
    status_describe(host, link, info);
    info->state = HAWSER_CONNECTION_CLOSED;
    info->leases = info->stuck = info->spares = info->waiters = info->flows = 0;
    info->bytes_in_per_s = info->bytes_out_per_s = 0;
    info->expires_in_ms = -1;
    info->error = error ? *error : (hawser_error){0};
    if (departed) {
        forget_locked(host);
        if (pool->departed.count == MAX_DEPARTED)
            free(list_pop(&pool->departed));
        *departed = (struct departed){.info = *info};
        list_append(&pool->departed, &departed->node);
    }
    pthread_mutex_unlock(&pool->lock);
}

hawser_code hawser_client_connections(hawser_client *client,
                                      void (*visit)(void *user, const hawser_connection_info *info),
                                      void *user, hawser_error *error)
{
    struct pool *pool = pool_of(client);
    if (!pool)
        return error_no_memory(error);
    pthread_mutex_lock(&pool->lock);
    size_t count = 0;
    hawser_connection_info *infos =
        calloc(pool->links.count + pool->departed.count + 1, sizeof *infos);
    if (infos) {
        LIST_EACH (node, &pool->links) {
            const struct link *link = CONTAINER_OF(node, struct link, shared.listed);
            status_describe(link->host, link, &infos[count]);
            count += infos[count].state != HAWSER_CONNECTION_CLOSED;
        }
        LIST_EACH (node, &pool->departed)
            infos[count++] = CONTAINER_OF(node, struct departed, node)->info;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!infos)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        visit(user, &infos[i]);
    free(infos);
    return HAWSER_OK;
}
