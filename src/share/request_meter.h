/* The pool-rate guard: a caller that has begun a request must finish it. Zero it to begin. */
#ifndef SHARE_REQUEST_METER_H
#define SHARE_REQUEST_METER_H

#include "share/wire.h"

#include <hawser/meter.h>

struct request_meter {
    hawser_rate_floor floor;
    uint64_t read_ms; /* 0 between requests */
    uint64_t read_bytes;
};

/* After each read that leaves a request unfinished, and at `request_meter_due_ms`. */
MUST_CHECK hawser_code request_meter_read(struct request_meter *meter,
                                          const hawser_client_options *options,
                                          const struct wire *wire, uint64_t now_ms,
                                          hawser_error *error);
/* When silence is to be recorded; 0 for never. */
uint64_t request_meter_due_ms(const struct request_meter *meter);

#endif
