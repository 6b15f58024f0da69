/* The owner's side of a channel. */
#include "base/error.h"
#include "channel/client.h"
#include "channel/shared.h"

#include <stdio.h>
#include <stdlib.h>

/* All that is queued must be shown before the effect of a Ctrl-C can be. */
#define INTERACTIVE_HIGH_WATER_BYTES (64 * KIB)

/* Lays a spec's strings out one after another. With no memory to write to, it only measures. */
struct layout {
    char *memory;
    size_t size;
};

static const void *lay_bytes(struct layout *layout, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    layout->size += size;
    return layout->memory ? memcpy(layout->memory + layout->size - size, bytes, size) : bytes;
}

static const char *lay_text(struct layout *layout, const char *text)
{
    return text ? lay_bytes(layout, text, strlen(text) + 1) : NULL;
}

static struct channel_spec lay_spec(struct layout *layout, struct channel_spec spec)
{
    size_t count = 0;
    while (spec.environment && spec.environment[count])
        count++;
    const char **copies = (const char **)(void *)layout->memory;
    layout->size = (count + 1) * sizeof *copies;
    for (size_t i = 0; i <= count; i++) {
        const char *copy = i < count ? lay_text(layout, spec.environment[i]) : NULL;
        if (copies)
            copies[i] = copy;
    }
    spec.environment = copies;
    spec.text = lay_text(layout, spec.text);
    spec.origin_host = lay_text(layout, spec.origin_host);
    spec.text_if_signals_ignored = lay_text(layout, spec.text_if_signals_ignored);
    spec.terminal = lay_text(layout, spec.terminal);
    spec.modes = lay_bytes(layout, spec.modes, spec.modes_size);
    return spec;
}

struct channel *channel_new_unowned(const struct channel_spec *spec, hawser_client *client)
{
    struct layout layout = {0};
    lay_spec(&layout, *spec);
    struct channel *channel = calloc(1, sizeof *channel + layout.size);
    if (!channel)
        return NULL;
    layout.memory = (char *)(channel + 1);
    channel->spec = lay_spec(&layout, *spec);
    if (!spec->wait_from_ms)
        channel->spec.wait_from_ms = now_ms();
    channel->references = 1;
    channel->high_water_bytes = client_options(client)->high_water_bytes;
    channel->low_water_bytes = client_options(client)->low_water_bytes;
    if (spec->interactive) {
        channel->high_water_bytes = MIN(channel->high_water_bytes, INTERACTIVE_HIGH_WATER_BYTES);
        channel->low_water_bytes = channel->high_water_bytes / 2;
    }
    channel->write_high_bytes = channel->high_water_bytes;
    channel->write_low_bytes = channel->low_water_bytes;
    /* A flow's socket has a buffer of its own, so reading far ahead of the next turn is waste. */
    size_t turn_bytes = client_options(client)->quantum_bytes;
    if (!channel_is_session(spec) && turn_bytes < channel->high_water_bytes) {
        channel->write_high_bytes = turn_bytes - turn_bytes / 8;
        channel->write_low_bytes = MIN(channel->low_water_bytes, turn_bytes / 2);
    }
    channel->wishes.size = spec->size;
    channel->wishes.has_room = true;
    pthread_mutex_init(&channel->lock, NULL);
    return channel;
}

struct channel *channel_new(const struct channel_spec *spec, struct task *owner)
{
    struct channel *channel = channel_new_unowned(spec, worker_client(owner->worker));
    if (channel)
        channel->owner = owner;
    return channel;
}

void channel_set_owner(struct channel *channel, struct task *owner)
{
    channel_lock(channel);
    channel->owner = owner;
    channel_unlock(channel, NULL);
}

/* For a wish that bears on the channel's place as well as on its carrier. */
static void unlock_and_wake_both(struct channel *channel)
{
    if (channel->keeper)
        task_wake(channel->keeper);
    channel_unlock(channel, channel->carrier);
}

static void let_go(struct channel *channel)
{
    channel_lock(channel);
    channel->owner = NULL;
    channel->wishes.closed = true;
    byte_queue_clear(&channel->written);
    byte_queue_clear(&channel->received[CHANNEL_OUTPUT]);
    byte_queue_clear(&channel->received[CHANNEL_ERRORS]);
    unlock_and_wake_both(channel);
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    let_go(channel);
    for (struct channel *offer; (offer = channel_accept(channel, NULL));) {
        let_go(offer);
        channel_release(offer);
    }
    channel_release(channel);
}

void channel_withdraw(struct channel *channel)
{
    channel_lock(channel);
    bool news = !channel->wishes.withdrawn;
    channel->wishes.withdrawn = true;
    if (news)
        unlock_and_wake_both(channel);
    else
        channel_unlock(channel, NULL);
}

