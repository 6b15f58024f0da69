#include "channel/pump.h"

#include "channel/client.h"

#include <errno.h>

static size_t quantum_bytes(const struct task *task)
{
    return client_options(worker_client(task->worker))->quantum_bytes;
}

static enum pump_state fail(struct pump *pump)
{
    pump->error_number = errno;
    pump_clear(pump);
    return pump->state = PUMP_FAILED;
}

enum pump_state pump_send(struct pump *pump, struct task *task, struct port *port,
                          struct channel *channel)
{
    if (pump->state != PUMP_RUNNING)
        return pump->state;
    if (channel_facts(channel).state == CHANNEL_CLOSED)
        return pump->state = PUMP_ENDED;
    channel_write(channel, &pump->staged);
    size_t quantum = MIN(quantum_bytes(task), BYTE_QUEUE_CHUNK_BYTES);
    for (size_t moved = 0; channel_room(channel);) {
        if (moved >= quantum_bytes(task) - quantum_bytes(task) / 8) {
            task_wake(task);
            break;
        }
        switch (port_read(port, &pump->staged, quantum)) {
        case PORT_DONE:
            moved += pump->staged.size;
            pump->bytes += pump->staged.size;
            channel_write(channel, &pump->staged);
            break;
        case PORT_WAIT:
            return PUMP_RUNNING;
        case PORT_END:
            channel_end(channel);
            return pump->state = PUMP_ENDED;
        case PORT_FAILED:
            return fail(pump);
        }
    }
    return PUMP_RUNNING;
}

enum pump_state pump_receive(struct pump *pump, struct task *task, struct channel *channel,
                             enum channel_stream stream, struct port *port)
{
    if (pump->state != PUMP_RUNNING)
        return pump->state;
    size_t quantum = quantum_bytes(task);
    for (size_t moved = 0;;) {
        enum port_result result = port_write(port, &pump->staged);
        if (result != PORT_DONE)
            return result == PORT_WAIT ? PUMP_RUNNING : fail(pump);
        if (moved >= quantum) {
            task_wake(task);
            return PUMP_RUNNING;
        }
        if (!channel_read(channel, stream, &pump->staged, quantum - moved))
            return pump->state = channel_drained(channel, stream) ? PUMP_ENDED : PUMP_RUNNING;
        moved += pump->staged.size;
        pump->bytes += pump->staged.size;
    }
}

void pump_clear(struct pump *pump)
{
    byte_queue_clear(&pump->staged);
}

enum pump_state splice_run(struct splice *splice, struct task *task)
{
    bool was_receiving = splice->down.state == PUMP_RUNNING;
    enum pump_state down =
        pump_receive(&splice->down, task, splice->channel, CHANNEL_OUTPUT, splice->port);
    enum pump_state up = pump_send(&splice->up, task, splice->port, splice->channel);
    struct channel_facts facts = channel_facts(splice->channel);
    bool cut = facts.state == CHANNEL_CLOSED && (facts.failed || !facts.ended);
    /* A reply that arrived whole is still delivered before the cut is shown. */
    if (up == PUMP_FAILED || down == PUMP_FAILED || (cut && (!facts.ended || down == PUMP_ENDED)))
        return PUMP_FAILED;
    if (down != PUMP_ENDED)
        return PUMP_RUNNING;
    if (facts.state == CHANNEL_CLOSED)
        return PUMP_ENDED;
    if (was_receiving)
        port_end(splice->port);
    return PUMP_RUNNING;
}

void splice_close(struct splice *splice, bool ended)
{
    port_close(splice->port, !ended);
    channel_close(splice->channel);
    pump_clear(&splice->up);
    pump_clear(&splice->down);
    splice->port = NULL;
    splice->channel = NULL;
}
