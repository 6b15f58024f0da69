#include "transfer/pace.h"

#include "base/util.h"

enum {
    FIRST_WINDOW_BYTES = 256 * KIB,
    LEAST_WINDOW_BYTES = 64 * KIB,
    LEAST_PIECE_BYTES = 16 * KIB,
    /* Room for the stalls of disks and schedulers, which a short round trip does not cover. A
     * keystroke waits behind all of it. */
    LEAST_SLACK_US = 8000,
    LEAST_FLIGHT_US = 25000,
    /* More than this, queued for one channel, costs sshd and sftp-server time in shifting it. */
    CHANNEL_SLACK_BYTES = MIB,
    LEAST_ROUND_US = 10000,
    BURST_US = 50000, /* how much unused time the rate limit lets us catch up on */
    US_PER_S = 1000000,
};

void pace_init(struct pace *pace, uint64_t limit_bytes_per_s)
{
    *pace = (struct pace){.most_bytes = FIRST_WINDOW_BYTES,
                          .window_bytes = FIRST_WINDOW_BYTES,
                          .limit_bytes_per_s = limit_bytes_per_s};
}

uint64_t pace_rate(const struct pace *pace)
{
    uint64_t best = 0;
    for (size_t i = 0; i < PACE_ROUNDS; i++)
        best = MAX(best, pace->rates[i]);
    return best;
}

size_t pace_piece_bytes(const struct pace *pace)
{
    size_t bytes = MAX(pace->window_bytes / 8, LEAST_PIECE_BYTES);
    return pace->limit_bytes_per_s ? MIN(bytes, MAX(pace->limit_bytes_per_s / 16, 1)) : bytes;
}

bool pace_has_room(struct pace *pace)
{
    bool full = pace->flight_bytes >= pace->window_bytes;
    pace->round_full |= full;
    return !full;
}

uint64_t pace_held_until_us(const struct pace *pace, uint64_t now_us)
{
    return pace->next_send_us > now_us ? pace->next_send_us : 0;
}

void pace_sent(struct pace *pace, size_t bytes, uint64_t now_us)
{
    pace->flight_bytes += bytes;
    if (!pace->limit_bytes_per_s)
        return;
    uint64_t earliest_us = pace->next_send_us ? now_us - MIN(now_us, BURST_US) : now_us;
    pace->next_send_us =
        MAX(pace->next_send_us, earliest_us) + bytes * US_PER_S / pace->limit_bytes_per_s;
}

void pace_dropped(struct pace *pace, size_t bytes)
{
    pace->flight_bytes -= bytes;
    if (pace->limit_bytes_per_s)
        pace->next_send_us -= bytes * US_PER_S / pace->limit_bytes_per_s;
}

static uint64_t base_us(const struct pace *pace)
{
    return MAX(pace->round_trip_us, pace->latency_us);
}

uint64_t pace_bytes_in(uint64_t rate, uint64_t time_us)
{
    return (uint64_t)((double)rate * (double)time_us / US_PER_S);
}

static uint64_t window_for(const struct pace *pace, uint64_t rate)
{
    uint64_t link_bytes = pace_bytes_in(rate, base_us(pace));
    uint64_t covered_us = MIN(base_us(pace) * 5 / 4, LEAST_FLIGHT_US - LEAST_SLACK_US);
    uint64_t slack_bytes = MIN(pace_bytes_in(rate, LEAST_FLIGHT_US - covered_us),
                               CHANNEL_SLACK_BYTES * MAX(pace->channels, 1));
    return pace->cruising ? link_bytes * 5 / 4 + slack_bytes : MAX(3 * link_bytes, slack_bytes);
}

static void end_round(struct pace *pace, uint64_t rate)
{
    /* A round that did not fill the window says nothing of the link, unless it was faster. */
    uint64_t best = pace_rate(pace);
    if (!pace->round_full && rate <= best)
        return;
    pace->rates[pace->rounds++ % PACE_ROUNDS] = rate;
    if (rate > best + best / 5)
        pace->flat_rounds = 0;
    else if (pace->round_full && ++pace->flat_rounds == 3)
        pace->cruising = true;

    /* With next to nothing in flight the delay is not of our making, but a slow server's or other
     * traffic's. Left out of the round trip, it would keep the window shut for good. */
    if (pace->window_bytes == LEAST_WINDOW_BYTES)
        pace->latency_us = pace->round_latency_us;
    if (pace->cruising)
        pace->window_bytes = MAX(window_for(pace, pace_rate(pace)), LEAST_WINDOW_BYTES);
}

void pace_delivered(struct pace *pace, size_t bytes, uint64_t sent_us, uint64_t now_us)
{
    uint64_t latency_us = now_us - sent_us;
    pace->flight_bytes -= bytes;
    pace->delivered_bytes += bytes;
    pace->latency_us = MIN(pace->latency_us, latency_us);
    pace->round_latency_us =
        pace->round_bytes ? MIN(pace->round_latency_us, latency_us) : latency_us;
    pace->round_bytes += bytes;
    if (!pace->round_began_us)
        pace->round_began_us = sent_us;

    /* Replies come in bursts, which a round shorter than a request would take for the rate. */
    uint64_t length_us = MAX(base_us(pace), LEAST_ROUND_US) * (pace->cruising ? 2 : 1);
    length_us = MAX(length_us, pace->round_latency_us);
    uint64_t elapsed_us = now_us - pace->round_began_us;
    uint64_t rate = pace->round_bytes * US_PER_S / MAX(elapsed_us, length_us);
    if (!pace->cruising) {
        uint64_t window_bytes = window_for(pace, MAX(rate, pace_rate(pace)));
        pace->window_bytes = MAX(pace->window_bytes, window_bytes);
    }
    if (elapsed_us >= length_us) {
        end_round(pace, rate);
        pace->round_began_us = now_us;
        pace->round_bytes = 0;
        pace->round_full = false;
    }
    pace->window_bytes = MIN(pace->window_bytes, MAX(pace->most_bytes, FIRST_WINDOW_BYTES));
}
