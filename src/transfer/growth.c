/* How many channels and connections a transfer uses. It starts with what the size and the round
 * trip call for, and adds connections while the channels' windows are what limits it. Beyond that
 * it tries more, and keeps them only if the rate rises. */
#include "transfer/job.h"

#include <stdlib.h>

enum {
    CHANNEL_WINDOW_BYTES = 2 * MIB, /* what one channel moves in a round trip */
    ASSUMED_BYTES_PER_S = 160000000,
    MAX_WIDTH = 8,
    /* On any link, much work is worth a few server processes. */
    FILES_PER_CHANNEL = 512,
    BYTES_PER_CHANNEL = 16 * MIB,
    MAX_WIDTH_FOR_WORK = 3,
    LEAST_PERIOD_MS = 400,
    PERIOD_ROUND_TRIPS = 8,
    PERIODS_TO_PAY = 6, /* a trial is not worth making with less left to do */
    GAIN_PERCENT = 115,
};

static uint64_t bytes_left(const hawser_transfer *transfer)
{
    /* A stream, or a file that is larger than it said, is taken to go on as long again. */
    const hawser_transfer_progress *progress = &transfer->tally.progress;
    return progress->bytes_found > progress->bytes_done
               ? progress->bytes_found - progress->bytes_done
               : transfer->copies.count * progress->bytes_done;
}

static unsigned width_for(const hawser_transfer *transfer, const struct site *site)
{
    const hawser_transfer_options *options = &transfer->options;
    uint64_t rate = MAX(ASSUMED_BYTES_PER_S, pace_rate(&transfer->pace) * 3 / 2 / site->lanes);
    if (options->max_bytes_per_s)
        rate = MIN(rate, options->max_bytes_per_s);
    uint64_t left_bytes = options->dry_run ? 0 : bytes_left(transfer);
    uint64_t bytes = MIN(left_bytes, pace_bytes_in(rate, site->round_trip_us));
    uint64_t for_link = howmany(bytes, CHANNEL_WINDOW_BYTES);
    uint64_t files = transfer_queued(transfer) + transfer->copies.count;
    uint64_t for_work = MAX(howmany(files, FILES_PER_CHANNEL),
                            options->max_bytes_per_s ? 0 : left_bytes / BYTES_PER_CHANNEL);
    return (unsigned)MIN(MAX(for_link, MIN(for_work, MAX_WIDTH_FOR_WORK)), MAX_WIDTH);
}

static bool may_add_connection(const hawser_transfer *transfer, const struct site *site)
{
    unsigned most = client_max_connections(transfer->operation.client, SITE_DEFAULT_CONNECTIONS);
    return transfer->options.mode == HAWSER_TRANSFER_CONNECTIONS && site->redials &&
           site->lanes < MIN(most, host_recall(site->host, REFUSED_CONNECTIONS)) &&
           (site->lanes + 1) * site->lane_width <= SITE_MAX_LANES;
}

/* Returns whether there was anything to add. */
static bool enlarge(hawser_transfer *transfer, struct site *site, size_t index)
{
    struct growth *growth = &transfer->growth;
    growth->before[index].lanes = site->lanes;
    growth->before[index].width = site->lane_width;
    if (!site->source)
        return false;
    if (growth->trial == TRIAL_CHANNELS && site->lane_width < MAX_WIDTH)
        site->lane_width = MIN(2 * site->lane_width, MAX_WIDTH);
    else if (growth->trial == TRIAL_CONNECTION && may_add_connection(transfer, site))
        site->lanes++;
    else
        return false;
    return true;
}

static void begin_trial(hawser_transfer *transfer, uint64_t rate)
{
    struct growth *growth = &transfer->growth;
    growth->rate_before = rate;
    for (; growth->trial != TRIALS_OVER; growth->trial++) {
        bool added = enlarge(transfer, &transfer->sites[0], 0);
        growth->trying = enlarge(transfer, &transfer->sites[1], 1) || added;
        if (growth->trying)
            return;
    }
}

static void end_trial(hawser_transfer *transfer, uint64_t rate)
{
    struct growth *growth = &transfer->growth;
    bool helped = rate * 100 >= growth->rate_before * GAIN_PERCENT;
    client_log(transfer->operation.client, HAWSER_LOG_INFO, "%s %s the rate: %.1f to %.1f MB/s",
               growth->trial == TRIAL_CHANNELS ? "more channels" : "another connection",
               helped ? "raised" : "did not raise", (double)growth->rate_before / 1e6,
               (double)rate / 1e6);
    growth->trying = false;
    if (helped)
        return;
    growth->trial++;
    for (size_t i = 0; i < COUNT_OF(transfer->sites); i++) {
        transfer->sites[i].lanes = growth->before[i].lanes;
        transfer->sites[i].lane_width = growth->before[i].width;
    }
}

