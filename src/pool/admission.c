/* Which waiting ticket goes on which link, and when the host grows another. */
#include "base/error.h"
#include "pool/host.h"

/* sshd looks at every channel on each turn of its loop, so many flows slow each other down. At the
 * first figure another connection is dialled, and at the second new flows wait for it. */
enum { FLOWS_TO_GROW = 64, FLOWS_TO_WAIT = 128 };
enum { SETTLED_MS = 1000 };
/* Past this rate a connection is held back by one core, at either end. */
#define BUSY_BYTES_PER_S (256 * MIB)

static struct ticket *ticket_at(struct node *node)
{
    return node ? CONTAINER_OF(node, struct ticket, waiting) : NULL;
}

static unsigned lanes_for(const struct ticket *ticket)
{
    const struct host *host = ticket->host;
    if (host->kind == HOST_SINGLE)
        return 1;
    if (ticket->spec->max_connections)
        return ticket->spec->max_connections;
    /* A fragile server gets one session a connection, so connections stand in for sessions. */
    bool stand_in = host->fragile && channel_is_session(ticket->spec);
    return stand_in ? client_max_sessions(host->pool->client) : 1;
}

static struct link *link_in_lane(const struct host *host, unsigned lane, uint64_t rescued_id)
{
    LIST_EACH (node, &host->links) {
        struct link *link = link_of(node);
        if (link->lane == lane && link->rescued_id == rescued_id && !link->retiring)
            return link;
    }
    return NULL;
}

static struct link *link_with_id(const struct host *host, uint64_t id)
{
    LIST_EACH (node, &host->links) {
        struct link *link = link_of(node);
        if (link->id == id && link->connection && !link->lost && !link->closing)
            return link;
    }
    return NULL;
}

static bool open_to(const struct link *link, const struct ticket *ticket)
{
    return !link->retiring && link->lane < lanes_for(ticket);
}

/* The one growth rule: an extra connection is silent or not opened. */
static bool may_grow_beside(const struct link *link, uint64_t now)
{
    return link && link->connection && !link->needed_person && link->host->kind != HOST_SINGLE &&
           now >= link->host->no_growth_until_ms;
}

static bool grow(struct host *host, const struct ticket *sponsor, uint64_t now)
{
    struct link *first = link_in_lane(host, 0, 0);
    for (unsigned lane = 1; may_grow_beside(first, now) && lane < lanes_for(sponsor); lane++) {
        if (!link_in_lane(host, lane, 0))
            return link_dial(host, lane, first, sponsor) != NULL;
    }
    return false;
}

static size_t lanes_dialling(const struct host *host, const struct ticket *ticket)
{
    size_t count = 0;
    LIST_EACH (node, &host->links)
        count += link_of(node)->dial && open_to(link_of(node), ticket);
    return count;
}

static void join(struct ticket *ticket, struct link *link)
{
    list_remove(&ticket->waiting);
    if (channel_is_session(ticket->spec))
        lease_wait(&ticket->lease, &link->budget.line);
    else
        ticket_grant(ticket, link);
}

/* The server may have room beyond our ceiling, and asking costs less than a login. */
static void serve_rescue(struct ticket *ticket, struct link *patient, uint64_t now)
{
    struct host *host = ticket->host;
    if (!ticket->refused && link_takes_work(patient)) {
        ticket_grant(ticket, patient);
        return;
    }
    struct link *link = link_in_lane(host, RESCUE_LANE, patient->id);
    if (!link && may_grow_beside(patient, now) &&
        (link = link_dial(host, RESCUE_LANE, patient, ticket)))
        link->rescued_id = patient->id;
    if (!link || link->connection)
        join(ticket, link ? link : patient);
}

static void serve_lane(struct ticket *ticket, struct link *first, uint64_t now)
{
    struct host *host = ticket->host;
    unsigned lane = ticket->spec->lane;
    struct link *link = link_in_lane(host, lane, 0);
    if (lane >= lanes_for(ticket) ||
        (!link && (!may_grow_beside(first, now) || !(link = link_dial(host, lane, first, ticket)))))
        ticket_fail(ticket, HAWSER_E_REFUSED, "no further connection can be opened silently");
    else if (link->connection)
        join(ticket, link);
}

static void serve_strays(struct host *host, uint64_t now)
{
    LIST_EACH (node, &host->strays) {
        struct ticket *ticket = ticket_at(node);
        uint64_t id = ticket->spec->connection_id;
        struct link *link = id ? link_with_id(host, id) : link_in_lane(host, 0, 0);
        if (id && !link)
            ticket_fail(ticket, HAWSER_E_CONNECTION_LOST, "the connection has closed");
        else if (!link || !link->connection)
            continue;
        else if (ticket->spec->rescue)
            serve_rescue(ticket, link, now);
        else if (id)
            join(ticket, link);
        else
            serve_lane(ticket, link, now);
    }
}

