#include <hawser/meter.h>

void hawser_rate_window_init(hawser_rate_window *meter, uint64_t limit, uint64_t window_ms)
{
    *meter = (hawser_rate_window){.limit = limit, .window_ms = window_ms};
}

bool hawser_rate_window_hit(hawser_rate_window *meter, uint64_t now_ms)
{
    if (meter->limit == 0)
        return false;
    if (meter->count == 0 || now_ms >= meter->opened_ms + meter->window_ms) {
        meter->opened_ms = now_ms;
        meter->count = 0;
    }
    return ++meter->count > meter->limit;
}

uint64_t hawser_rate_window_count(const hawser_rate_window *meter)
{
    return meter->count;
}

void hawser_rate_window_reset(hawser_rate_window *meter)
{
    meter->count = 0;
}

void hawser_rate_floor_init(hawser_rate_floor *meter, uint64_t bytes_per_s, uint64_t grace_ms)
{
    *meter = (hawser_rate_floor){.bytes_per_s = bytes_per_s, .grace_ms = grace_ms};
}

bool hawser_rate_floor_record(hawser_rate_floor *meter, uint64_t bytes, uint64_t waited_ms)
{
    if (meter->bytes_per_s == 0)
        return false;
    meter->bytes += bytes;
    meter->waited_ms += waited_ms;
    if (meter->waited_ms < meter->grace_ms)
        return false;
    if ((double)meter->bytes * 1000 < (double)meter->bytes_per_s * (double)meter->waited_ms)
        return true;
    hawser_rate_floor_reset(meter);
    return false;
}

double hawser_rate_floor_observed(const hawser_rate_floor *meter)
{
    return meter->waited_ms ? (double)meter->bytes * 1000 / (double)meter->waited_ms : 0;
}

void hawser_rate_floor_reset(hawser_rate_floor *meter)
{
    meter->bytes = 0;
    meter->waited_ms = 0;
}
