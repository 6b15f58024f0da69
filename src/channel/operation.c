#include "channel/operation.h"

#include "base/error.h"
#include "channel/engine.h"

static void advance(struct task *task)
{
    struct operation *operation = CONTAINER_OF(task, struct operation, task);
    operation->type->advance(operation);
}

static void report(struct event *event)
{
    struct operation *operation = CONTAINER_OF(event, struct operation, event);
    hawser_client *client = operation->client;
    pthread_mutex_lock(&client->events.lock);
    bool last = operation->completed = operation->finished;
    if (last)
        list_remove(&event->node);
    pthread_mutex_unlock(&client->events.lock);

    if (operation->type->deliver)
        operation->type->deliver(operation);
    if (!last)
        return;
    operation->type->complete(operation);

    pthread_mutex_lock(&client->events.lock);
    list_remove(&operation->live);
    if (client_closing(client))
        pthread_cond_signal(&client->events.main.filled);
    pthread_mutex_unlock(&client->events.lock);
    operation_release(operation);
}

void operation_init(struct operation *operation, const struct operation_type *type,
                    hawser_client *client)
{
    *operation = (struct operation){
        .client = client_retain(client),
        .type = type,
        .inbox = &client->events.main,
        .event.run = report,
        .references = 1,
    };
}

hawser_code operation_start(struct operation *operation, struct worker *worker, hawser_error *error)
{
    hawser_client *client = operation->client;
    pthread_mutex_lock(&client->events.lock);
    bool closing = client_closing(client);
    if (!closing) {
        operation_retain(operation);
        task_init(&operation->task, worker, advance);
        list_append(&client->events.operations, &operation->live);
    }
    pthread_mutex_unlock(&client->events.lock);
    if (closing)
        return error_closing(error);
    task_wake(&operation->task);
    return HAWSER_OK;
}

static bool is_settled(struct operation *operation, bool (*settled)(struct operation *operation))
{
    if (!settled)
        return false;
    pthread_mutex_unlock(&operation->client->events.lock);
    bool answer = settled(operation);
    pthread_mutex_lock(&operation->client->events.lock);
    return answer;
}

hawser_code operation_run_until(struct operation *operation, struct worker *worker,
                                bool (*settled)(struct operation *operation), hawser_error *error)
{
    if (inside_callback())
        return error_set(error, HAWSER_E_INVALID,
                         "a blocking call was made inside a callback; use its asynchronous form");
    hawser_client *client = operation->client;
    struct inbox inbox = {0};
    condition_init(&inbox.filled);
    operation->inbox = &inbox;
    hawser_code code = operation_start(operation, worker, error);

    pthread_mutex_lock(&client->events.lock);
    list_append(&client->events.inboxes, &inbox.listed);
    while (!code && !operation->completed) {
        if (inbox_run(client, &inbox, 0) && is_settled(operation, settled))
            break;
    }
    list_remove(&inbox.listed);
    operation->inbox = &client->events.main;
    if (list_pop(&inbox.events))
        inbox_add(client, operation->inbox, &operation->event);
    pthread_mutex_unlock(&client->events.lock);
    pthread_cond_destroy(&inbox.filled);
    return code;
}

hawser_code operation_run(struct operation *operation, struct worker *worker, hawser_error *error)
{
    return operation_run_until(operation, worker, NULL, error);
}

static void post(struct operation *operation, bool finished)
{
    hawser_client *client = operation->client;
    pthread_mutex_lock(&client->events.lock);
    operation->finished |= finished;
    if (operation->live.list && !operation->completed)
        inbox_add(client, operation->inbox, &operation->event);
    pthread_mutex_unlock(&client->events.lock);
}

void operation_post(struct operation *operation)
{
    post(operation, false);
}

void operation_finish(struct operation *operation)
{
    task_stop(&operation->task);
    post(operation, true);
}

void operation_cancel(struct operation *operation)
{
    operation->cancelled = true;
    if (operation->task.worker)
        task_wake(&operation->task);
}

bool operation_cancelled(const struct operation *operation)
{
    return operation->cancelled;
}

void operation_retain(struct operation *operation)
{
    refcount_retain(&operation->references);
}

void operation_release(struct operation *operation)
{
    if (!refcount_release(&operation->references))
        return;
    hawser_client *client = operation->client;
    operation->type->destroy(operation);
    client_release(client);
}
