/* How many channels and connections a transfer uses. It starts with what the size and the round
 * trip call for. After that it tries more, and keeps them only if the rate rises. */
#include "transfer/job.h"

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
    uint64_t bytes = MIN(left_bytes, rate * site->round_trip_us / 1000000);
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
           (site->lanes + 1) * site->lane_width <= SITE_MAX_CONDUITS / 2;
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

static void run_trials(hawser_transfer *transfer)
{
    struct growth *growth = &transfer->growth;
    const struct pace *pace = &transfer->pace;
    uint64_t now = now_ms(), elapsed_ms = now - growth->began_ms;
    uint64_t period_ms = MAX(LEAST_PERIOD_MS, PERIOD_ROUND_TRIPS * pace->round_trip_us / 1000);
    bool steady = pace->cruising && !site_count(transfer->from, CONDUIT_OPENING) &&
                  !site_count(transfer->to, CONDUIT_OPENING);
    if (steady && growth->began_ms && elapsed_ms < period_ms)
        return;

    /* The first period after a change is left for the rate to settle. */
    uint64_t bytes = pace->delivered_bytes - growth->began_bytes;
    bool measured = steady && growth->settled;
    growth->settled = steady && growth->began_ms && !measured;
    growth->began_ms = steady ? now : 0;
    growth->began_bytes = pace->delivered_bytes;
    if (measured && growth->trying)
        end_trial(transfer, bytes * 1000 / elapsed_ms);
    else if (measured && bytes && bytes_left(transfer) > PERIODS_TO_PAY * bytes)
        begin_trial(transfer, bytes * 1000 / elapsed_ms);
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
    if (!single && !options->max_bytes_per_s && transfer->growth.trial != TRIALS_OVER)
        run_trials(transfer);
}
