/* One channel's way through a host: waiting, being granted a place, and coming back. */
#include "base/error.h"
#include "pool/host.h"

#include <stdlib.h>

static void set_idle(struct ticket *ticket, bool idle)
{
    if (idle != ticket->idle)
        ticket->link->idle_tickets += idle ? 1 : -1U;
    ticket->idle = idle;
}

/* Idle channels give way before working ones. */
static void update_yielding(struct ticket *ticket, const struct channel_wishes *wishes)
{
    struct list *yielders = &ticket->host->yielders;
    set_idle(ticket, wishes->idle && !wishes->closed);
    if (!channel_is_session(ticket->spec) || wishes->closed)
        return;
    list_remove(&ticket->special);
    if (ticket->idle || ticket->spec->yields)
        list_insert(yielders, ticket->idle ? yielders->first : NULL, &ticket->special);
    else
        channel_report_slot_wanted(ticket->placement.channel, false);
}

static void leave_place(struct ticket *ticket)
{
    vouch_leave(ticket);
    lease_release(&ticket->lease);
    list_remove(&ticket->waiting);
    list_remove(&ticket->special);
    if (!ticket->link)
        return;
    set_idle(ticket, false);
    ticket->link->tickets--;
    ticket->link->flows -= ticket->spec->kind == CHANNEL_TCP || ticket->spec->kind == CHANNEL_UNIX;
    ticket->link = NULL;
}

void ticket_end(struct ticket *ticket, const hawser_error *error)
{
    assert(!ticket->carried);
    struct host *host = ticket->host;
    leave_place(ticket);
    channel_set_keeper(ticket->placement.channel, NULL);
    if (error)
        channel_fail(ticket->placement.channel, error);
    channel_release(ticket->placement.channel);
    caller_release(ticket->caller);
    route_release(ticket->route);
    task_stop(&ticket->task);
    free(ticket);
    pthread_mutex_lock(&host->pool->lock);
    host->shared.tickets--;
    pthread_mutex_unlock(&host->pool->lock);
}

void ticket_fail(struct ticket *ticket, hawser_code code, const char *cause)
{
    hawser_error error;
    error_at(&error, code, HAWSER_SCOPE_CHANNEL, ticket->route->name, "%s", cause);
    ticket_end(ticket, &error);
}

static const char *what_it_waits_for(const struct ticket *ticket)
{
    LIST_EACH (node, &ticket->host->links) {
        const struct link *link = link_of(node);
        if (link_takes_work(link) && !link->retiring)
            return ticket->lease.waiting.list ? "a free session slot; allow more time, "
                                                "sessions or connections"
                                              : "the server to answer";
    }
    return "a connection; check that the host can be reached, or allow more time";
}

/* Ends it if its owner no longer wants it. */
static bool end_if_unwanted(struct ticket *ticket)
{
    struct channel_wishes wishes = channel_wishes(ticket->placement.channel);
    if (!wishes.closed && !wishes.withdrawn)
        return false;
    hawser_error error;
    if (ticket->timed_out)
        error_at(&error, HAWSER_E_TIMEOUT, HAWSER_SCOPE_REQUEST, ticket->route->name,
                 "gave up after %g s of waiting for %s", ticket->spec->wait_ms / 1000.0,
                 what_it_waits_for(ticket));
    else
        error_at(&error, HAWSER_E_CANCELLED, HAWSER_SCOPE_REQUEST, ticket->route->name,
                 "cancelled before it started");
    ticket_end(ticket, &error);
    return true;
}

static void ticket_wait(struct ticket *ticket)
{
    struct host *host = ticket->host;
    const struct channel_spec *spec = ticket->spec;
    leave_place(ticket);
    if (spec->connection_id || spec->lane || spec->rescue)
        list_append(&host->strays, &ticket->waiting);
    else if (channel_is_session(spec))
        lease_wait(&ticket->lease, &host->line);
    else
        list_append(&host->flows, &ticket->waiting);
    if (spec->optional)
        list_append(&host->optional, &ticket->special);
}

void ticket_grant(struct ticket *ticket, struct link *link)
{
    leave_place(ticket);
    if (channel_is_session(ticket->spec)) {
        budget_grant(&link->budget, &ticket->lease);
        link->granted_ms = now_ms();
    }
    ticket->link = link;
    link->tickets++;
    link->flows += ticket->spec->kind == CHANNEL_TCP || ticket->spec->kind == CHANNEL_UNIX;
    vouch_and_carry(ticket);
}

