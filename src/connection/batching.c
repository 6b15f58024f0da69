/* A reader that keeps up with a fast stream is woken for every packet, and the wake-ups cost both
 * ends a tenth of their time. So during a long stream the kernel wakes us only for a batch, and a
 * timer collects the tail. That delays the tail, so a stream must earn it again after each pause.
 */
#include "connection/wire.h"

#define BATCH_BYTES (192 * KIB)
#define LONG_STREAM_BYTES (16 * MIB)

enum { BATCH_MS = 2 };

static void wake_at(struct connection *connection, int bytes)
{
    setsockopt(connection->fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
}

bool batching_end(struct connection *connection)
{
    bool was_on = connection->batch.on;
    connection->batch.on = false;
    if (was_on)
        wake_at(connection, 1); /* libssh's own poll obeys it too */
    return was_on;
}

void batching_begin(struct connection *connection)
{
    uint64_t bytes = connection->socket_counter.in_bytes;
    bool kept_up = bytes - connection->batch.mark >= BATCH_BYTES;
    if (kept_up || connection->now_ms >= connection->batch.due_ms) {
        connection->batch.stream_from = kept_up ? connection->batch.stream_from : bytes;
        connection->batch.mark = bytes;
        connection->batch.due_ms = connection->now_ms + BATCH_MS;
    }
    if (bytes - connection->batch.stream_from < LONG_STREAM_BYTES || connection->interactive ||
        connection->asking.first)
        return;
    connection->batch.on = true;
    wake_at(connection, BATCH_BYTES);
    task_wake_by(&connection->task, connection->batch.due_ms);
}
