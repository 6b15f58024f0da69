/* One of a host's connections, from its dial to its end. */
#include "base/error.h"
#include "pool/host.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { NO_GROWTH_MS = 60000, EXTRA_EXPIRY_MS = 10000, RESCUE_EXPIRY_MS = 2000 };

struct link *link_dial(struct host *host, unsigned lane, const struct link *beside,
                       const struct ticket *sponsor)
{
    static _Atomic uint64_t last_id;
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    link->host = host;
    link->id = ++last_id;
    link->lane = lane;
    link->dial = dial_start(link, beside, sponsor);
    if (!link->dial) {
        free(link);
        return NULL;
    }
    list_append(&host->links, &link->of_host);
    pthread_mutex_lock(&host->pool->lock);
    list_append(&host->pool->links, &link->shared.listed);
    pthread_mutex_unlock(&host->pool->lock);
    return link;
}

static void link_free(struct link *link)
{
    struct pool *pool = link->host->pool;
    assert(!link->tickets && !link->budget.line.first);
    list_remove(&link->of_host);
    pthread_mutex_lock(&pool->lock);
    list_remove(&link->shared.listed);
    if (!pool->links.first && pool->empty_watcher)
        task_wake(pool->empty_watcher);
    pthread_mutex_unlock(&pool->lock);
    if (link->dial)
        dial_cancel(link->dial);
    if (link->connection)
        connection_release(link->connection);
    if (link->worker)
        client_unassign(pool->client, link->worker);
    buffer_free(&link->host_keys);
    free(link);
}

/* A host key is judged by each route's own trust, and a login by each caller's own keys and
 * person, so those failures say nothing of the others who were waiting. */
static bool shares_failure(const struct ticket *ticket, const void *context)
{
    const struct login *login = context;
    switch (login->error.code) {
    case HAWSER_E_HOST_KEY_UNKNOWN:
    case HAWSER_E_HOST_KEY_CHANGED:
    case HAWSER_E_HOST_KEY_REVOKED:
        return ticket->route == login->route;
    case HAWSER_E_AUTH:
    case HAWSER_E_CANCELLED:
        return ticket->caller == login->caller;
    default:
        return true;
    }
}

void link_dial_failed(struct link *link, const struct login *login)
{
    struct host *host = link->host;
    link->dial = NULL;
    if (link->lane != 0) {
        client_log(host->pool->client, HAWSER_LOG_INFO, "no extra connection: %s",
                   login->error.message);
        host->no_growth_until_ms = now_ms() + NO_GROWTH_MS;
    } else {
        status_note_departure(link, &login->error);
        host_fail_waiters(host, &login->error, shares_failure, login);
        if (host->kind == HOST_SINGLE)
            host_note_loss(host, link, &login->error);
    }
    link_free(link);
    task_wake(&host->task);
}

/* With the pool's lock held. False if the jump host's link has already gone. */
static bool add_jump_keys(struct link *link, struct channel *jump)
{
    uint64_t id = channel_facts(jump).connection_id;
    LIST_EACH (node, &link->host->pool->links) {
        const struct link *hop = CONTAINER_OF(node, struct link, shared.listed);
        if (hop->id == id) {
            buffer_add(&link->host_keys, hop->host_keys.data, hop->host_keys.size);
            return true;
        }
    }
    return false;
}

/* A name may lead to several machines, and one job must not be spread over two of them. */
static void retire_strangers(const struct link *first)
{
    LIST_EACH (node, &first->host->links) {
        struct link *link = link_of(node);
        if (link->lane != RESCUE_LANE &&
            memcmp(&link->address, &first->address, sizeof link->address) != 0)
            link->retiring = true;
    }
}

void link_dialled(struct link *link, struct login *login, struct channel *jump)
{
    struct host *host = link->host;
    struct pool *pool = host->pool;
    if (link->lane != 0 && client_assign(pool->client, &link->worker, NULL))
        link->worker = NULL;
    struct connection *connection = connection_start(
        login, jump, link->id, link->worker ? link->worker : host->task.worker, &host->task);

    pthread_mutex_lock(&pool->lock);
    link->connection = connection;
    buffer_add(&link->host_keys, login->host_key, strlen(login->host_key) + 1);
    bool jump_is_up = !jump || add_jump_keys(link, jump);
    pthread_mutex_unlock(&pool->lock);
    free(login->host_key);
    if (!connection || link->host_keys.failed || !jump_is_up) {
        if (jump_is_up)
            error_no_memory(&login->error);
        else
            error_at(&login->error, HAWSER_E_CONNECTION_LOST, HAWSER_SCOPE_CONNECTION,
                     host->route->name, "the connection to its jump host was lost");
        link_dial_failed(link, login);
        return;
    }
    link->dial = NULL;
    link->address = login->address;
    link->needed_person = login->needed_person;
    host->fragile = connection_news(connection, NULL).fragile;
    link->budget.cap = host->fragile ? 1 : 0;
    vouch_note(link, login->route);
    if (link->lane == 0)
        retire_strangers(link);
    status_forget_departure(host);
    task_wake(&host->task);
}

