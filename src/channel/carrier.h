/* The other side of channel.h, for what finds a channel its place and what carries it. */
#ifndef CHANNEL_CARRIER_H
#define CHANNEL_CARRIER_H

#include "base/refcount.h"
#include "channel/channel.h"

/* What the owner has asked for. It is plain data. */
struct channel_wishes {
    bool closed, withdrawn, confirmed, idle;
    bool end;                          /* send EOF once `unsent` is 0 */
    char signal[CHANNEL_SIGNAL_BYTES]; /* to send if `signals` has changed */
    uint32_t signals;
    char will[CHANNEL_WILL_BYTES];
    struct channel_size size; /* to send if it has changed */
    size_t expected_bytes;
    size_t unsent; /* bytes that channel_take has yet to hand over */
    bool has_room; /* for received data: false from the high watermark until the low one */
};

/* Shared by all channels of one connection. */
struct channel_activity {
    refcount references;
    _Atomic uint64_t busy_ms;
};

/* A channel with no owner yet, as for channel_offer. */
struct channel *channel_new_unowned(const struct channel_spec *spec, hawser_client *client);
/* Hands the reference that channel_new_unowned gave to the listener's owner. */
void channel_offer(struct channel *listener, struct channel *incoming);

struct channel *channel_retain(struct channel *channel);
void channel_release(struct channel *channel);

/* The carrier's task is woken by every wish, the keeper's only by `closed`, `withdrawn` and `idle`.
 * Set NULL before the task goes away. */
void channel_set_carrier(struct channel *channel, struct task *task);
void channel_set_keeper(struct channel *channel, struct task *task);
void channel_set_activity(struct channel *channel, struct channel_activity *activity);
void channel_activity_release(struct channel_activity *activity);

struct channel_wishes channel_wishes(struct channel *channel);

/* Replaces all facts but `slot_wanted`, unless the channel is already CLOSED. */
void channel_report(struct channel *channel, const struct channel_facts *facts);
void channel_report_slot_wanted(struct channel *channel, bool wanted);
/* Makes it CLOSED and failed, unless it is already CLOSED. */
void channel_fail(struct channel *channel, const hawser_error *error);
/* The same, since the client is `closing` or else for lack of memory. */
void channel_fail_unplaced(struct channel *channel, bool closing);

/* Moves about `size` written bytes to `into`. They count as unflushed until channel_sent. */
size_t channel_take(struct channel *channel, struct byte_queue *into, size_t size);
/* `size` taken bytes have left, and the EOF too if `end`. */
void channel_sent(struct channel *channel, size_t size, bool end);

/* Adds received bytes, whatever the room. False for lack of memory. */
MUST_CHECK bool channel_receive(struct channel *channel, enum channel_stream stream,
                                const void *bytes, size_t size);
void channel_receive_queue(struct channel *channel, enum channel_stream stream,
                           struct byte_queue *from);
bool channel_has_room(struct channel *channel);
/* Received bytes that the carrier holds back, for channel_buffered. */
void channel_set_held(struct channel *channel, size_t size);

static inline bool channel_is_session(const struct channel_spec *spec)
{
    return spec->kind <= CHANNEL_SUBSYSTEM;
}

#endif
