/* `hawser status`: what the background pool holds, and why work waits. */
#include "command.h"
#include "json.h"
#include "output.h"

#include <stdlib.h>
#include <string.h>

struct view {
    bool json;
    const char *host; /* the only one to show, or NULL */
    hawser_pool_info pool;
    hawser_connection_info *connections;
    size_t count;
};

static const char *state_name(const hawser_connection_info *connection)
{
    if (connection->state == HAWSER_CONNECTION_CLOSED)
        return "closed";
    if (connection->state == HAWSER_CONNECTION_CONNECTING)
        return "connecting";
    return connection->closing ? "closing" : "ready";
}

/* NULL if nothing waits. */
static const char *why_work_waits(const hawser_connection_info *connection)
{
    if (!connection->waiters)
        return NULL;
    if (connection->state == HAWSER_CONNECTION_CONNECTING)
        return "the login has not ended; is a prompt waiting on some terminal?";
    if (connection->leases < connection->ceiling)
        return "its caller's own --max-sessions is reached";
    if (connection->stuck)
        return "slots are held by commands that were given up but still run on the server";
    if (connection->refusals)
        return "the server refuses more sessions; raise its MaxSessions, or use --connections";
    return "every session slot is in use; raise --max-sessions or --connections";
}

static void print_pool(const struct view *view)
{
    const hawser_pool_info *pool = &view->pool;
    if (view->json) {
        json_t *object = jsonl_new("pool");
        jsonl_bool(object, "running", pool->running);
        jsonl_bool(object, "stopping", pool->stopping);
        if (pool->running)
            jsonl_integer(object, "pid", pool->pid);
        else
            jsonl_null(object, "pid");
        jsonl_text(object, "socket", pool->socket);
        jsonl_integer(object, "uptime_ms", (int64_t)pool->uptime_ms);
        jsonl_integer(object, "callers", pool->callers);
        jsonl_integer(object, "channels", pool->channels);
        jsonl_integer(object, "connections", pool->connections);
        jsonl_error(object, &pool->error);
        jsonl_print(object);
    } else if (!pool->running) {
        output_printf(1, "No pool is running.\n");
    } else {
        output_printf(1, "Pool %d%s: up %s, connections %u, callers %u, channels %u\n", pool->pid,
                      pool->stopping ? " (stopping)" : "", format_duration(pool->uptime_ms).text,
                      pool->connections, pool->callers, pool->channels);
        if (pool->error.code)
            output_printf(1, "%s\n", pool->error.message);
    }
}

static void print_json(const hawser_connection_info *connection)
{
    json_t *object = jsonl_new("connection");
    jsonl_integer(object, "id", (int64_t)connection->id);
    jsonl_text(object, "host", connection->host);
    jsonl_text(object, "route", connection->route);
    jsonl_text(object, "state", state_name(connection));
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"leases", connection->leases},
        {"ceiling", connection->ceiling},
        {"stuck", connection->stuck},
        {"spares", connection->spares},
        {"waiters", connection->waiters},
        {"flows", connection->flows},
        {"sessions", connection->sessions},
        {"refusals", connection->refusals},
        {"bytes_in", connection->bytes_in},
        {"bytes_out", connection->bytes_out},
        {"bytes_in_per_s", connection->bytes_in_per_s},
        {"bytes_out_per_s", connection->bytes_out_per_s},
    };
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        jsonl_integer(object, counts[i].key, (int64_t)counts[i].value);
    jsonl_ms(object, "round_trip_ms", connection->round_trip_us);
    if (connection->expires_in_ms < 0)
        jsonl_null(object, "expires_in_ms");
    else
        jsonl_integer(object, "expires_in_ms", connection->expires_in_ms);
    jsonl_text(object, "waiting_because", why_work_waits(connection));
    jsonl_error(object, &connection->error);
    jsonl_print(object);
}

static void print_use(const hawser_connection_info *connection)
{
    output_printf(1, "  leases %u of %u", connection->leases, connection->ceiling);
    if (connection->stuck)
        output_printf(1, " (%u stuck)", connection->stuck);
    output_printf(1, ", waiters %u, flows %u, sessions so far %ju\n", connection->waiters,
                  connection->flows, (uintmax_t)connection->sessions);
    output_printf(1, "  in %s/s (%s), out %s/s (%s), round trip %.1f ms\n",
                  format_bytes(connection->bytes_in_per_s).text,
                  format_bytes(connection->bytes_in).text,
                  format_bytes(connection->bytes_out_per_s).text,
                  format_bytes(connection->bytes_out).text, connection->round_trip_us / 1000.0);
}

static void print_text(const hawser_connection_info *connection)
{
    output_printf(1, "\n%s%s%s  %s  %s", output_colour(1, COLOUR_BOLD), connection->host,
                  output_colour(1, COLOUR_NONE), connection->route, state_name(connection));
    if (connection->expires_in_ms >= 0)
        output_printf(1, ", expires in %s",
                      format_duration((uint64_t)connection->expires_in_ms).text);
    output_printf(1, "\n");
    if (connection->state == HAWSER_CONNECTION_READY)
        print_use(connection);
    if (connection->error.code)
        output_printf(1, "  %s\n", connection->error.message);
    const char *why = why_work_waits(connection);
    if (why)
        output_printf(1, "  %s%u waiting:%s %s\n", output_colour(1, COLOUR_YELLOW),
                      connection->waiters, output_colour(1, COLOUR_NONE), why);
}

static void keep(void *user, const hawser_connection_info *connection)
{
    struct view *view = user;
    if (view->host && strcmp(view->host, connection->host) != 0)
        return;
    view->connections = grow(view->connections, view->count, sizeof *connection);
    view->connections[view->count++] = *connection;
}

static int compare_connections(const void *one_info, const void *other_info)
{
    const hawser_connection_info *one = one_info, *other = other_info;
    int order = strverscmp(one->host, other->host);
    return order ? order : (one->id > other->id) - (one->id < other->id);
}

static void print_view(struct view *view)
{
    print_pool(view);
    if (view->count)
        qsort(view->connections, view->count, sizeof *view->connections, compare_connections);
    for (size_t i = 0; i < view->count; i++)
        (view->json ? print_json : print_text)(&view->connections[i]);
}

static int run_status(struct session *session, int argc, char **argv)
{
    if (argc > 1)
        return usage_error("status takes one host at most, and its options before that");
    struct view view = {.json = session->settings.json};
    hawser_route *route = NULL;
    hawser_error error;
    if (argc && (session_start(session, &error) || session_route(session, argv[0], &route, &error)))
        return report_failure(view.json, &error);
    view.host = route ? hawser_route_name(route) : NULL;
    hawser_code code = hawser_pool_status(session->settings.wait_ms, &view.pool, sizeof view.pool,
                                          keep, &view, &error);
    if (!code)
        print_view(&view);
    free(view.connections);
    hawser_route_release(route);
    return code ? report_failure(view.json, &error) : 0;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the background pool's connections, and why work waits",
    .usage = "[options] [DEST]",
    .examples = "hawser status\nhawser status --json web1",
    .common = COMMON_SSH,
    .run = run_status,
};
