/* Where channels come from: the pool's connections to a host, connections of one's own, or the
 * background pool. Any thread may use a source that it holds. */
#ifndef CHANNEL_SOURCE_H
#define CHANNEL_SOURCE_H

#include "base/refcount.h"
#include "channel/channel.h"

struct source {
    const struct source_type *type;
    refcount references;
    /* Where its first connection lives. Work that runs there crosses no thread. */
    struct worker *worker;
    hawser_route *route;
};

struct source_type {
    void (*open)(struct source *source, struct channel *channel);
    void (*destroy)(struct source *source);
};

/* Finds the channel a place, logging in and queueing as needed, in the order of these calls. Any
 * failure shows in the channel. Work that provably did not start is retried once, unseen. */
static inline void source_open(struct source *source, struct channel *channel)
{
    source->type->open(source, channel);
}

static inline struct source *source_retain(struct source *source)
{
    refcount_retain(&source->references);
    return source;
}

/* Channels that were opened go on. Accepts NULL. */
static inline void source_release(struct source *source)
{
    if (source && refcount_release(&source->references))
        source->type->destroy(source);
}

#endif
