/* The life of a copy, and what its stages share. */
#include "transfer/copy.h"

#include "base/error.h"
#include "base/hash.h"

#include <stdlib.h>

enum { SAVE_MS = 500, MAX_RESTARTS = 1000 };

void copy_wake(struct copy *copy)
{
    list_enqueue(&copy->transfer->ready, &copy->ready);
}

static void on_call(struct fs_call *call, const hawser_error *error)
{
    struct copy *copy = call->owner;
    copy->code = error ? error->code : HAWSER_OK;
    if (error && copy_going(copy))
        copy->error = *error;
    copy->pending--;
    copy_wake(copy);
}

void copy_call(struct copy *copy, struct site *site, struct fs_call call,
               void (*next)(struct copy *copy))
{
    copy->call = call;
    copy->call.done = on_call;
    copy->call.owner = copy;
    copy->step = next;
    copy->pending++;
    site_submit(site, &copy->call);
}

/* A stream cannot be wound back. */
static bool can_start_again(const struct copy *copy)
{
    const struct attempt *attempt = &copy->attempt;
    return !(attempt->source.stream && attempt->source.calls > 1) &&
           !(copy->method == WRITE_STREAM && attempt->target.calls > 1) &&
           copy->restarts < MAX_RESTARTS && !transfer_stopping(copy->transfer);
}

void copy_judge(struct copy *copy, enum verdict verdict, const hawser_error *error)
{
    if (!copy_going(copy))
        return;
    copy->attempt.verdict = can_start_again(copy) ? verdict : COPY_FAILED;
    if (error != &copy->error)
        copy->error = *error;
    copy_wake(copy);
}

void copy_judge_no_memory(struct copy *copy)
{
    transfer_stop_for_memory(copy->transfer);
    copy_judge(copy, COPY_FAILED, &copy->transfer->stop);
}

void copy_fail_for_memory(struct copy *copy)
{
    copy_judge_no_memory(copy);
    commit_begin(copy);
}

void copy_suggest_inplace(const struct copy *copy, hawser_error *error)
{
    hawser_error cause = *error;
    size_t hop_bytes = strlen(cause.hop);
    const char *text = cause.message + (hop_bytes ? hop_bytes + 2 : 0);
    site_error(copy->transfer->to, error, cause.code,
               "cannot replace %.200s safely (%.300s); it is unchanged, and --inplace would write "
               "straight into it",
               copy->target, text);
}

static void count_found(struct copy *copy, uint64_t bytes)
{
    copy->transfer->tally.progress.bytes_found += bytes - copy->found_bytes;
    copy->found_bytes = bytes;
}

void copy_count_unread(struct copy *copy)
{
    uint64_t bytes = copy->found_bytes - MIN(copy->attempt.next, copy->found_bytes);
    copy->transfer->unread_bytes += bytes - copy->unread_bytes;
    copy->unread_bytes = bytes;
}

void copy_set_source(struct copy *copy, const struct attrs *attrs)
{
    struct attrs *known = &copy->item->attrs;
    uint32_t type = attrs_type(known) ? attrs_type(known) : attrs_type(attrs);
    *known = *attrs;
    known->mode = (attrs->mode & ~S_IFMT) | (type ? type : S_IFREG);
    count_found(copy, attrs_file_bytes(known));
    copy_count_unread(copy);
}

void copy_save(struct copy *copy)
{
    struct record *record = copy->record;
    const struct attrs *attrs = &copy->item->attrs;
    list_remove(&copy->unsaved);
    if (!record || !record->held)
        return;
    record->body.in_place = copy->method == WRITE_OVER;
    record->body.source_bytes = attrs->size_bytes;
    record->body.source_mtime = attrs->mtime;
    record->body.source_mtime_ns = attrs->mtime_ns;
    copy->saved_ms = now_ms();
    copy->pending++;
    record_save(record);
}

static struct copy **find_claim(hawser_transfer *transfer, uint64_t claim)
{
    struct copy **link = &transfer->claims[claim % CLAIM_BUCKETS];
    while (*link && (*link)->claim != claim)
        link = &(*link)->next_claim;
    return link;
}