static bool admit_one(struct host *host, unsigned ceiling, uint64_t now)
{
    struct lease *first = lease_first(&host->line), *best = NULL;
    struct link *best_link = NULL;
    LIST_EACH (node, &host->links) {
        struct link *link = link_of(node);
        if (!link_takes_work(link))
            continue;
        bool open = first && open_to(link, ticket_of_lease(first));
        struct lease *next = budget_next(&link->budget, open ? first : NULL, ceiling, now);
        if (next && (!best || next->order < best->order ||
                     (next == best && link->budget.held < best_link->budget.held))) {
            best = next;
            best_link = link;
        }
    }
    if (best)
        ticket_grant(ticket_of_lease(best), best_link);
    return best != NULL;
}

/* Where no other connection can take the waiting work, it must not wait for ever behind a
 * terminal. A session that has run a while is unlikely to end within the next round trip. */
static void admit_beside_settled(struct host *host, unsigned ceiling, uint64_t now)
{
    LIST_EACH (node, &host->links) {
        struct link *link = link_of(node);
        const struct ticket *blocked = ticket_of_lease(lease_first(&host->line));
        bool rationed = blocked && blocked->spec->max_connections && !lanes_dialling(host, blocked);
        bool needed =
            link->budget.line.first || rationed || (blocked && !may_grow_beside(link, now));
        if (!link->budget.cap || !needed)
            continue;
        if (now >= link->granted_ms + SETTLED_MS) {
            link->budget.cap = link->budget.held + 1;
            admit_one(host, ceiling, now);
            link->budget.cap = 1;
        }
        if (now < link->granted_ms + SETTLED_MS)
            task_wake_by(&host->task, link->granted_ms + SETTLED_MS);
    }
}

static void admit_sessions(struct host *host, uint64_t now)
{
    unsigned ceiling = client_max_sessions(host->pool->client);
    while (admit_one(host, ceiling, now)) {
    }
    LIST_EACH (node, &host->optional) {
        struct ticket *ticket = CONTAINER_OF(node, struct ticket, special);
        struct link *first = link_in_lane(host, 0, 0);
        if (ticket->lease.waiting.list &&
            (ticket->lease.waiting.list != &host->line || (first && first->connection)))
            ticket_fail(ticket, HAWSER_E_REFUSED, "no session slot is free");
    }
    struct ticket *blocked = ticket_of_lease(lease_first(&host->line));
    size_t slots_each = host->fragile ? 1 : ceiling;
    while (blocked && host->line.count > lanes_dialling(host, blocked) * slots_each &&
           grow(host, blocked, now)) {
    }
    admit_beside_settled(host, ceiling, now);
}

static struct link *least_loaded(const struct host *host, const struct ticket *ticket)
{
    bool carries_data = ticket->spec->kind < CHANNEL_LISTENER;
    struct link *best = NULL;
    LIST_EACH (node, &host->links) {
        struct link *link = link_of(node);
        if (link_takes_work(link) && open_to(link, ticket) && (carries_data || link->lane == 0) &&
            (!best || link->flows < best->flows))
            best = link;
    }
    return best;
}

static void place_flows(struct host *host, uint64_t now)
{
    LIST_EACH (node, &host->flows) {
        struct ticket *ticket = ticket_at(node);
        struct link *link = least_loaded(host, ticket);
        if (!link)
            break;
        bool busy = link->news.bytes_in_per_s + link->news.bytes_out_per_s >= BUSY_BYTES_PER_S;
        if (link->flows >= FLOWS_TO_GROW || (link->flows && busy)) {
            bool growing = lanes_dialling(host, ticket) || grow(host, ticket, now);
            if (growing && link->flows >= FLOWS_TO_WAIT)
                break;
        }
        ticket_grant(ticket, link);
    }
}

/* Asks for as many slots back as there are sessions waiting for one. */
static void ask_for_slots(struct host *host)
{
    struct ticket *blocked = ticket_of_lease(lease_first(&host->line));
    size_t asked = 0;
    LIST_EACH (node, &host->yielders) {
        struct ticket *ticket = CONTAINER_OF(node, struct ticket, special);
        size_t waiting = ticket->link->budget.line.count +
                         (blocked && open_to(ticket->link, blocked) ? host->line.count : 0);
        bool wanted = asked < waiting;
        asked += wanted;
        channel_report_slot_wanted(ticket->placement.channel, wanted);
    }
}

static void dial_first(struct host *host)
{
    struct ticket *sponsor = ticket_of_lease(lease_first(&host->line));
    if (!sponsor)
        sponsor = ticket_at(host->flows.first ? host->flows.first : host->strays.first);
    if (!sponsor || (sponsor->spec->connection_id && sponsor->spec->rescue) ||
        link_in_lane(host, 0, 0) || link_dial(host, 0, NULL, sponsor))
        return;
    hawser_error error;
    error_no_memory(&error);
    host_fail_waiters(host, &error, NULL, NULL);
}

void admission_run(struct host *host, uint64_t now)
{
    serve_strays(host, now);
    admit_sessions(host, now);
    place_flows(host, now);
    ask_for_slots(host);
    dial_first(host);
    LIST_EACH (node, &host->links) {
        const struct budget *budget = &link_of(node)->budget;
        if (now < budget->limit_until_ms && (host->line.first || budget->line.first))
            task_wake_by(&host->task, budget->limit_until_ms);
    }
}