static void fail_line(struct link *link, const hawser_error *error)
{
    for (struct lease *lease; (lease = lease_first(&link->budget.line));)
        ticket_end(ticket_of_lease(lease), error);
}

static void on_lost(struct link *link, const hawser_error *error)
{
    bool news = !link->closing;
    bool noted = link->retiring;
    link->lost = link->retiring = true;
    fail_line(link, error);
    if (!news)
        return;
    client_log(link->host->pool->client, HAWSER_LOG_INFO, "%s", error->message);
    status_note_departure(link, error);
    if (!noted)
        host_note_loss(link->host, link, error);
}

static bool full_of_stuck_slots(const struct link *link)
{
    unsigned ceiling = client_max_sessions(link->host->pool->client);
    unsigned held = link->budget.held;
    return link->host->line.first && held && held == link->news.stuck_sessions &&
           held >= budget_ceiling(&link->budget, ceiling, now_ms());
}

void link_collect(struct link *link)
{
    struct host *host = link->host;
    if (!link->connection)
        return;
    for (struct placement *placement; (placement = connection_collect(link->connection));)
        ticket_returned(CONTAINER_OF(placement, struct ticket, placement));
    hawser_error error;
    link->news = connection_news(link->connection, &error);
    if (link->news.lost && !link->lost)
        on_lost(link, &error);

    if (!link->retiring && host->kind != HOST_SINGLE) {
        /* A person is not troubled for a connection that may yet recover. */
        bool unfit = link->news.unfit && !link->needed_person;
        link->retiring = unfit || full_of_stuck_slots(link);
        if (unfit) {
            error_at(&error, HAWSER_E_CONNECTION_LOST, HAWSER_SCOPE_CONNECTION, host->route->name,
                     "the server has stopped answering");
            client_log(host->pool->client, HAWSER_LOG_INFO, "%s", error.message);
            host_note_loss(host, link, &error);
        }
    }
    if (link->lost && !link->tickets)
        link_free(link);
}

void link_close(struct link *link, const hawser_error *error)
{
    if (link->closing || link->lost)
        return;
    link->closing = link->retiring = true;
    client_log(link->host->pool->client, HAWSER_LOG_INFO, "%s", error->message);
    fail_line(link, error);
    status_note_departure(link, NULL);
    if (link->tickets)
        connection_abort(link->connection, error);
    else
        link_free(link);
}

/* A connection takes two descriptors. Half of them are left for work, or a run over many hosts
 * would fail for the sake of those that it has done with. */
static bool is_crowded(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t links = pool->links.count;
    pthread_mutex_unlock(&pool->lock);
    struct rlimit descriptors;
    return links > 1 && getrlimit(RLIMIT_NOFILE, &descriptors) == 0 &&
           links > descriptors.rlim_cur / 4;
}

/* UINT64_MAX for never. */
static uint64_t expiry_ms(const struct link *link, bool unwanted)
{
    const struct host *host = link->host;
    uint64_t usual_ms = client_options(host->pool->client)->idle_expiry_ms;
    if (link->retiring || unwanted)
        return 0;
    /* sshd penalises a source whose connections never log in, so an extra one may finish. */
    if (link->dial)
        return link->lane == 0 ? 0 : UINT64_MAX;
    if (link->lane == RESCUE_LANE)
        return MIN(usual_ms, RESCUE_EXPIRY_MS);
    if (host->kind == HOST_POOLED)
        return !link->needed_person && is_crowded(host->pool) ? 0 : usual_ms;
    return link->lane == 0 ? UINT64_MAX : MIN(usual_ms, EXTRA_EXPIRY_MS);
}

void link_expire(struct link *link, uint64_t now, bool unwanted)
{
    struct host *host = link->host;
    bool in_use = link->tickets > link->idle_tickets + link->news.stuck ||
                  link->budget.line.first || (host_waiters(host) && !link->retiring) ||
                  (host->strays.first && link->connection);
    uint64_t after_ms = in_use ? UINT64_MAX : expiry_ms(link, unwanted);
    link->expires_ms = 0;
    if (after_ms == UINT64_MAX) {
        link->idle_since_ms = 0;
        return;
    }
    if (!link->idle_since_ms)
        link->idle_since_ms = now;
    link->expires_ms = link->idle_since_ms + after_ms;
    if (now < link->expires_ms) {
        task_wake_by(&host->task, link->expires_ms);
        return;
    }
    hawser_error error;
    error_at(&error, HAWSER_E_CONNECTION_LOST, HAWSER_SCOPE_CONNECTION, host->route->name,
             "the connection was closed, since nothing was using it");
    if (host->kind == HOST_SINGLE)
        host_note_loss(host, link, &error);
    link_close(link, &error);
}