void copy_abandon(struct copy *copy)
{
    struct node *nodes[] = {&copy->listed, &copy->ready, &copy->hungry, &copy->unsaved};
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        list_remove(nodes[i]);
    *find_claim(copy->transfer, copy->claim) = copy->next_claim;
    copy->transfer->unread_bytes -= copy->unread_bytes;
    if (copy->transfer->admission.alone == copy->item)
        copy->transfer->admission.alone = NULL;
    if (copy->record)
        record_body_clear(&copy->record->body);
    free(copy->record);
    free(copy->source);
    free(copy->target);
    free(copy->resolved);
    free(copy->temporary);
    free(copy->backup);
    free(copy->link_text);
    free(copy);
}

static hawser_item_kind kind_of(const struct copy *copy)
{
    uint32_t type = attrs_type(&copy->item->attrs);
    if (type == S_IFREG || copy->attempt.source.site)
        return HAWSER_ITEM_FILE;
    return type == S_IFLNK ? HAWSER_ITEM_LINK : HAWSER_ITEM_OTHER;
}

void copy_end(struct copy *copy, hawser_item_outcome outcome)
{
    hawser_transfer *transfer = copy->transfer;
    struct item *item = copy->item;
    bool failed = outcome == HAWSER_ITEM_FAILED;
    uint64_t bytes =
        outcome == HAWSER_ITEM_COPIED || failed ? copy->attempt.done_bytes : copy->found_bytes;
    count_found(copy, outcome == HAWSER_ITEM_SKIPPED ? 0 : bytes);
    tally_item(transfer, &(hawser_transfer_item){.kind = kind_of(copy),
                                                 .outcome = outcome,
                                                 .source = copy->source,
                                                 .target = copy->target,
                                                 .bytes = bytes,
                                                 .resumed_bytes = copy->attempt.resumed_bytes,
                                                 .error = failed ? &copy->error : NULL});
    copy_abandon(copy);
    item_end(transfer, item);
}

/* Two copies to one target would share a temporary, so they take turns. A server may not tell
 * names apart by case, but then the temporaries differ. */
bool copy_start(hawser_transfer *transfer, struct item *item)
{
    char *target = item_target(transfer, item);
    uint64_t claim = target ? hash_text(transfer->token, target) : 0;
    struct copy **link = find_claim(transfer, claim);
    if (target && *link) {
        free(target);
        return false;
    }
    char *source = target ? item_source(item) : NULL;
    struct copy *copy = source ? calloc(1, sizeof *copy) : NULL;
    if (!copy) {
        free(source);
        free(target);
        transfer_stop_for_memory(transfer);
        item_end(transfer, item);
        return true;
    }
    *link = copy;
    copy->transfer = transfer;
    copy->item = item;
    copy->claim = claim;
    copy->source = source;
    copy->target = target;
    copy->found_bytes = attrs_file_bytes(&item->attrs);
    copy->stale = transfer->sweeping || item->stale;
    copy->step = prepare_source;
    list_append(&transfer->copies, &copy->listed);
    copy_count_unread(copy);
    copy_wake(copy);
    return true;
}

static void run_ready(hawser_transfer *transfer)
{
    for (struct node *node; (node = list_pop(&transfer->ready));) {
        struct copy *copy = CONTAINER_OF(node, struct copy, ready);
        if (copy->step == move_advance || !copy->pending)
            copy->step(copy);
    }
}

static void save_records(hawser_transfer *transfer)
{
    LIST_EACH (node, &transfer->unsaved) {
        struct copy *copy = CONTAINER_OF(node, struct copy, unsaved);
        if (now_ms() < copy->saved_ms + SAVE_MS)
            task_wake_by(&transfer->operation.task, copy->saved_ms + SAVE_MS);
        else if (!copy->record->busy)
            copy_save(copy);
    }
}

void copies_advance(hawser_transfer *transfer, bool all)
{
    for (struct node *node = transfer->copies.first; all && node; node = node->next)
        copy_wake(CONTAINER_OF(node, struct copy, listed));
    run_ready(transfer);
    LIST_EACH (node, &transfer->hungry)
        if (!move_feed(CONTAINER_OF(node, struct copy, hungry)))
            break;
    run_ready(transfer);
    save_records(transfer);
}
