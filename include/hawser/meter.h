/* Two meters that defend against a peer who is cheap to be and costly to serve. They do no I/O
 * and read no clock. They are plain values: keep one for each thing counted, on one thread, and
 * touch their fields only through these functions. */
#ifndef HAWSER_METER_H
#define HAWSER_METER_H

#include <hawser/export.h>

#include <stdbool.h>
#include <stdint.h>

/* Counts events in a fixed window, which opens at the first event after the last one ended. */
typedef struct hawser_rate_window {
    uint64_t limit, window_ms, opened_ms, count;
} hawser_rate_window;

/* Permits `limit` events in each `window_ms`. A limit of 0 turns the meter off. */
HAWSER_API void hawser_rate_window_init(hawser_rate_window *meter, uint64_t limit,
                                        uint64_t window_ms);
/* Counts one event, and returns true when the budget is exceeded. */
HAWSER_API bool hawser_rate_window_hit(hawser_rate_window *meter, uint64_t now_ms);
/* Events in the open window, for diagnostics. */
HAWSER_API uint64_t hawser_rate_window_count(const hawser_rate_window *meter);
HAWSER_API void hawser_rate_window_reset(hawser_rate_window *meter);

/* Weighs bytes against the time spent waiting for them. Its window is one grace period wide and
 * rolls when satisfied, so a burst buys only the window that it fell in. */
typedef struct hawser_rate_floor {
    uint64_t bytes_per_s, grace_ms, bytes, waited_ms;
} hawser_rate_floor;

/* A rate of 0 turns the meter off. */
HAWSER_API void hawser_rate_floor_init(hawser_rate_floor *meter, uint64_t bytes_per_s,
                                       uint64_t grace_ms);
/* Adds one delivery, and returns true when the window came up short. Pass all the time spent
 * waiting on the peer, but only the bytes that were wanted. */
HAWSER_API bool hawser_rate_floor_record(hawser_rate_floor *meter, uint64_t bytes,
                                         uint64_t waited_ms);
/* Bytes a second in the open window, for diagnostics. */
HAWSER_API double hawser_rate_floor_observed(const hawser_rate_floor *meter);
HAWSER_API void hawser_rate_floor_reset(hawser_rate_floor *meter);

#endif
