/* A connection's life, and all that passes between it and its keeper. */
#include "base/error.h"
#include "base/linux.h"
#include "channel/watch.h"
#include "connection/wire.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

/* What the kernel has not yet sent cannot be overtaken by a keystroke. */
#define UNSENT_LIMIT_BYTES (128 * KIB)

enum { RATE_SAMPLE_MS = 1000 };

void connection_lose(struct connection *connection, const hawser_error *error)
{
    if (connection->lost)
        return;
    connection->lost = true;
    connection->error = *error;
}

void connection_lose_because(struct connection *connection, hawser_code code, const char *format,
                             ...)
{
    hawser_error error;
    va_list arguments;
    va_start(arguments, format);
    error_at_va(&error, code, HAWSER_SCOPE_CONNECTION, connection->route->name, format, arguments);
    va_end(arguments);
    connection_lose(connection, &error);
}

bool connection_alive(struct connection *connection)
{
    ssh_session session = connection->session;
    window_check_overrun(connection);
    if (!connection->lost &&
        (!ssh_is_connected(session) || ssh_get_status(session) & (SSH_CLOSED | SSH_CLOSED_ERROR))) {
        const char *cause = ssh_get_error(session);
        hawser_error on_jump;
        if (connection->jump && channel_error(connection->jump, &on_jump))
            cause = on_jump.message;
        else if (!*cause || strcmp(cause, "Socket error: disconnected") == 0)
            cause = "the server closed it";
        connection_lose_because(connection, HAWSER_E_CONNECTION_LOST,
                                "the connection was lost (%s)", cause);
    }
    return !connection->lost;
}

void connection_return(struct connection *connection, struct placement *placement,
                       enum placement_outcome outcome)
{
    channel_set_carrier(placement->channel, NULL);
    placement->outcome = outcome;
    list_remove(&placement->node);
    list_append(&connection->returning, &placement->node);
}

static void place(struct connection *connection, struct placement *placement)
{
    const struct channel_spec *spec = channel_spec(placement->channel);
    if (connection->lost) {
        connection_return(connection, placement, PLACEMENT_WAITED);
        return;
    }
    if (channel_is_session(spec)) {
        sessions_add(connection, placement);
        return;
    }
    struct strand *strand =
        strand_new(connection, spec->kind == CHANNEL_ANCHOR     ? STRAND_ANCHOR
                               : spec->kind == CHANNEL_LISTENER ? STRAND_LISTENER
                                                                : STRAND_FORWARD_OPENING);
    if (!strand) {
        channel_fail_unplaced(placement->channel, false);
        connection_return(connection, placement, PLACEMENT_ENDED);
        return;
    }
    strand_attach(strand, placement->channel, placement);
}

/* Never waits for the peer: ssh_free sends nothing, and closes libssh's duplicate exactly once. */
static void tear_down(struct connection *connection)
{
    sessions_give_back(connection, PLACEMENT_FAILED);
    LIST_EACH (node, &connection->strands) {
        struct strand *strand = CONTAINER_OF(node, struct strand, listed);
        strand_lose(strand);
        strand->wire = NULL;
        strand_free(strand);
    }
    ssh_free(connection->session);
    connection->session = NULL;
    watch_close(connection->watch);
    proxy_end(connection->proxy);
    buffer_free(&connection->sessions.last_environment);
    buffer_free(&connection->sessions.refused_names);
}

static void set_up(struct connection *connection)
{
    connection->watch = watch_new(&connection->task, connection->fd);
    if (!connection->watch) {
        hawser_error error;
        error_system(&error, errno, "%s: cannot watch the connection", connection->route->name);
        connection_lose(connection, &error);
        return;
    }
    linux_limit_unsent(connection->fd, UNSENT_LIMIT_BYTES);
    ssh_set_counters(connection->session, &connection->socket_counter, &connection->packet_counter);
    guards_init(connection);
    connection->in.drained = UINT64_MAX; /* the login may have left messages */
    connection->life.heard_ms = now_ms();
    /* Other servers may hang up on a second channel, or after confirming one. */
    connection->sessions.spare_allowed =
        connection->options->spare_channel && ssh_get_openssh_version(connection->session) != 0;
}

static void sample_rates(struct connection *connection, struct connection_news *news, uint64_t now)
{
    uint64_t elapsed_ms = now - connection->shared.sample_ms;
    if (elapsed_ms < RATE_SAMPLE_MS)
        return;
    news->bytes_in_per_s = (news->bytes_in - connection->shared.sample_in) * 1000 / elapsed_ms;
    news->bytes_out_per_s = (news->bytes_out - connection->shared.sample_out) * 1000 / elapsed_ms;
    connection->shared.sample_ms = now;
    connection->shared.sample_in = news->bytes_in;
    connection->shared.sample_out = news->bytes_out;
}

