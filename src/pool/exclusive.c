/* A budget of one, in front of one connection. */
#include <hawser/exclusive.h>

#include "base/error.h"
#include "channel/operation.h"
#include "connection/budget.h"
#include "pool/pool.h"

#include <pthread.h>
#include <stdlib.h>

struct hawser_exclusive {
    refcount references;
    hawser_client *client; /* kept by the connection */
    hawser_connection *connection;
    struct worker *worker;

    pthread_mutex_t lock;
    struct budget budget;
    uint64_t last_order;
    bool closed;
};

struct hawser_turn {
    struct operation operation;
    hawser_exclusive *exclusive;
    struct lease lease;
    bool granted;
    hawser_turn_callback *on_turn;
    void *user;
};

static hawser_turn *turn_of(struct lease *lease)
{
    return CONTAINER_OF(lease, hawser_turn, lease);
}

static void release(hawser_exclusive *exclusive)
{
    if (!refcount_release(&exclusive->references))
        return;
    hawser_connection_release(exclusive->connection);
    pthread_mutex_destroy(&exclusive->lock);
    free(exclusive);
}

/* With the lock held. A turn joins the line on its worker, so any that is there can be woken. */
static void leave(hawser_turn *turn)
{
    lease_release(&turn->lease);
    struct lease *next = budget_next(&turn->exclusive->budget, NULL, 1, 0);
    if (next)
        task_wake(&turn_of(next)->operation.task);
}

static void advance(struct operation *operation)
{
    hawser_turn *turn = CONTAINER_OF(operation, hawser_turn, operation);
    hawser_exclusive *exclusive = turn->exclusive;
    pthread_mutex_lock(&exclusive->lock);
    if (!turn->lease.order) {
        turn->lease.order = ++exclusive->last_order;
        lease_wait(&turn->lease, &exclusive->budget.line);
    }
    bool cancelled = exclusive->closed || operation_cancelled(operation);
    turn->granted = !cancelled && budget_next(&exclusive->budget, NULL, 1, 0) == &turn->lease;
    if (turn->granted)
        budget_grant(&exclusive->budget, &turn->lease);
    else if (cancelled)
        leave(turn);
    pthread_mutex_unlock(&exclusive->lock);
    if (turn->granted || cancelled)
        operation_finish(operation);
}

static hawser_code say_cancelled(hawser_error *error)
{
    return error_set(error, HAWSER_E_CANCELLED, "cancelled while waiting for the connection");
}

static void complete(struct operation *operation)
{
    hawser_turn *turn = CONTAINER_OF(operation, hawser_turn, operation);
    hawser_error error;
    if (!turn->on_turn)
        return;
    if (turn->granted) {
        turn->on_turn(turn->user, turn, turn->exclusive->connection, NULL);
    } else {
        say_cancelled(&error);
        turn->on_turn(turn->user, turn, NULL, &error);
    }
}

static void destroy(struct operation *operation)
{
    hawser_turn *turn = CONTAINER_OF(operation, hawser_turn, operation);
    release(turn->exclusive);
    free(turn);
}

hawser_code hawser_exclusive_new(hawser_client *client, hawser_connection *connection,
                                 hawser_exclusive **exclusive, hawser_error *error)
{
    hawser_exclusive *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory(error);
    struct source *source = pool_connection_source(connection);
    *made = (hawser_exclusive){
        .references = 1, .client = client, .connection = connection, .worker = source->worker};
    source_release(source);
    pthread_mutex_init(&made->lock, NULL);
    *exclusive = made;
    return HAWSER_OK;
}

void hawser_exclusive_free(hawser_exclusive *exclusive)
{
    if (!exclusive)
        return;
    pthread_mutex_lock(&exclusive->lock);
    exclusive->closed = true;
    LIST_EACH (node, &exclusive->budget.line)
        task_wake(&CONTAINER_OF(node, hawser_turn, lease.waiting)->operation.task);
    pthread_mutex_unlock(&exclusive->lock);
    release(exclusive);
}

static hawser_turn *turn_new(hawser_exclusive *exclusive)
{
    static const struct operation_type type = {advance, NULL, complete, destroy};
    hawser_turn *turn = calloc(1, sizeof *turn);
    if (!turn)
        return NULL;
    operation_init(&turn->operation, &type, exclusive->client);
    refcount_retain(&exclusive->references);
    turn->exclusive = exclusive;
    return turn;
}

hawser_code hawser_turn_request(hawser_exclusive *exclusive, hawser_turn_callback *on_turn,
                                void *user, hawser_turn **turn, hawser_error *error)
{
    if (!on_turn)
        return error_set(error, HAWSER_E_INVALID, "a turn needs a callback");
    hawser_turn *made = turn_new(exclusive);
    if (!made)
        return error_no_memory(error);
    made->on_turn = on_turn;
    made->user = user;
    if (turn)
        *turn = made;
    hawser_code code = operation_start(&made->operation, exclusive->worker, error);
    if (code) {
        operation_release(&made->operation);
        if (turn)
            *turn = NULL;
    }
    return code;
}

hawser_code hawser_turn_take(hawser_exclusive *exclusive, hawser_turn **turn,
                             hawser_connection **connection, hawser_error *error)
{
    hawser_turn *made = turn_new(exclusive);
    if (!made)
        return error_no_memory(error);
    hawser_code code = operation_run(&made->operation, exclusive->worker, error);
    if (!code && !made->granted)
        code = say_cancelled(error);
    if (code) {
        operation_release(&made->operation);
        return code;
    }
    *turn = made;
    *connection = made->exclusive->connection;
    return HAWSER_OK;
}

void hawser_turn_cancel(hawser_turn *turn)
{
    operation_cancel(&turn->operation);
}

void hawser_turn_end(hawser_turn *turn)
{
    if (!turn)
        return;
    pthread_mutex_lock(&turn->exclusive->lock);
    leave(turn);
    pthread_mutex_unlock(&turn->exclusive->lock);
    operation_release(&turn->operation);
}
