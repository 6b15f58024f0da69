/* Sets up one attempt at a copy: its temporary, its resume record, and how its sides are treated.
 */
#include "base/error.h"
#include "transfer/copy.h"

#include <stdlib.h>
#include <uv.h>

static bool is_large(const struct copy *copy)
{
    return copy->found_bytes >= LARGE_FILE_BYTES;
}

bool attempt_keeps_old(const struct copy *copy)
{
    const struct old *old = &copy->item->old;
    return copy->method == WRITE_TEMPORARY && old->state == OLD_PRESENT &&
           !attrs_is_link(&old->attrs);
}

static void link_made(struct copy *copy)
{
    if (copy->call.lost) {
        /* Look again: it may be there now. */
        copy->item->old.state = OLD_UNKNOWN;
        copy->attempt.created = copy->method == WRITE_TEMPORARY;
        copy_judge(copy, COPY_AGAIN, &copy->error);
    } else if (copy->code) {
        copy_judge(copy, COPY_FAILED, &copy->error);
    } else {
        copy->attempt.created = true;
    }
    commit_begin(copy);
}

static void begin_moving(struct copy *copy)
{
    if (!copy->link_text) {
        copy->step = move_advance;
        copy_wake(copy);
        return;
    }
    copy_call(copy, copy->transfer->to,
              (struct fs_call){.op = FS_SYMLINK,
                               .path = copy_written_path(copy),
                               .other = copy->link_text,
                               .shown = copy->target},
              link_made);
}

static void remove_stale(struct copy *copy)
{
    bool stale = copy->stale && copy->temporary;
    copy->stale = false;
    if (stale)
        copy_call(copy, copy->transfer->to,
                  (struct fs_call){.op = FS_REMOVE, .path = copy->temporary}, begin_moving);
    else
        begin_moving(copy);
}

static bool can_resume(const struct copy *copy, const char *source)
{
    const struct record_body *body = &copy->record->body;
    const struct attrs *attrs = &copy->item->attrs;
    return copy->transfer->options.resume && copy->record->found && copy->attempt.posix &&
           body->confirmed.count && body->in_place == (copy->method == WRITE_OVER) &&
           attrs->has & HAWSER_ATTR_TIMES && strcmp(body->source, source) == 0 &&
           body->source_bytes == attrs->size_bytes && body->source_mtime == attrs->mtime &&
           body->source_mtime_ns == attrs->mtime_ns &&
           ranges_end(&body->confirmed) <= attrs->size_bytes;
}

static void warn_without_record(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    hawser_error error;
    if (!copy->record->errno_value || transfer->warned_of_records)
        return;
    transfer->warned_of_records = true;
    error_system(&error, copy->record->errno_value, "cannot keep a resume record");
    client_log(transfer->operation.client, HAWSER_LOG_WARNING,
               "%s; if this run is killed, --resume will start again. Set XDG_STATE_HOME to a "
               "folder that can be written",
               error.message);
}

static void record_claimed(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    struct record *record = copy->record;
    struct record_body *body = &record->body;
    warn_without_record(copy);
    if (!record->found)
        body->token = transfer->token;
    /* The run that holds the record may have the same token. */
    if (record->taken && uv_random(NULL, NULL, &body->token, sizeof body->token, 0, NULL) != 0)
        body->token ^= now_us();

    char *source = transfer_identity(transfer, transfer->from, copy->source);
    copy->temporary = record_temporary(body->token, copy_target_path(copy));
    bool resume = source && can_resume(copy, source);
    free(body->source);
    body->source = source;
    if (!source || !copy->temporary) {
        copy->attempt.created = record->found;
        copy_fail_for_memory(copy);
    } else if (resume) {
        struct attempt *attempt = &copy->attempt;
        attempt->done_bytes = attempt->resumed_bytes = ranges_bytes(&body->confirmed);
        attempt->created = copy->method == WRITE_TEMPORARY;
        transfer->tally.progress.bytes_done += attempt->done_bytes;
        begin_moving(copy);
    } else {
        copy->stale |= record->found;
        ranges_clear(&body->confirmed);
        copy->step = remove_stale;
        copy_save(copy);
        copy_wake(copy);
    }
}

static void on_record(void *owner)
{
    struct copy *copy = owner;
    copy->pending--;
    copy_wake(copy);
}

static void claim_record(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    char *target = transfer_identity(transfer, transfer->to, copy_target_path(copy));
    copy->record = target ? malloc(sizeof *copy->record) : NULL;
    if (!copy->record) {
        free(target);
        copy_fail_for_memory(copy);
        return;
    }
    *copy->record = (struct record){.body.target = target, .done = on_record, .owner = copy};
    copy->step = record_claimed;
    copy->pending++;
    record_claim(copy->record, &transfer->records);
}

static void set_up_sides(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    struct attempt *attempt = &copy->attempt;
    struct site *from = transfer->from, *to = transfer->to;
    bool reads_stream = !from->source && attrs_is_special(&copy->item->attrs);
    bool writes_stream = copy->method == WRITE_STREAM;
    attempt->source = (struct side){
        .site = reads_stream ? &transfer->streams : from, .stream = reads_stream, .calls = 1};
    attempt->target = (struct side){.site = writes_stream && !to->source ? &transfer->streams : to,
                                    .stream = writes_stream,
                                    .calls = 1};
    attempt->careful = is_large(copy) || reads_stream || writes_stream || copy->mistrusted ||
                       copy->method == WRITE_OVER;
    attempt->posix = !writes_stream && !copy->plain && site_is_posix(to) &&
                     host_recall(to->host, REFUSED_WRITERS) > 1;
    attempt->source.narrow = !from->source || transfer->options.allow_changing;
    attempt->target.narrow = !to->source || !attempt->posix;
}

void attempt_begin(struct copy *copy)
{
    copy->attempt = (struct attempt){.end = END_UNKNOWN};
    copy_count_unread(copy);
    if (copy->item->old.state == OLD_UNKNOWN && copy->method != WRITE_STREAM) {
        prepare_target(copy);
        return;
    }
    if (!copy->link_text)
        set_up_sides(copy);
    bool recorded = copy->method == WRITE_TEMPORARY || copy->method == WRITE_OVER;
    if (is_large(copy) && recorded && !copy->temporary) {
        claim_record(copy);
        return;
    }
    if (copy->method == WRITE_TEMPORARY && !copy->temporary) {
        copy->temporary = record_temporary(copy->transfer->token, copy_target_path(copy));
        if (!copy->temporary) {
            copy_fail_for_memory(copy);
            return;
        }
    }
    remove_stale(copy);
}
