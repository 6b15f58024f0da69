/* A transfer's task: runs each part in turn, and ends the whole. */
#include "transfer/job.h"

#include "base/error.h"

#include <stdlib.h>

enum { CLEAN_UP_MS = 2000, ALL_WINDOWS_BYTES = 36 * MIB };

void error_extend(hawser_error *error, const char *text)
{
    size_t size = strlen(error->message);
    if (size + strlen(text) < sizeof error->message)
        stpcpy(error->message + size, text);
}

char *transfer_identity(const hawser_transfer *transfer, const struct site *site, const char *path)
{
    struct buffer identity = {0};
    while (path[0] == '.' && path[1] == '/')
        path += 1 + strspn(path + 1, "/");
    if (site->source)
        buffer_printf(&identity, "%s:", site->name);
    else if (*path != '/')
        buffer_printf(&identity, "%s/", transfer->working_folder);
    buffer_add_text(&identity, path);
    return buffer_take(&identity);
}

void transfer_stop(hawser_transfer *transfer, const hawser_error *why)
{
    if (transfer_stopping(transfer))
        return;
    transfer->stop = *why;
    transfer->give_up_ms = now_ms() + CLEAN_UP_MS;
    transfer->streams.changed = true;
    site_fail(&transfer->streams, why);
    task_wake(&transfer->operation.task);
}

void transfer_stop_for_memory(hawser_transfer *transfer)
{
    hawser_error error;
    error_no_memory(&error);
    transfer_stop(transfer, &error);
}

static void on_run_record(void *owner)
{
    hawser_transfer *transfer = owner;
    struct record *record = &transfer->run_record;
    if (transfer->recorded)
        return;
    transfer->recorded = true;
    transfer->sweeping = record->found;
    if (record->found) {
        transfer->token = record->body.token;
        return;
    }
    record->body.token = transfer->token;
    record->body.source = strdup("");
    if (!record->body.source)
        transfer_stop_for_memory(transfer);
    else if (record->held)
        record_save(record);
}

/* The run's own record holds the token that names its temporaries. If the run is killed, the next
 * one of the same job takes the token over, and so finds them. */
static bool claim_run_record(hawser_transfer *transfer)
{
    const hawser_transfer_options *options = &transfer->options;
    transfer->recorded = options->dry_run || options->inplace || options->output_fd >= 0;
    if (transfer->recorded)
        return true;
    char *source = transfer_identity(transfer, transfer->from, transfer->sources.items[0]);
    char *target = transfer_identity(transfer, transfer->to, transfer->target);
    struct buffer job = {0};
    if (source && target)
        buffer_printf(&job, "run\n%s\n%s", source, target);
    free(source);
    free(target);
    transfer->recorded = !job.size;
    transfer->run_record =
        (struct record){.body.target = buffer_take(&job), .done = on_run_record, .owner = transfer};
    if (!transfer->recorded)
        record_claim(&transfer->run_record, &transfer->records);
    return !transfer->recorded;
}

static bool begin(hawser_transfer *transfer)
{
    struct task *task = &transfer->operation.task;
    transfer->tally.began_ms = transfer->tally.sampled_ms = now_ms();
    transfer->streams.task = task;
    transfer->records.fs = fs_local_new(task);
    const char *names[] = {transfer->from->name, transfer->to->name};
    bool whole = transfer->records.fs && site_adopt(&transfer->streams, fs_stream_new(task)) &&
                 hosts_join(&transfer->membership, task, names);
    for (size_t i = 0; i < COUNT_OF(transfer->sites); i++) {
        struct site *site = &transfer->sites[i];
        site->task = task;
        site->options = &transfer->options;
        site->host = transfer->membership.host[i];
        site->lanes = site->lane_width = 1;
        if (whole && !site->source && (site == transfer->from || site == transfer->to))
            whole = site_adopt(site, fs_local_new(task));
    }
    return whole && claim_run_record(transfer);
}

