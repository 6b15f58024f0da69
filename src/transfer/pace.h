/* How many bytes a transfer keeps in flight: enough to fill the link, and too few to bury it.
 *
 * The window is the delivery rate times the round trip, and a margin. It starts with a wide margin,
 * to stay ahead of TCP's slow start, and narrows once the rate stops rising. No I/O; time is an
 * argument. */
#ifndef TRANSFER_PACE_H
#define TRANSFER_PACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PACE_ROUNDS = 4 };

struct pace {
    /* The owner keeps these up to date. */
    uint64_t round_trip_us;
    size_t most_bytes, channels;

    size_t window_bytes, flight_bytes;
    bool cruising;
    uint64_t delivered_bytes;

    /* Private. */
    uint64_t rates[PACE_ROUNDS];
    unsigned rounds, flat_rounds;
    uint64_t round_began_us, round_bytes, round_latency_us;
    bool round_full;
    uint64_t latency_us; /* learnt, where requests take longer than the link explains */
    uint64_t limit_bytes_per_s, next_send_us;
};

/* A limit of 0 means none. */
void pace_init(struct pace *pace, uint64_t limit_bytes_per_s);
/* The best recent rate, in bytes a second. */
uint64_t pace_rate(const struct pace *pace);
/* What that rate moves in that time. */
uint64_t pace_bytes_in(uint64_t rate, uint64_t time_us);
/* The size for one request. */
size_t pace_piece_bytes(const struct pace *pace);

/* Whether the window has room. Ask only with something to send. */
bool pace_has_room(struct pace *pace);
/* When the rate limit next allows a request, or 0 if it does now. */
uint64_t pace_held_until_us(const struct pace *pace, uint64_t now_us);

void pace_sent(struct pace *pace, size_t bytes, uint64_t now_us);
/* Each byte that was sent comes back through one of these. */
void pace_delivered(struct pace *pace, size_t bytes, uint64_t sent_us, uint64_t now_us);
void pace_dropped(struct pace *pace, size_t bytes);

#endif
