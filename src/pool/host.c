/* A host's turn, and what befalls all of its waiting work at once. */
#include "pool/host.h"

#include "base/error.h"

size_t host_waiters(const struct host *host)
{
    return host->line.count + host->flows.count + host->strays.count;
}

void host_fail_waiters(struct host *host, const hawser_error *error,
                       bool (*matches)(const struct ticket *ticket, const void *context),
                       const void *context)
{
    struct list *lists[] = {&host->line, &host->flows, &host->strays};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_EACH (node, lists[i]) {
            struct ticket *ticket = lists[i] == &host->line
                                        ? CONTAINER_OF(node, struct ticket, lease.waiting)
                                        : CONTAINER_OF(node, struct ticket, waiting);
            if (!matches || matches(ticket, context))
                ticket_end(ticket, error);
        }
    }
}

void host_note_loss(struct host *host, const struct link *link, const hawser_error *error)
{
    if (host->kind == HOST_SINGLE && !host->ended) {
        host->ended = true;
        host->error = *error;
    }
    if (link->lane != 0)
        return;
    bool barren = !link->served && !link->news.sessions && host_waiters(host);
    host->barren_links = barren ? host->barren_links + 1 : 0;
    if (host->barren_links >= 2) {
        host->barren_links = 0;
        host_fail_waiters(host, error, NULL, NULL);
    }
}

static void end(struct host *host, const char *why)
{
    if (!host->ended)
        error_at(&host->error, HAWSER_E_CONNECTION_LOST, HAWSER_SCOPE_CONNECTION, host->route->name,
                 "%s", why);
    host->ended = true;
    LIST_EACH (node, &host->links)
        link_close(link_of(node), &host->error);
}

void host_run(struct task *task)
{
    struct host *host = CONTAINER_OF(task, struct host, task);
    struct pool *pool = host->pool;
    pthread_mutex_lock(&pool->lock);
    bool aborted = host->shared.aborted;
    bool unwanted = host->shared.draining || (host->kind != HOST_POOLED && !host->shared.claims);
    pthread_mutex_unlock(&pool->lock);

    LIST_EACH (node, &host->links)
        link_collect(link_of(node));
    if (client_closing(pool->client))
        end(host, "the connection was closed along with its client");
    else if (aborted)
        end(host, "the connection was closed on request");

    uint64_t now = now_ms();
    if (host->ended)
        host_fail_waiters(host, &host->error, NULL, NULL);
    else
        admission_run(host, now);
    LIST_EACH (node, &host->links)
        link_expire(link_of(node), now, unwanted);
    status_publish(host, now);
    if (!host->links.first)
        pool_drop_host(host);
}
