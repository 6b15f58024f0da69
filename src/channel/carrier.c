/* The carrier's side of a channel. */
#include "channel/shared.h"

#include "base/error.h"

#include <stdlib.h>

void channel_offer(struct channel *listener, struct channel *incoming)
{
    channel_lock(listener);
    bool wanted = !listener->wishes.closed;
    if (wanted)
        list_append(&listener->offers, &incoming->offered);
    channel_unlock(listener, listener->owner);
    if (!wanted)
        channel_close(incoming);
}

struct channel *channel_retain(struct channel *channel)
{
    refcount_retain(&channel->references);
    return channel;
}

void channel_release(struct channel *channel)
{
    if (!refcount_release(&channel->references))
        return;
    channel_activity_release(channel->activity);
    pthread_mutex_destroy(&channel->lock);
    free(channel);
}

void channel_set_carrier(struct channel *channel, struct task *task)
{
    channel_lock(channel);
    channel->carrier = task;
    channel_unlock(channel, NULL);
}

void channel_set_keeper(struct channel *channel, struct task *task)
{
    channel_lock(channel);
    channel->keeper = task;
    channel_unlock(channel, NULL);
}

void channel_set_activity(struct channel *channel, struct channel_activity *activity)
{
    refcount_retain(&activity->references);
    channel_lock(channel);
    channel_activity_release(channel->activity);
    channel->activity = activity;
    channel_unlock(channel, NULL);
}

void channel_activity_release(struct channel_activity *activity)
{
    if (activity && refcount_release(&activity->references))
        free(activity);
}

struct channel_wishes channel_wishes(struct channel *channel)
{
    channel_lock(channel);
    struct channel_wishes wishes = channel->wishes;
    wishes.unsent = channel->written.size;
    channel_unlock(channel, NULL);
    return wishes;
}

static void drop_output(struct channel *channel)
{
    byte_queue_clear(&channel->written);
    channel->taken_bytes = 0;
    channel->held_bytes = 0;
    channel->write_full = false;
}

void channel_report(struct channel *channel, const struct channel_facts *facts)
{
    channel_lock(channel);
    if (channel->facts.state != CHANNEL_CLOSED) {
        bool slot_wanted = channel->facts.slot_wanted;
        channel->facts = *facts;
        channel->facts.slot_wanted = slot_wanted;
        channel->facts.failed = false;
        if (facts->state == CHANNEL_CLOSED)
            drop_output(channel);
    }
    channel_unlock(channel, channel->owner);
}

void channel_report_slot_wanted(struct channel *channel, bool wanted)
{
    channel_lock(channel);
    bool news = channel->facts.slot_wanted != wanted;
    channel->facts.slot_wanted = wanted;
    channel_unlock(channel, news ? channel->owner : NULL);
}

void channel_fail(struct channel *channel, const hawser_error *error)
{
    channel_lock(channel);
    if (channel->facts.state != CHANNEL_CLOSED) {
        channel->facts.state = CHANNEL_CLOSED;
        channel->facts.failed = true;
        channel->error = *error;
        drop_output(channel);
    }
    channel_unlock(channel, channel->owner);
}

void channel_fail_unplaced(struct channel *channel, bool closing)
{
    hawser_error error;
    if (closing)
        error_closing(&error);
    else
        error_no_memory(&error);
    channel_fail(channel, &error);
}

size_t channel_take(struct channel *channel, struct byte_queue *into, size_t size)
{
    channel_lock(channel);
    size_t moved = byte_queue_move(into, &channel->written, size);
    channel->taken_bytes += moved;
    channel_unlock(channel, NULL);
    return moved;
}

void channel_sent(struct channel *channel, size_t size, bool end)
{
    channel_lock(channel);
    channel->taken_bytes -= MIN(size, channel->taken_bytes);
    channel->end_sent |= end;
    bool resumed = channel->write_full && channel_unflushed(channel) <= channel->write_low_bytes;
    bool flushed = channel->flush_awaited && channel_is_flushed(channel);
    channel->write_full &= !resumed;
    channel->flush_awaited &= !flushed;
    channel_unlock(channel, resumed || flushed ? channel->owner : NULL);
}

static void unlock_after_receiving(struct channel *channel)
{
    channel->wishes.has_room &= channel_unread(channel) < channel->high_water_bytes;
    channel_unlock(channel, channel->owner);
}

bool channel_receive(struct channel *channel, enum channel_stream stream, const void *bytes,
                     size_t size)
{
    channel_lock(channel);
    bool added = channel->wishes.closed || byte_queue_add(&channel->received[stream], bytes, size);
    unlock_after_receiving(channel);
    return added;
}

void channel_receive_queue(struct channel *channel, enum channel_stream stream,
                           struct byte_queue *from)
{
    channel_lock(channel);
    if (!channel->wishes.closed)
        byte_queue_move(&channel->received[stream], from, from->size);
    unlock_after_receiving(channel);
    byte_queue_clear(from);
}

bool channel_has_room(struct channel *channel)
{
    channel_lock(channel);
    bool has_room = channel->wishes.has_room;
    channel_unlock(channel, NULL);
    return has_room;
}

void channel_set_held(struct channel *channel, size_t size)
{
    channel_lock(channel);
    channel->held_bytes = size;
    channel_unlock(channel, NULL);
}
