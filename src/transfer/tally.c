/* Counts what happens, and carries it to the caller's thread. */
#include "base/error.h"
#include "transfer/job.h"

#include <stdlib.h>

enum { MAX_UNDELIVERED = 4096, PROGRESS_MS = 100, SAMPLE_MS = 500, SMOOTHING_MS = 2000 };

/* Followed by its error, if it has one, and its two paths. */
struct item_event {
    struct node node;
    hawser_transfer_item item;
    hawser_error error[];
};

void tally_found(hawser_transfer *transfer, const struct attrs *attrs)
{
    transfer->tally.progress.files_found++;
    transfer->tally.progress.bytes_found += attrs_file_bytes(attrs);
}

static void queue(hawser_transfer *transfer, const hawser_transfer_item *item)
{
    size_t errors = item->error != NULL;
    struct item_event *event = malloc(sizeof *event + errors * sizeof *item->error +
                                      strlen(item->source) + strlen(item->target) + 2);
    if (!event) {
        transfer_stop_for_memory(transfer);
        return;
    }
    char *source = (char *)(event->error + errors);
    char *target = stpcpy(source, item->source) + 1;
    stpcpy(target, item->target);
    *event = (struct item_event){.item = *item};
    event->item.source = source;
    event->item.target = target;
    if (errors)
        event->item.error = memcpy(event->error, item->error, sizeof *item->error);
    list_append(&transfer->tally.unsent, &event->node);
    transfer->tally.undelivered++;
}

void tally_item(hawser_transfer *transfer, const hawser_transfer_item *item)
{
    struct tally *tally = &transfer->tally;
    if (item->error) {
        /* What the end of the whole transfer cut short is told once, in `on_done`. */
        if (transfer_stopping(transfer) && item->error->code == transfer->stop.code)
            return;
        if (!tally->progress.files_failed++)
            tally->first_failure = *item->error;
        tally->progress.files_found += item->kind == HAWSER_ITEM_FOLDER;
    } else if (item->kind != HAWSER_ITEM_FOLDER) {
        bool skipped = item->outcome == HAWSER_ITEM_SKIPPED;
        *(skipped ? &tally->progress.files_skipped : &tally->progress.files_copied) += 1;
    }
    tally->ended_items++;
    if (transfer->options.on_item)
        queue(transfer, item);
}

bool tally_is_behind(const hawser_transfer *transfer)
{
    return transfer->tally.undelivered >= MAX_UNDELIVERED;
}

static void sample_rate(struct tally *tally, uint64_t now)
{
    uint64_t elapsed_ms = now - tally->sampled_ms;
    if (elapsed_ms < SAMPLE_MS)
        return;
    uint64_t rate = (tally->moved_bytes - tally->sampled_bytes) * 1000 / elapsed_ms;
    uint64_t old_ms = tally->sampled_bytes ? SMOOTHING_MS : 0;
    tally->progress.bytes_per_s =
        (tally->progress.bytes_per_s * old_ms + rate * elapsed_ms) / (old_ms + elapsed_ms);
    tally->sampled_ms = now;
    tally->sampled_bytes = tally->moved_bytes;
}

static void survey(const hawser_transfer *transfer, hawser_transfer_progress *progress)
{
    progress->found_all = transfer->plan.ready && !transfer->plan.step &&
                          !transfer_stopping(transfer) && !transfer->walk.waiting.first &&
                          !transfer->walk.active.first && !transfer->unexamined;
    progress->redialling = false;
    progress->redials = progress->channels = progress->connections = 0;
    for (size_t i = 0; i < COUNT_OF(transfer->sites); i++) {
        const struct site *site = &transfer->sites[i];
        uint64_t lanes = 0;
        progress->redialling |= site->lost.code && !site->error.code;
        progress->redials += site->losses;
        LIST_EACH (node, &site->conduits) {
            const struct conduit *conduit = conduit_of(node);
            if (conduit->session && conduit->state == CONDUIT_READY) {
                progress->channels++;
                lanes |= (uint64_t)1 << conduit->lane;
            }
        }
        progress->connections += (unsigned)__builtin_popcountll(lanes);
    }
}

static bool differs(const hawser_transfer_progress *a, const hawser_transfer_progress *b)
{
    return a->files_found != b->files_found || a->files_copied != b->files_copied ||
           a->files_skipped != b->files_skipped || a->files_failed != b->files_failed ||
           a->bytes_found != b->bytes_found || a->bytes_done != b->bytes_done ||
           a->found_all != b->found_all || a->redialling != b->redialling ||
           a->redials != b->redials || a->channels != b->channels;
}

void tally_advance(hawser_transfer *transfer, bool last)
{
    struct tally *tally = &transfer->tally;
    hawser_transfer_progress *progress = &tally->progress;
    uint64_t now = now_ms();
    bool show = false;
    if (last || transfer->options.on_progress) {
        survey(transfer, progress);
        sample_rate(tally, now);
        progress->elapsed_ms = now - tally->began_ms;
        show = !last && differs(progress, &tally->shown);
    }
    if (last)
        progress->bytes_per_s = tally->moved_bytes * 1000 / MAX(progress->elapsed_ms, 1);
    if (show && now < tally->shown_ms + PROGRESS_MS) {
        task_wake_by(&transfer->operation.task, tally->shown_ms + PROGRESS_MS);
        show = false;
    }
    if (!show && !tally->unsent.first)
        return;

    pthread_mutex_lock(&tally->lock);
    while (tally->unsent.first)
        list_append(&tally->items, list_pop(&tally->unsent));
    if (show) {
        tally->shown = *progress;
        tally->shown_ms = now;
        tally->fresh = true;
    }
    pthread_mutex_unlock(&tally->lock);
    operation_post(&transfer->operation);
}

void tally_deliver(hawser_transfer *transfer)
{
    struct tally *tally = &transfer->tally;
    const hawser_transfer_options *options = &transfer->options;
    struct list items = {0};
    pthread_mutex_lock(&tally->lock);
    while (tally->items.first)
        list_append(&items, list_pop(&tally->items));
    hawser_transfer_progress progress = tally->shown;
    bool fresh = tally->fresh;
    tally->fresh = false;
    pthread_mutex_unlock(&tally->lock);

    size_t count = items.count;
    for (struct node *node; (node = list_pop(&items));) {
        struct item_event *event = CONTAINER_OF(node, struct item_event, node);
        options->on_item(options->user, &event->item);
        free(event);
    }
    if (atomic_fetch_sub(&tally->undelivered, count) >= MAX_UNDELIVERED)
        task_wake(&transfer->operation.task);
    if (fresh)
        options->on_progress(options->user, &progress);
}
