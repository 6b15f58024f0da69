/* The public connection: a host with a single link, watched through an anchor. */
#include "base/error.h"
#include "channel/operation.h"
#include "pool/host.h"

#include <stdlib.h>

struct hawser_connection {
    struct operation operation;
    hawser_connection_options options;
    struct source *source; /* until the handle is released */
    struct channel *anchor;
    atomic_bool ready, released;
    bool ready_told;
    hawser_error error;
};

static hawser_connection *connection_of(struct operation *operation)
{
    return CONTAINER_OF(operation, hawser_connection, operation);
}

static struct host *host_of(const hawser_connection *connection)
{
    return CONTAINER_OF(connection->source, struct claim, source)->host;
}

static void advance(struct operation *operation)
{
    hawser_connection *connection = connection_of(operation);
    channel_set_owner(connection->anchor, &operation->task);
    struct channel_facts facts = channel_facts(connection->anchor);
    bool released = connection->released, cancelled = operation_cancelled(operation);
    if (facts.started && !atomic_exchange(&connection->ready, true))
        operation_post(operation);
    /* Once released it only listens for the end, which other work may put off. */
    channel_set_idle(connection->anchor, released);
    bool watched = facts.started ? connection->options.on_state != NULL : !released;
    if (facts.state != CHANNEL_CLOSED && !cancelled && watched)
        return;
    if (!released && !cancelled)
        channel_error(connection->anchor, &connection->error);
    channel_close(connection->anchor);
    connection->anchor = NULL;
    operation_finish(operation);
}

static void deliver(struct operation *operation)
{
    hawser_connection *connection = connection_of(operation);
    if (!connection->ready || connection->ready_told || !connection->options.on_state)
        return;
    connection->ready_told = true;
    connection->options.on_state(connection->options.user, HAWSER_CONNECTION_READY, NULL);
}

static void complete(struct operation *operation)
{
    hawser_connection *connection = connection_of(operation);
    if (connection->options.on_state)
        connection->options.on_state(connection->options.user, HAWSER_CONNECTION_CLOSED,
                                     connection->error.code ? &connection->error : NULL);
}

static void destroy(struct operation *operation)
{
    hawser_connection *connection = connection_of(operation);
    channel_close(connection->anchor);
    free(connection);
}

void hawser_connection_options_init(hawser_connection_options *options, size_t size)
{
    sized_init(options, size, &(hawser_connection_options){.size = sizeof *options});
}

/* The anchor is queued here, so that it is ahead of any work and the source may go at any time. */
static hawser_code make(hawser_client *client, hawser_route *route,
                        const hawser_connection_options *options, hawser_connection **made,
                        hawser_error *error)
{
    static const struct operation_type type = {advance, deliver, complete, destroy};
    if (!route || !made)
        return error_set(error, HAWSER_E_INVALID, "a connection needs a route and a handle");
    hawser_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return error_no_memory(error);
    operation_init(&connection->operation, &type, client);
    sized_copy(&connection->options, sizeof connection->options, options);
    struct channel_spec spec = {.kind = CHANNEL_ANCHOR, .wait_ms = connection->options.wait_ms};
    connection->anchor = channel_new_unowned(&spec, client);
    hawser_code code = connection->anchor ? pool_claim(client, HOST_SINGLE, route, NULL,
                                                       &connection->source, error)
                                          : error_no_memory(error);
    if (code) {
        operation_release(&connection->operation);
        return code;
    }
    source_open(connection->source, connection->anchor);
    *made = connection;
    return HAWSER_OK;
}

static hawser_code unmake_if_failed(hawser_connection **connection, hawser_code code)
{
    if (code) {
        hawser_connection_release(*connection);
        *connection = NULL;
    }
    return code;
}

hawser_code hawser_connection_open(hawser_client *client, hawser_route *route,
                                   const hawser_connection_options *options,
                                   hawser_connection **connection, hawser_error *error)
{
    hawser_code code = make(client, route, options, connection, error);
    if (code)
        return code;
    return unmake_if_failed(connection, operation_start(&(*connection)->operation,
                                                        (*connection)->source->worker, error));
}

hawser_code hawser_connect(hawser_client *client, hawser_route *route,
                           hawser_connection **connection, hawser_error *error)
{
    hawser_code code = make(client, route, NULL, connection, error);
    if (code)
        return code;
    hawser_connection *made = *connection;
    code = operation_run(&made->operation, made->source->worker, error);
    if (!code && made->error.code)
        code = error_copy(error, &made->error);
    else if (!code && !made->ready)
        code = error_closing(error);
    return unmake_if_failed(connection, code);
}

void hawser_connection_abort(hawser_connection *connection)
{
    struct host *host = host_of(connection);
    operation_cancel(&connection->operation);
    pthread_mutex_lock(&host->pool->lock);
    host->shared.aborted = true;
    task_wake(&host->task);
    pthread_mutex_unlock(&host->pool->lock);
}

void hawser_connection_release(hawser_connection *connection)
{
    if (!connection)
        return;
    connection->released = true;
    source_release(connection->source);
    if (connection->operation.task.worker)
        task_wake(&connection->operation.task);
    operation_release(&connection->operation);
}

void hawser_connection_get_info(hawser_connection *connection, hawser_connection_info *info,
                                size_t size)
{
    struct host *host = host_of(connection);
    const struct link *found = NULL;
    hawser_connection_info full;
    pthread_mutex_lock(&host->pool->lock);
    LIST_EACH (node, &host->pool->links) {
        const struct link *link = CONTAINER_OF(node, struct link, shared.listed);
        found = link->host == host ? link : found;
    }
    if (host->shared.ended)
        full = host->shared.last;
    else
        status_describe(host, found, &full);
    pthread_mutex_unlock(&host->pool->lock);
    sized_copy(info, size, &full);
}

struct source *pool_connection_source(hawser_connection *connection)
{
    return source_retain(connection->source);
}
