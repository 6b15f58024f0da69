/* Looking at the pool, and stopping it. */
#include "base/error.h"
#include "share/address.h"
#include "share/wire.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { DEFAULT_WAIT_MS = 5000, MAX_ATTEMPTS = 3, KILLED_MS = 1000 };

struct query {
    struct address address;
    struct patience patience;
    pid_t pid;
    struct wire wire;
    struct message message;
};

static void leave(struct query *query)
{
    if (query->wire.fd >= 0)
        close(query->wire.fd);
    wire_clear(&query->wire);
}

static hawser_code no_answer(const struct query *query, hawser_error *error)
{
    if (query->wire.broken)
        return error_set(error, HAWSER_E_CONNECTION_LOST,
                         "the background pool (process %d) hung up; try again", (int)query->pid);
    return error_set(error, HAWSER_E_TIMEOUT,
                     "the background pool (process %d) does not answer; 'hawser stop --force' "
                     "ends it",
                     (int)query->pid);
}

static bool next_message(struct query *query)
{
    return wire_await(&query->wire, &query->message, query->patience);
}

/* Gets the first message of the answer. HAWSER_E_NOT_FOUND if no pool runs. `leave` must follow. */
static hawser_code ask(struct query *query, uint32_t wait_ms, enum message_type type, uint32_t id,
                       const char *host, hawser_error *error)
{
    *query = (struct query){.patience = {-1, now_ms() + (wait_ms ? wait_ms : DEFAULT_WAIT_MS)},
                            .wire.fd = -1};
    hawser_code code = address_find(&query->address, error);
    /* A pool that ends just now hangs up, and the next look finds none. */
    for (int attempt = 1; !code; attempt++) {
        int fd;
        code = address_connect(&query->address, &fd, &query->pid, error);
        if (code)
            break;
        query->wire.fd = fd;
        struct codec codec = {0};
        if (type == MESSAGE_STOP)
            code_text(&codec, &host);
        wire_send(&query->wire, type, id, &codec);
        if (wire_finish(&query->wire, query->patience) && next_message(query))
            break;
        if (!query->wire.broken || attempt == MAX_ATTEMPTS)
            return no_answer(query, error);
        leave(query);
    }
    return code;
}

/* The connections come first, and are kept until the whole answer is known to be good. */
static hawser_code read_status(struct query *query, hawser_pool_info *info,
                               struct buffer *connections, hawser_error *error)
{
    do {
        struct codec codec = codec_reading(query->message.body);
        hawser_connection_info connection = {.size = sizeof connection};
        if (query->message.type == MESSAGE_REPORT) {
            code_pool_info(&codec, info);
            if (codec_whole(&codec))
                return connections->failed ? error_no_memory(error) : HAWSER_OK;
        }
        code_connection_info(&codec, &connection);
        buffer_add(connections, &connection, sizeof connection);
        query->wire.broken |= query->message.type != MESSAGE_CONNECTION || !codec_whole(&codec);
    } while (next_message(query));
    return no_answer(query, error);
}

hawser_code hawser_pool_status(uint32_t wait_ms, hawser_pool_info *info, size_t size,
                               void (*visit)(void *user, const hawser_connection_info *connection),
                               void *user, hawser_error *error)
{
    struct query query;
    struct buffer connections = {0};
    hawser_pool_info found = {.size = sizeof found};
    hawser_error failure;
    hawser_code code = ask(&query, wait_ms, MESSAGE_STATUS, 0, NULL, &failure);
    if (!code)
        code = read_status(&query, &found, &connections, &failure);
    leave(&query);
    if (code && code != HAWSER_E_NOT_FOUND) {
        buffer_free(&connections);
        return error_copy(error, &failure);
    }
    found.running = !code;
    found.pid = code ? 0 : query.pid;
    snprintf(found.socket, sizeof found.socket, "%s/%s", query.address.folder, query.address.name);
    sized_copy(info, size, &found);
    for (size_t at = 0; visit && at < connections.size; at += sizeof(hawser_connection_info))
        visit(user, (const hawser_connection_info *)(void *)(connections.data + at));
    buffer_free(&connections);
    return HAWSER_OK;
}

struct search {
    const char *host;
    bool found;
};

static void look_for_host(void *user, const hawser_connection_info *connection)
{
    struct search *search = user;
    search->found |= connection->state == HAWSER_CONNECTION_READY && !connection->closing &&
                     strncmp(connection->host, search->host, sizeof connection->host - 1) == 0;
}

hawser_code hawser_pool_check(const char *host, uint32_t wait_ms, int *pid, hawser_error *error)
{
    if (!host)
        return error_set(error, HAWSER_E_INVALID, "no host was named");
    hawser_pool_info info;
    struct search search = {host, false};
    hawser_code code =
        hawser_pool_status(wait_ms, &info, sizeof info, look_for_host, &search, error);
    if (code)
        return code;
    if (!search.found)
        return error_at(error, HAWSER_E_NOT_FOUND, HAWSER_SCOPE_REQUEST, host,
                        "the background pool has no connection there");
    if (pid)
        *pid = info.pid;
    return HAWSER_OK;
}

hawser_code hawser_pool_stop(const char *host, bool force, uint32_t wait_ms, unsigned *hosts,
                             hawser_error *error)
{
    struct query query;
    hawser_error failure;
    hawser_code code = ask(&query, wait_ms, MESSAGE_STOP, force, host, &failure);
    if (hosts)
        *hosts = !code && query.message.type == MESSAGE_STOPPED ? query.message.id : 0;
    /* The socket is still open, so the id has not passed to another process. */
    if (code == HAWSER_E_TIMEOUT && force && !host && query.pid > 0) {
        code = kill(query.pid, SIGKILL) == 0 ? HAWSER_OK
                                             : error_system(&failure, errno, "cannot end the pool");
        query.patience.until_ms = now_ms() + KILLED_MS;
    }
    /* A pool that can end at once hangs up only when it has closed everything. */
    while (!code && next_message(&query)) {
    }
    leave(&query);
    return code && code != HAWSER_E_NOT_FOUND ? error_copy(error, &failure) : HAWSER_OK;
}