static void publish(struct connection *connection)
{
    pthread_mutex_lock(&connection->shared.lock);
    struct connection_news *news = &connection->shared.news;
    bool unfit = connection->life.doubtful || connection->in.jammed;
    bool urgent = connection->returning.first || news->lost != connection->lost ||
                  news->unfit != unfit || news->stuck != connection->stuck;
    if (connection->lost && !news->lost)
        connection->shared.error = connection->error;
    news->lost = connection->lost;
    news->unfit = unfit;
    news->stuck = connection->stuck;
    news->stuck_sessions = connection->stuck_sessions;
    news->spares = (unsigned)connection->sessions.parked.count;
    news->sessions = connection->sessions.started;
    news->refusals = connection->sessions.refusals;
    news->bytes_in = connection->socket_counter.in_bytes;
    news->bytes_out = connection->socket_counter.out_bytes;
    news->round_trip_us = connection->round_trip_us;
    sample_rates(connection, news, now_ms());
    for (struct node *node; (node = list_pop(&connection->returning));)
        list_append(&connection->shared.returned, node);
    if (urgent && connection->shared.keeper)
        task_wake(connection->shared.keeper);
    pthread_mutex_unlock(&connection->shared.lock);
}

static void destroy(struct connection *connection)
{
    task_stop(&connection->task);
    channel_activity_release(connection->activity);
    if (connection->jump)
        channel_release(connection->jump);
    route_release(connection->route);
    pthread_mutex_destroy(&connection->shared.lock);
    free(connection);
}

static void run(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);
    if (connection->session && !connection->watch)
        set_up(connection);

    struct list arrivals = {0};
    pthread_mutex_lock(&connection->shared.lock);
    bool released = !connection->shared.keeper;
    if (connection->shared.aborted || released)
        connection_lose(connection, &connection->shared.error);
    for (struct node *node; (node = list_pop(&connection->shared.arrivals));)
        list_append(&arrivals, node);
    pthread_mutex_unlock(&connection->shared.lock);

    for (struct node *node; (node = list_pop(&arrivals));)
        place(connection, CONTAINER_OF(node, struct placement, node));
    if (!connection->lost)
        pass_run(connection);
    if (connection->lost && connection->session)
        tear_down(connection);
    if (released)
        destroy(connection);
    else
        publish(connection);
}

void connection_discard(struct login *login)
{
    ssh_free(login->session);
    close(login->fd);
    proxy_end(login->proxy);
}

struct connection *connection_start(struct login *login, struct channel *jump, uint64_t id,
                                    struct worker *worker, struct task *keeper)
{
    struct connection *connection = calloc(1, sizeof *connection);
    struct channel_activity *activity = calloc(1, sizeof *activity);
    if (!connection || !activity) {
        free(connection);
        free(activity);
        connection_discard(login);
        return NULL;
    }
    activity->references = 1;
    connection->client = login->client;
    connection->options = client_options(login->client);
    connection->route = route_retain(login->route);
    connection->id = id;
    connection->activity = activity;
    connection->session = login->session;
    connection->fd = login->fd;
    connection->proxy = login->proxy;
    connection->jump = jump ? channel_retain(jump) : NULL;
    connection->round_trip_us = login->round_trip_us;
    pthread_mutex_init(&connection->shared.lock, NULL);
    connection->shared.keeper = keeper;
    connection->shared.news.round_trip_us = login->round_trip_us;
    connection->shared.news.fragile = server_is_fragile(login->session);
    connection->shared.sample_ms = now_ms();
    task_init(&connection->task, worker, run);
    task_wake(&connection->task);
    return connection;
}

static void unlock_and_wake(struct connection *connection)
{
    task_wake(&connection->task);
    pthread_mutex_unlock(&connection->shared.lock);
}

void connection_carry(struct connection *connection, struct placement *placement)
{
    pthread_mutex_lock(&connection->shared.lock);
    list_append(&connection->shared.arrivals, &placement->node);
    unlock_and_wake(connection);
}

struct placement *connection_collect(struct connection *connection)
{
    pthread_mutex_lock(&connection->shared.lock);
    struct node *node = list_pop(&connection->shared.returned);
    pthread_mutex_unlock(&connection->shared.lock);
    return node ? CONTAINER_OF(node, struct placement, node) : NULL;
}

struct connection_news connection_news(struct connection *connection, hawser_error *error)
{
    pthread_mutex_lock(&connection->shared.lock);
    sample_rates(connection, &connection->shared.news, now_ms());
    struct connection_news news = connection->shared.news;
    if (news.lost)
        error_copy(error, &connection->shared.error);
    pthread_mutex_unlock(&connection->shared.lock);
    return news;
}

void connection_abort(struct connection *connection, const hawser_error *error)
{
    pthread_mutex_lock(&connection->shared.lock);
    if (!connection->shared.aborted && !connection->shared.news.lost)
        connection->shared.error = *error;
    connection->shared.aborted = true;
    unlock_and_wake(connection);
}

void connection_release(struct connection *connection)
{
    pthread_mutex_lock(&connection->shared.lock);
    connection->shared.keeper = NULL;
    unlock_and_wake(connection);
}