static void watch_deadlines(hawser_transfer *transfer)
{
    struct task *task = &transfer->operation.task;
    uint32_t timeout_ms = transfer->options.timeout_ms;
    hawser_error error;
    if (timeout_ms && !transfer->deadline_ms && transfer->from->reached && transfer->to->reached)
        transfer->deadline_ms = now_ms() + timeout_ms;
    if (transfer_stopping(transfer))
        return;
    if (operation_cancelled(&transfer->operation)) {
        error_set(&error, HAWSER_E_CANCELLED, "the copy was cancelled");
        transfer_stop(transfer, &error);
    } else if (transfer->deadline_ms && now_ms() >= transfer->deadline_ms) {
        site_error(transfer->to->source ? transfer->to : transfer->from, &error, HAWSER_E_TIMEOUT,
                   "the copy did not end within %.4g s; allow it more (--timeout), and --resume",
                   timeout_ms / 1000.0);
        transfer_stop(transfer, &error);
    } else {
        task_wake_by(task, transfer->deadline_ms);
    }
}

/* The destination gets a moment for the temporaries to be removed. */
static void wind_down(hawser_transfer *transfer)
{
    struct site *to = transfer->to;
    if (transfer->from != to)
        site_fail(transfer->from, &transfer->stop);
    if (now_ms() >= transfer->give_up_ms || client_closing(transfer->operation.client) ||
        !to->reached || to->lost.code)
        site_fail(to, &transfer->stop);
    else
        task_wake_by(&transfer->operation.task, transfer->give_up_ms);
}

/* Only new ground counts, so that a file that starts again and again does not redial for ever. */
static void note_progress(hawser_transfer *transfer)
{
    uint64_t reach = transfer->tally.progress.bytes_done + transfer->tally.ended_items;
    if (reach > transfer->furthest)
        transfer->from->progress_ms = transfer->to->progress_ms = now_ms();
    transfer->furthest = MAX(transfer->furthest, reach);
}

static void work(hawser_transfer *transfer)
{
    struct site *from = transfer->from, *to = transfer->to;
    bool changed = from->changed || to->changed || transfer->streams.changed;
    from->changed = to->changed = transfer->streams.changed = false;
    transfer->pace.round_trip_us = (uint64_t)from->round_trip_us + to->round_trip_us;
    transfer->pace.channels = MAX(from->conduits.count, to->conduits.count);
    transfer->pace.most_bytes = ALL_WINDOWS_BYTES / hosts_members(&transfer->membership);

    if (transfer->recorded)
        plan_advance(transfer);
    copies_advance(transfer, changed);
    walk_advance(transfer);
    admit_advance(transfer);
    growth_advance(transfer);
    note_progress(transfer);
    if (transfer->plan.ready && !plan_done(transfer) && transfer_idle(transfer))
        task_wake(&transfer->operation.task);
}

static bool is_over(hawser_transfer *transfer)
{
    struct record *record = &transfer->run_record;
    if (!plan_done(transfer) || !transfer_idle(transfer) || record->busy)
        return false;
    if (record->held) {
        bool unfinished = transfer_stopping(transfer) || transfer->tally.progress.files_failed;
        record_release(record, transfer->littered || (transfer->sweeping && unfinished));
    }
    struct fs *records = transfer->records.fs;
    return (!records || !records->type->busy(records)) && site_quiet(&transfer->sites[0]) &&
           site_quiet(&transfer->sites[1]);
}

static void finish(hawser_transfer *transfer)
{
    tally_advance(transfer, true);
    hosts_leave(&transfer->membership);
    site_clear(&transfer->sites[0]);
    site_clear(&transfer->sites[1]);
    site_clear(&transfer->streams);
    plan_clear(&transfer->plan);
    if (transfer->records.fs)
        transfer->records.fs->type->free(transfer->records.fs);
    operation_finish(&transfer->operation);
}

void transfer_advance(struct operation *operation)
{
    hawser_transfer *transfer = CONTAINER_OF(operation, hawser_transfer, operation);
    struct site *sites[] = {&transfer->sites[0], &transfer->sites[1], &transfer->streams};
    if (!transfer->streams.task && !begin(transfer)) {
        transfer_stop_for_memory(transfer);
        finish(transfer);
        return;
    }

    struct fs *records = transfer->records.fs;
    records->type->run(records);
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        site_run(sites[i]);
        if (sites[i]->error.code)
            transfer_stop(transfer, &sites[i]->error);
    }
    watch_deadlines(transfer);
    work(transfer);
    if (is_over(transfer)) {
        finish(transfer);
        return;
    }
    if (transfer_stopping(transfer))
        wind_down(transfer);
    for (size_t i = 0; i < COUNT_OF(sites); i++)
        site_flush(sites[i]);
    records->type->flush(records);
    tally_advance(transfer, false);
}
