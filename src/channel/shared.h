/* The inside of a channel, for channel.c and carrier.c. */
#ifndef CHANNEL_SHARED_H
#define CHANNEL_SHARED_H

#include "channel/carrier.h"

#include <pthread.h>

struct channel {
    refcount references;
    struct channel_spec spec; /* its strings follow this struct */
    size_t high_water_bytes, low_water_bytes;
    size_t write_high_bytes, write_low_bytes;

    pthread_mutex_t lock; /* for all that follows; tasks are woken with it held */
    struct task *owner, *carrier, *keeper;
    struct channel_facts facts;
    struct channel_wishes wishes;
    hawser_error error;
    struct channel_activity *activity;

    struct byte_queue received[2];
    size_t held_bytes;

    struct byte_queue written;
    size_t taken_bytes;
    bool write_full, end_sent, flush_awaited;

    struct list offers;  /* of a listener */
    struct node offered; /* under its listener's lock */
};

static inline void channel_lock(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
}

/* Wakes `task`, if there is one, then unlocks. */
static inline void channel_unlock(struct channel *channel, struct task *task)
{
    if (task)
        task_wake(task);
    pthread_mutex_unlock(&channel->lock);
}

static inline size_t channel_unread(const struct channel *channel)
{
    return channel->received[CHANNEL_OUTPUT].size + channel->received[CHANNEL_ERRORS].size;
}

static inline size_t channel_unflushed(const struct channel *channel)
{
    return channel->written.size + channel->taken_bytes;
}

static inline bool channel_is_flushed(const struct channel *channel)
{
    return channel->facts.state == CHANNEL_CLOSED ||
           (!channel_unflushed(channel) && channel->wishes.end == channel->end_sent);
}

#endif