void channel_set_idle(struct channel *channel, bool idle)
{
    channel_lock(channel);
    bool news = channel->wishes.idle != idle;
    channel->wishes.idle = idle;
    if (news)
        unlock_and_wake_both(channel);
    else
        channel_unlock(channel, NULL);
}

struct channel_facts channel_facts(struct channel *channel)
{
    channel_lock(channel);
    struct channel_facts facts = channel->facts;
    channel_unlock(channel, NULL);
    return facts;
}

hawser_code channel_error(struct channel *channel, hawser_error *error)
{
    channel_lock(channel);
    hawser_code code = channel->facts.failed ? error_copy(error, &channel->error) : HAWSER_OK;
    channel_unlock(channel, NULL);
    return code;
}

const struct channel_spec *channel_spec(const struct channel *channel)
{
    return &channel->spec;
}

size_t channel_read(struct channel *channel, enum channel_stream stream, struct byte_queue *into,
                    size_t size)
{
    channel_lock(channel);
    size_t moved = byte_queue_move(into, &channel->received[stream], size);
    bool resumed = !channel->wishes.has_room && channel_unread(channel) <= channel->low_water_bytes;
    channel->wishes.has_room |= resumed;
    channel_unlock(channel, resumed ? channel->carrier : NULL);
    return moved;
}

bool channel_drained(struct channel *channel, enum channel_stream stream)
{
    channel_lock(channel);
    bool drained = (channel->facts.ended || channel->facts.state == CHANNEL_CLOSED) &&
                   !channel->received[stream].size;
    channel_unlock(channel, NULL);
    return drained;
}

size_t channel_room(struct channel *channel)
{
    channel_lock(channel);
    size_t room = channel->write_full ? 0 : channel->write_high_bytes - channel_unflushed(channel);
    channel_unlock(channel, NULL);
    return room;
}

void channel_write(struct channel *channel, struct byte_queue *from)
{
    if (!from->size)
        return;
    channel_lock(channel);
    /* A carrier with bytes still to take is already on its way, or waits for the peer. */
    bool news = !channel->written.size;
    if (channel->facts.state != CHANNEL_CLOSED && !channel->wishes.end)
        byte_queue_move(&channel->written, from, from->size);
    channel->write_full |= channel_unflushed(channel) >= channel->write_high_bytes;
    channel_unlock(channel, news ? channel->carrier : NULL);
    byte_queue_clear(from);
}

void channel_end(struct channel *channel)
{
    channel_lock(channel);
    bool news = !channel->wishes.end;
    channel->wishes.end = true;
    channel_unlock(channel, news ? channel->carrier : NULL);
}

bool channel_flushed(struct channel *channel)
{
    channel_lock(channel);
    bool flushed = channel_is_flushed(channel);
    channel->flush_awaited = !flushed;
    channel_unlock(channel, NULL);
    return flushed;
}

size_t channel_buffered(struct channel *channel)
{
    channel_lock(channel);
    size_t size = channel_unread(channel) + channel->held_bytes + channel_unflushed(channel);
    channel_unlock(channel, NULL);
    return size;
}

void channel_signal(struct channel *channel, const char *name)
{
    channel_lock(channel);
    snprintf(channel->wishes.signal, sizeof channel->wishes.signal, "%s", name);
    channel->wishes.signals++;
    channel_unlock(channel, channel->carrier);
}

void channel_set_will(struct channel *channel, const char *line)
{
    assert(strlen(line) < sizeof channel->wishes.will);
    channel_lock(channel);
    snprintf(channel->wishes.will, sizeof channel->wishes.will, "%s", line);
    channel_unlock(channel, channel->carrier);
}

void channel_resize(struct channel *channel, struct channel_size size)
{
    channel_lock(channel);
    bool news = memcmp(&channel->wishes.size, &size, sizeof size) != 0;
    channel->wishes.size = size;
    channel_unlock(channel, news ? channel->carrier : NULL);
}

void channel_expect(struct channel *channel, size_t bytes)
{
    channel_lock(channel);
    bool more = bytes > channel->wishes.expected_bytes;
    channel->wishes.expected_bytes = bytes;
    channel_unlock(channel, more ? channel->carrier : NULL);
}

uint64_t channel_connection_busy_ms(struct channel *channel)
{
    channel_lock(channel);
    uint64_t busy_ms = channel->activity ? channel->activity->busy_ms : 0;
    channel_unlock(channel, NULL);
    return busy_ms;
}

struct channel *channel_accept(struct channel *listener, struct task *owner)
{
    channel_lock(listener);
    struct node *node = list_pop(&listener->offers);
    channel_unlock(listener, NULL);
    if (!node)
        return NULL;
    struct channel *channel = CONTAINER_OF(node, struct channel, offered);
    channel_set_owner(channel, owner);
    return channel;
}

void channel_confirm(struct channel *channel)
{
    channel_lock(channel);
    bool news = !channel->wishes.confirmed;
    channel->wishes.confirmed = true;
    channel_unlock(channel, news ? channel->carrier : NULL);
}
