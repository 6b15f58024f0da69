#include "share/conduit.h"

#include "channel/client.h"

#include <sys/socket.h>

/* Large, since each filling of the socket costs both processes a wake-up. Both drain it at the
 * speed of memory, so it delays a keystroke by well under a millisecond. */
#define SOCKET_BYTES (1 * MIB)
#define TURN_BYTES (1 * MIB)
#define CONGESTED_BYTES (512 * KIB)
/* All that is on its way must be shown before the effect of a Ctrl-C can be. */
#define INTERACTIVE_WINDOW_BYTES (64 * KIB)

void conduit_open(struct conduit *conduit, struct task *task)
{
    int size = SOCKET_BYTES;
    setsockopt(conduit->wire.fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
    conduit->task = task;
    conduit->full = false;
    conduit->watch = watch_new(task, conduit->wire.fd);
    conduit->wire.broken |= !conduit->watch;
}

void conduit_read(struct conduit *conduit, bool insist,
                  bool (*handle)(struct conduit *conduit, struct message *message))
{
    if (!conduit->watch)
        return;
    struct wire *wire = &conduit->wire;
    unsigned events = watch_take(conduit->watch);
    wire->readable |= insist || (events & WATCH_READ);
    conduit->full &= !(events & WATCH_WRITE);
    uint64_t until_bytes = wire->received_bytes + TURN_BYTES;
    for (struct message message; wire_receive(wire, &message);) {
        wire->broken |= !handle(conduit, &message);
        wire->readable &= wire->received_bytes < until_bytes;
    }
}

bool conduit_congested(const struct conduit *conduit)
{
    return conduit->wire.out.size >= CONGESTED_BYTES;
}

void conduit_write(struct conduit *conduit)
{
    if (!conduit->watch)
        return;
    if (!conduit->full)
        wire_flush(&conduit->wire);
    conduit->full = conduit->wire.out.size != 0;
    watch_want(conduit->watch, WATCH_READ | (conduit->full ? WATCH_WRITE : 0));
    while (conduit->blocked.first && !conduit_congested(conduit))
        task_wake(&CONTAINER_OF(list_pop(&conduit->blocked), struct leg, blocked)->task);
}

void conduit_push(struct conduit *conduit)
{
    if (conduit->watch && (conduit->wire.broken || (conduit->wire.out.size && !conduit->full)))
        task_wake(conduit->task);
}

void conduit_close(struct conduit *conduit)
{
    if (conduit->watch)
        wire_flush(&conduit->wire);
    watch_close(conduit->watch);
    conduit->watch = NULL;
    wire_clear(&conduit->wire);
    table_free(&conduit->channels);
    table_free(&conduit->routes);
    while (list_pop(&conduit->blocked)) {
    }
}

void leg_init(struct leg *leg, struct worker *worker, void (*run)(struct task *task),
              const struct channel_spec *spec)
{
    *leg = (struct leg){0};
    task_init(&leg->task, worker, run);
    leg->window_bytes = client_options(worker_client(worker))->high_water_bytes;
    if (spec->interactive)
        leg->window_bytes = MIN(leg->window_bytes, INTERACTIVE_WINDOW_BYTES);
}

size_t leg_allowance(struct leg *leg, struct conduit *conduit, bool needs_credit)
{
    size_t credit = leg->window_bytes - MIN(leg->window_bytes, leg->sent_bytes);
    if (needs_credit && !credit)
        return 0;
    if (conduit_congested(conduit)) {
        list_enqueue(&conduit->blocked, &leg->blocked);
        return 0;
    }
    return needs_credit ? MIN(credit, CONGESTED_BYTES) : CONGESTED_BYTES;
}

void leg_send(struct leg *leg, struct conduit *conduit, enum message_type type,
              struct byte_queue *from)
{
    leg->sent_bytes += from->size;
    wire_send_stream(&conduit->wire, type, leg->id, from);
}

bool leg_owes_much(const struct leg *leg)
{
    return leg->received_bytes >= leg->window_bytes / 2;
}

void leg_give_credit(struct leg *leg, struct conduit *conduit, size_t bytes, bool end)
{
    struct codec codec = {0};
    code_u64(&codec, &(uint64_t){bytes});
    code_bool(&codec, &end);
    wire_send(&conduit->wire, MESSAGE_CREDIT, leg->id, &codec);
    leg->received_bytes -= bytes;
}

bool leg_take_credit(struct leg *leg, const struct message *message, size_t *bytes, bool *end)
{
    struct codec codec = codec_reading(message->body);
    uint64_t credit = 0;
    *end = false;
    code_u64(&codec, &credit);
    code_bool(&codec, end);
    if (!codec_whole(&codec) || credit > leg->sent_bytes)
        return false;
    if (leg->sent_bytes >= leg->window_bytes)
        task_wake(&leg->task);
    *bytes = (size_t)credit;
    leg->sent_bytes -= *bytes;
    return true;
}

void leg_stop(struct leg *leg)
{
    list_remove(&leg->blocked);
    task_stop(&leg->task);
}
