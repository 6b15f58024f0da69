#include "share/request_meter.h"

#include "base/guard.h"

enum { SILENCE_STEP_MS = 1000 };

hawser_code request_meter_read(struct request_meter *meter, const hawser_client_options *options,
                               const struct wire *wire, uint64_t now_ms, hawser_error *error)
{
    if (!meter->read_ms)
        *meter = (struct request_meter){guard_floor(options, HAWSER_GUARD_POOL_RATE), now_ms,
                                        wire->received_bytes};
    /* A longer gap than a step means that it was the pool that stood still. */
    bool slow = hawser_rate_floor_record(&meter->floor, wire->received_bytes - meter->read_bytes,
                                         MIN(now_ms - meter->read_ms, 2 * SILENCE_STEP_MS));
    meter->read_ms = now_ms;
    meter->read_bytes = wire->received_bytes;
    return slow ? guard_error(error, options, HAWSER_GUARD_POOL_RATE, HAWSER_SCOPE_REQUEST,
                              "a caller")
                : HAWSER_OK;
}

uint64_t request_meter_due_ms(const struct request_meter *meter)
{
    return meter->read_ms ? meter->read_ms + SILENCE_STEP_MS : 0;
}
