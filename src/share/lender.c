#include "share/lender.h"

#include "base/error.h"
#include "pool/pool.h"

#include <stdlib.h>

static struct lender *lender_of(struct operation *operation)
{
    return CONTAINER_OF(operation, struct lender, operation);
}

static void free_route(struct lent_route *lent)
{
    if (!lent)
        return;
    source_release(lent->source);
    if (lent->caller)
        caller_release(lent->caller);
    route_release(lent->route);
    free(lent);
}

static bool learn_route(struct lender *lender, struct message *message)
{
    struct lent_route *lent = calloc(1, sizeof *lent);
    bool learnt = lent && (lent->route = route_decode(&message->body)) && !message->body.left &&
                  (lent->caller = outbox_caller(lender->outbox, message->id, lent->route));
    pthread_mutex_lock(&lender->lock);
    learnt = learnt && table_put(&lender->conduit.routes, message->id, lent);
    pthread_mutex_unlock(&lender->lock);
    if (!learnt)
        free_route(lent);
    return learnt;
}

static void forget_route(struct lender *lender, uint32_t id)
{
    struct lent_route *lent = table_find(&lender->conduit.routes, id);
    pthread_mutex_lock(&lender->lock);
    table_remove(&lender->conduit.routes, id);
    pthread_mutex_unlock(&lender->lock);
    free_route(lent);
}

static bool note_waiters(struct lender *lender, const struct message *message)
{
    struct lent_route *lent = table_find(&lender->conduit.routes, message->id);
    struct codec codec = codec_reading(message->body);
    uint32_t waiters = 0;
    code_u32(&codec, &waiters);
    if (lent)
        lent->waiters = waiters;
    return lent && codec_whole(&codec);
}

unsigned lender_waiters(struct lender *lender, const char *host)
{
    unsigned waiters = 0;
    pthread_mutex_lock(&lender->lock);
    for (size_t i = 0; i < lender->conduit.routes.size; i++) {
        const struct lent_route *lent = lender->conduit.routes.slots[i].object;
        if (lent && lent->waiters && strcmp(lent->route->name, host) == 0)
            waiters += lent->waiters;
    }
    pthread_mutex_unlock(&lender->lock);
    return waiters;
}

static bool begin_work(struct lender *lender)
{
    int count = *lender->turnstile;
    while (!lender->working && count != TURNSTILE_CLOSED)
        lender->working = atomic_compare_exchange_weak(lender->turnstile, &count, count + 1);
    return lender->working;
}

static bool hear(struct conduit *conduit, struct message *message)
{
    struct lender *lender = CONTAINER_OF(conduit, struct lender, conduit);
    lender->meter.read_ms = 0;
    switch (message->type) {
    case MESSAGE_ROUTE:
        return learn_route(lender, message);
    case MESSAGE_FORGET:
        forget_route(lender, message->id);
        return true;
    case MESSAGE_WAITERS:
        return note_waiters(lender, message);
    case MESSAGE_OPEN:
        return begin_work(lender) && loan_open(lender, message);
    case MESSAGE_PING:
        loans_report_busy(lender);
        wire_send(&conduit->wire, MESSAGE_PONG, 0, NULL);
        return true;
    default: {
        struct loan *loan = table_find(&conduit->channels, message->id);
        return !loan || loan_hear(loan, message);
    }
    }
}

/* Only requests are metered. A borrower that is stopped with Ctrl-Z in the middle of its data does
 * no more harm than one that is stopped between two messages. */
static void meter_request(struct lender *lender)
{
    struct wire *wire = &lender->conduit.wire;
    if (wire->type != MESSAGE_ROUTE && wire->type != MESSAGE_OPEN)
        return;
    if (request_meter_read(&lender->meter, client_options(lender->operation.client), wire, now_ms(),
                           &lender->error))
        wire->broken = true;
    task_wake_by(&lender->operation.task, request_meter_due_ms(&lender->meter));
}

static void hang_up(struct lender *lender)
{
    struct conduit *conduit = &lender->conduit;
    outbox_close(lender->outbox);
    lender->outbox = NULL;
    for (size_t i = 0; i < conduit->routes.size; i++)
        forget_route(lender, conduit->routes.slots[i].id);
    pthread_mutex_lock(&lender->lock);
    conduit_close(conduit);
    pthread_mutex_unlock(&lender->lock);
    loans_abandon(lender, operation_cancelled(&lender->operation));
}

static void converse(struct lender *lender)
{
    struct conduit *conduit = &lender->conduit;
    conduit_read(conduit, false, hear);
    meter_request(lender);
    outbox_send(lender->outbox, conduit);
    if (lender->goodbye && !lender->goodbye_sent) {
        lender->goodbye_sent = true;
        wire_send(&conduit->wire, MESSAGE_GOODBYE, 0, NULL);
    }
    conduit_write(conduit);
}

static void advance(struct operation *operation)
{
    struct lender *lender = lender_of(operation);
    struct conduit *conduit = &lender->conduit;
    if (!lender->opened) {
        lender->opened = true;
        conduit_open(conduit, &operation->task);
        lender->outbox = outbox_new(&operation->task);
        conduit->wire.broken |= !lender->outbox;
    }
    if (conduit->watch && !conduit->wire.broken)
        converse(lender);
    if (conduit->wire.broken || operation_cancelled(operation))
        hang_up(lender);

    lender->channels = (unsigned)lender->loans.count;
    if (lender->loans.first || conduit->wire.out.size)
        return;
    bool last = lender->working && atomic_fetch_sub(lender->turnstile, 1) == 1;
    lender->working = false;
    if (!conduit->watch)
        operation_finish(operation);
    else if (last && (lender->goodbye || pool_is_empty(operation->client)))
        operation_post(operation);
}

static void complete(struct operation *operation)
{
    struct lender *lender = lender_of(operation);
    list_remove(&lender->listed);
    if (lender->error.code)
        *lender->cut_off = lender->error;
}

static void destroy(struct operation *operation)
{
    pthread_mutex_destroy(&lender_of(operation)->lock);
    free(lender_of(operation));
}

hawser_code lender_start(hawser_client *client, struct wire *wire, turnstile *gate,
                         struct list *lenders, hawser_error *cut_off)
{
    static const struct operation_type type = {advance, NULL, complete, destroy};
    struct worker *worker;
    hawser_code code = client_home(client, &worker, NULL);
    struct lender *lender = code ? NULL : calloc(1, sizeof *lender);
    if (!lender)
        return code ? code : HAWSER_E_NO_MEMORY;
    operation_init(&lender->operation, &type, client);
    pthread_mutex_init(&lender->lock, NULL);
    lender->turnstile = gate;
    lender->cut_off = cut_off;
    lender->conduit.wire = *wire;
    code = operation_start(&lender->operation, worker, NULL);
    if (!code) {
        list_append(lenders, &lender->listed);
        explicit_bzero(wire, sizeof *wire);
        wire->fd = -1;
    }
    operation_release(&lender->operation);
    return code;
}