void ticket_carry(struct ticket *ticket)
{
    struct link *link = ticket->link;
    unsigned ceiling = MAX(client_max_sessions(link->host->pool->client), ticket->lease.ceiling);
    struct channel_wishes wishes = channel_wishes(ticket->placement.channel);
    update_yielding(ticket, &wishes);
    ticket->placement.ceiling = budget_ceiling(&link->budget, ceiling, now_ms());
    ticket->carried = true;
    connection_carry(link->connection, &ticket->placement);
}

static bool is_session(const struct ticket *ticket, const void *context)
{
    (void)context;
    return channel_is_session(ticket->spec);
}

static void on_refused(struct ticket *ticket, struct link *link)
{
    struct host *host = ticket->host;
    ticket->refused = true;
    ticket_wait(ticket);
    budget_refused(&link->budget, now_ms());
    if (link->budget.held && ticket->spec->optional)
        ticket_fail(ticket, HAWSER_E_REFUSED, "the server has no session slot free");
    if (link->budget.held)
        return;
    /* Nothing of ours fills a slot, so none will come free. */
    bool used_up = connection_news(link->connection, NULL).sessions != 0;
    if (used_up && host->kind != HOST_SINGLE && !ticket->spec->connection_id) {
        link->retiring = true;
        return;
    }
    hawser_error error;
    error_at(&error, HAWSER_E_REFUSED, HAWSER_SCOPE_CONNECTION, ticket->route->name, "%s",
             used_up ? "the server allows no further session on this connection"
                     : "the server refuses every session; check MaxSessions in its sshd_config, "
                       "and whether this account may only forward");
    if (used_up || link->lane)
        ticket_end(ticket, &error);
    else
        host_fail_waiters(host, &error, is_session, NULL);
}

void ticket_returned(struct ticket *ticket)
{
    struct link *link = ticket->link;
    enum placement_outcome outcome = ticket->placement.outcome;
    ticket->carried = false;
    if (outcome == PLACEMENT_ENDED) {
        link->served = true;
        ticket_end(ticket, NULL);
    } else if (end_if_unwanted(ticket)) {
        return;
    } else if (outcome == PLACEMENT_REFUSED) {
        on_refused(ticket, link);
    } else if (outcome == PLACEMENT_WAITED || !ticket->retried) {
        ticket->retried |= outcome == PLACEMENT_FAILED;
        ticket_wait(ticket);
    } else {
        hawser_error error;
        if (connection_news(link->connection, &error).lost)
            ticket_end(ticket, &error);
        else
            ticket_fail(ticket, HAWSER_E_REFUSED, "the server closes sessions before they start");
    }
}

static void run(struct task *task)
{
    struct ticket *ticket = CONTAINER_OF(task, struct ticket, task);
    struct channel *channel = ticket->placement.channel;
    task_wake(&ticket->host->task);
    if (!ticket->arrived) {
        ticket->arrived = true;
        ticket->lease.order = ticket->spec->rescue ? 0 : ++ticket->host->last_order;
        channel_set_keeper(channel, task);
        ticket_wait(ticket);
    }
    if (ticket->deadline_ms && now_ms() >= ticket->deadline_ms) {
        ticket->deadline_ms = 0;
        ticket->timed_out = !channel_facts(channel).started;
        if (ticket->timed_out)
            channel_withdraw(channel);
    }
    task_wake_by(task, ticket->deadline_ms);
    if (ticket->carried) {
        struct channel_wishes wishes = channel_wishes(channel);
        update_yielding(ticket, &wishes);
    } else {
        end_if_unwanted(ticket);
    }
}

void ticket_submit(struct source *source, struct channel *channel)
{
    struct claim *claim = CONTAINER_OF(source, struct claim, source);
    struct host *host = claim->host;
    const struct channel_spec *spec = channel_spec(channel);
    struct ticket *ticket = calloc(1, sizeof *ticket);
    pthread_mutex_lock(&host->pool->lock);
    bool stopped = host->shared.stopped;
    host->shared.tickets += ticket && !stopped;
    pthread_mutex_unlock(&host->pool->lock);
    if (!ticket || stopped) {
        channel_fail_unplaced(channel, stopped);
        free(ticket);
        return;
    }
    ticket->host = host;
    ticket->route = route_retain(source->route);
    ticket->caller = caller_retain(claim->caller);
    ticket->spec = spec;
    ticket->placement.channel = channel_retain(channel);
    ticket->lease.ceiling = spec->max_sessions;
    ticket->deadline_ms = spec->wait_ms ? spec->wait_from_ms + spec->wait_ms + 1 : 0;
    task_init(&ticket->task, host->task.worker, run);
    task_wake(&ticket->task);
}
