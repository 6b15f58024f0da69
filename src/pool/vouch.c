/* Before a route uses a connection that another one logged in with, its own trust must accept the
 * host keys of that login. So a stricter caller never rides a looser one's connection. */
#include "base/error.h"
#include "pool/errand.h"
#include "pool/host.h"

#include <stdlib.h>

struct check {
    struct task task;
    struct link *link; /* valid while it has tickets */
    struct node of_link;
    struct list tickets;
    hawser_route *route;
    struct caller *caller;
    struct errand errand;
    hawser_code result;
    hawser_error error;
    char host_keys[];
};

void vouch_note(struct link *link, const hawser_route *route)
{
    link->vouched[link->vouched_count++ % VOUCHED_ROUTES] = route->serial;
}

static bool is_vouched(const struct link *link, const hawser_route *route)
{
    for (size_t i = 0; i < MIN(link->vouched_count, VOUCHED_ROUTES); i++) {
        if (link->vouched[i] == route->serial)
            return true;
    }
    return false;
}

static void check_keys(struct offload *job)
{
    struct check *check = CONTAINER_OF(job, struct check, errand.job);
    const char *key = check->host_keys;
    for (hawser_route *hop = check->route; hop && !check->result; hop = hop->jump) {
        check->result =
            caller_check_host_key(check->caller, hop, key, check->errand.cancel_fd, &check->error);
        key += strlen(key) + 1;
    }
}

static void run(struct task *task)
{
    struct check *check = CONTAINER_OF(task, struct check, task);
    if (!errand_over(&check->errand))
        return;
    list_remove(&check->of_link);
    if (check->tickets.first) {
        task_wake(&check->link->host->task);
        if (!check->result)
            vouch_note(check->link, check->route);
    }
    for (struct node *node; (node = list_pop(&check->tickets));) {
        struct ticket *ticket = CONTAINER_OF(node, struct ticket, waiting);
        ticket->check = NULL;
        if (check->result)
            ticket_end(ticket, &check->error);
        else
            ticket_carry(ticket);
    }
    caller_release(check->caller);
    route_release(check->route);
    task_stop(task);
    free(check);
}

static struct check *check_for(const struct ticket *ticket)
{
    struct link *link = ticket->link;
    LIST_EACH (node, &link->checks) {
        struct check *check = CONTAINER_OF(node, struct check, of_link);
        if (check->route == ticket->route)
            return check;
    }
    struct check *check = calloc(1, sizeof *check + link->host_keys.size);
    if (!check)
        return NULL;
    check->link = link;
    check->route = route_retain(ticket->route);
    check->caller = caller_retain(ticket->caller);
    memcpy(check->host_keys, link->host_keys.data, link->host_keys.size);
    list_append(&link->checks, &check->of_link);
    task_init(&check->task, link->host->task.worker, run);
    hawser_code code = errand_start(&check->errand, check_keys, &check->task, &check->error);
    if (code) {
        check->result = code;
        task_wake(&check->task);
    }
    return check;
}

void vouch_and_carry(struct ticket *ticket)
{
    if (is_vouched(ticket->link, ticket->route)) {
        ticket_carry(ticket);
        return;
    }
    ticket->check = check_for(ticket);
    if (ticket->check)
        list_append(&ticket->check->tickets, &ticket->waiting);
    else
        ticket_fail(ticket, HAWSER_E_NO_MEMORY, "out of memory");
}

void vouch_leave(struct ticket *ticket)
{
    struct check *check = ticket->check;
    if (!check)
        return;
    ticket->check = NULL;
    list_remove(&ticket->waiting);
    if (!check->tickets.first) {
        list_remove(&check->of_link);
        errand_cancel(&check->errand);
    }
}