/* Every channel is open, and every connection has had the time to get up to speed. */
static bool is_warm(const hawser_transfer *transfer, const struct site *site)
{
    LIST_EACH (node, &site->conduits) {
        const struct conduit *conduit = conduit_of(node);
        if (conduit->state == CONDUIT_OPENING ||
            (conduit->lane && site->loads[conduit->lane].moved_bytes < transfer->pace.window_bytes))
            return false;
    }
    return true;
}

static uint64_t period_ms(const hawser_transfer *transfer)
{
    return MAX(LEAST_PERIOD_MS, PERIOD_ROUND_TRIPS * transfer->pace.round_trip_us / 1000);
}

static bool would_pay(const hawser_transfer *transfer, uint64_t rate)
{
    return rate && bytes_left(transfer) > PERIODS_TO_PAY * rate * period_ms(transfer) / 1000;
}

static bool has_memory_for_more(const struct pace *pace, uint64_t rate)
{
    return pace_bytes_in(rate, pace->round_trip_us) * GAIN_PERCENT / 100 <= pace->most_bytes;
}

static bool fills_its_windows(const hawser_transfer *transfer, const struct site *site)
{
    unsigned channels = site_count(site, CONDUIT_READY);
    uint64_t moved_bytes = pace_bytes_in(pace_rate(&transfer->pace), site->round_trip_us);
    uint64_t percent = 100 * moved_bytes / MAX((uint64_t)channels * CHANNEL_WINDOW_BYTES, 1);
    return channels == site->lanes * MAX_WIDTH && percent >= 90 && percent <= 110;
}

/* Each takes some twenty round trips to get going, so a very long link gets several at once. */
static void add_connections(const hawser_transfer *transfer, struct site *site)
{
    uint64_t bytes =
        MIN(pace_bytes_in(ASSUMED_BYTES_PER_S, site->round_trip_us), transfer->pace.most_bytes);
    uint64_t wanted = MAX(site->lanes + 1, howmany(bytes, MAX_WIDTH * CHANNEL_WINDOW_BYTES));
    while (site->lanes < wanted && may_add_connection(transfer, site))
        site->lanes++;
}

static int compare_rates(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Returns whether a period is over. Its rate is the median of its samples, since TCP pauses now and
 * then. The first period after a change is left for the rate to settle. */
static bool measure(hawser_transfer *transfer, uint64_t *rate)
{
    struct growth *growth = &transfer->growth;
    uint64_t now = now_ms(), elapsed_ms = now - growth->began_ms;
    if (growth->began_ms && elapsed_ms < period_ms(transfer) / GROWTH_SAMPLES)
        return false;
    if (growth->began_ms)
        growth->rates[growth->samples++ % GROWTH_SAMPLES] =
            (transfer->pace.delivered_bytes - growth->began_bytes) * 1000 / elapsed_ms;
    growth->began_ms = now;
    growth->began_bytes = transfer->pace.delivered_bytes;
    if (growth->samples < 2 * GROWTH_SAMPLES)
        return false;
    growth->samples = 0;
    qsort(growth->rates, GROWTH_SAMPLES, sizeof *growth->rates, compare_rates);
    *rate = growth->rates[GROWTH_SAMPLES / 2];
    return true;
}

static void grow(hawser_transfer *transfer)
{
    struct growth *growth = &transfer->growth;
    if (!transfer->pace.cruising || !is_warm(transfer, transfer->from) ||
        !is_warm(transfer, transfer->to)) {
        growth->began_ms = growth->samples = 0;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(transfer->sites) && !growth->trying; i++) {
        struct site *site = &transfer->sites[i];
        if (site->source && fills_its_windows(transfer, site) &&
            would_pay(transfer, pace_rate(&transfer->pace)))
            add_connections(transfer, site);
    }
    uint64_t rate;
    if (growth->trial == TRIALS_OVER || !measure(transfer, &rate))
        return;
    if (growth->trying)
        end_trial(transfer, rate);
    else if (would_pay(transfer, rate) && has_memory_for_more(&transfer->pace, rate))
        begin_trial(transfer, rate);
}

void growth_advance(hawser_transfer *transfer)
{
    const hawser_transfer_options *options = &transfer->options;
    bool single = options->mode == HAWSER_TRANSFER_ONE_CHANNEL || admit_is_tight(transfer) ||
                  transfer_stopping(transfer);
    for (size_t i = 0; i < COUNT_OF(transfer->sites); i++) {
        struct site *site = &transfer->sites[i];
        if (site->source && single)
            site->lanes = site->lane_width = 1;
        else if (site->source)
            site->lane_width = MAX(site->lane_width, width_for(transfer, site));
    }
    if (!single && !options->max_bytes_per_s)
        grow(transfer);
}
