/* The steps after the data has moved: putting the temporary in the target's place, or removing it.
 * At every step, a whole old or a whole new file exists. */
#include "base/error.h"
#include "transfer/copy.h"

#include <stdlib.h>

static void call_on_target(struct copy *copy, enum fs_op op, const char *path, const char *other,
                           void (*next)(struct copy *copy))
{
    copy_call(copy, copy->transfer->to,
              (struct fs_call){.op = op, .path = path, .other = other, .shown = copy->target},
              next);
}

/* Runs `next` once the record is free for another run. */
static void release_record(struct copy *copy, bool keep, void (*next)(struct copy *copy))
{
    if (!copy->record || !copy->record->held) {
        next(copy);
        return;
    }
    copy->step = next;
    copy->pending++;
    record_release(copy->record, keep);
}

static void give_up(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    struct item *item = copy->item;
    if (copy->attempt.verdict != COPY_ALONE) {
        copy_end(copy, HAWSER_ITEM_FAILED);
        return;
    }
    unsigned others = copy->attempt.others;
    transfer->tally.progress.bytes_done -= copy->attempt.done_bytes;
    item->stale = copy->stale;
    if (copy->links_followed)
        item->old.state = OLD_UNKNOWN;
    copy_abandon(copy);
    admit_defer(transfer, item, others);
}

static void removed(struct copy *copy)
{
    struct attempt *attempt = &copy->attempt;
    copy->stale |= attempt->created && copy->code && copy->code != HAWSER_E_NOT_FOUND;
    if (attempt->verdict != COPY_AGAIN) {
        copy->transfer->littered |= copy->stale;
        release_record(copy, copy->stale, give_up);
        return;
    }
    client_log(copy->transfer->operation.client, HAWSER_LOG_INFO, "starting %s again: %s",
               copy->source, copy->error.message);
    copy->transfer->tally.progress.bytes_done -= attempt->done_bytes;
    copy->restarts++;
    if (copy->goes_direct)
        copy->method = WRITE_NEW;
    attempt_begin(copy);
}

static void remove_written(struct copy *copy)
{
    if (copy->attempt.created)
        call_on_target(copy, FS_REMOVE, copy_written_path(copy), NULL, removed);
    else
        removed(copy);
}

static void kept(struct copy *copy)
{
    release_record(copy, true, give_up);
}

/* What an interruption left of a large file stays, for a later run to continue. */
static void discard(struct copy *copy)
{
    const struct attempt *attempt = &copy->attempt;
    struct record *record = copy->record;
    bool interrupted =
        transfer_stopping(copy->transfer) || attempt->done_bytes == attempt->resumed_bytes;
    bool keep = record && record->held && record->body.confirmed.count && interrupted &&
                attempt->verdict != COPY_AGAIN && attempt->posix && !attempt->spoilt &&
                copy->method != WRITE_NEW;
    if (record && !keep)
        ranges_clear(&record->body.confirmed);
    copy->step = keep ? kept : remove_written;
    if (record && record->body.source)
        copy_save(copy);
    copy_wake(copy);
}

static void fail(struct copy *copy)
{
    copy_judge(copy, COPY_FAILED, &copy->error);
    discard(copy);
}

static void delivered(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    hawser_code code = copy->attempt.attrs_code;
    bool asked = transfer->options.preserve || transfer->options.update;
    if (copy->plain)
        host_remember(transfer->to->host, REFUSED_WRITERS, 1);
    if (code && asked)
        site_error(transfer->to, &copy->error, code,
                   "%s was copied, but its mode and time could not be set", copy->target);
    if (code == HAWSER_E_UNSUPPORTED && asked && !transfer->warned_of_attrs) {
        transfer->warned_of_attrs = true;
        client_log(transfer->operation.client, HAWSER_LOG_WARNING, "%s, as the server keeps none",
                   copy->error.message);
    }
    bool failed = code && asked && code != HAWSER_E_UNSUPPORTED;
    copy_end(copy, failed ? HAWSER_ITEM_FAILED : HAWSER_ITEM_COPIED);
}

static void finish(struct copy *copy)
{
    release_record(copy, false, delivered);
}

static bool name_backup(struct copy *copy)
{
    struct buffer backup = {0};
    if (!copy->backup) {
        buffer_printf(&backup, "%s.old", copy->temporary);
        copy->backup = buffer_take(&backup);
    }
    return copy->backup;
}

static void in_place(struct copy *copy)
{
    bool may_be_aside = copy->aside || (copy->plain_rename && copy->transfer->sweeping);
    if (may_be_aside && name_backup(copy))
        call_on_target(copy, FS_REMOVE, copy->backup, NULL, finish);
    else
        finish(copy);
}

static void restored(struct copy *copy)
{
    if (copy->code) {
        copy->transfer->littered = true;
        client_log(copy->transfer->operation.client, HAWSER_LOG_WARNING,
                   "%s was set aside to be replaced; if it is missing, the old file is %s",
                   copy->target, copy->backup);
    }
    discard(copy);
}

static void rename_failed(struct copy *copy)
{
    hawser_code code = copy->code;
    bool denied = code == HAWSER_E_PERMISSION || code == HAWSER_E_UNSUPPORTED;
    if (copy->call.lost || code == HAWSER_E_NO_SPACE || code == HAWSER_E_NOT_FOUND) {
        copy_judge(copy, COPY_FAILED, &copy->error);
    } else if (copy->item->old.state == OLD_PRESENT) {
        copy_suggest_inplace(copy, &copy->error);
        copy_judge(copy, COPY_FAILED, &copy->error);
    } else {
        copy->transfer->to->no_rename |= code == HAWSER_E_UNSUPPORTED;
        copy->goes_direct = true;
        copy_judge(copy, copy->transfer->to->source || denied ? COPY_AGAIN : COPY_FAILED,
                   &copy->error);
    }
    if (copy->aside)
        call_on_target(copy, FS_RENAME, copy->backup, copy_target_path(copy), restored);
    else
        discard(copy);
}

static void rename_temporary(struct copy *copy);

static void target_seen(struct copy *copy)
{
    const struct attrs *found = &copy->call.attrs;
    bool wrong = !copy->code && !copy->link_text && found->has & HAWSER_ATTR_SIZE &&
                 found->size_bytes != copy->attempt.end;
    if (wrong)
        copy->code = site_error(copy->transfer->to, &copy->error, HAWSER_E_NOT_FOUND,
                                "the temporary for %s has gone; copy it again", copy->target);
    if (copy->call.lost || copy->code == HAWSER_E_NOT_FOUND)
        rename_failed(copy);
    else
        in_place(copy);
}

/* The answer to a rename was lost. If the temporary has gone, it took place. */
static void temporary_seen(struct copy *copy)
{
    if (copy->call.lost)
        rename_failed(copy);
    else if (copy->code == HAWSER_E_NOT_FOUND)
        call_on_target(copy, FS_LSTAT, copy_target_path(copy), NULL, target_seen);
    else
        rename_temporary(copy);
}

static void backup_seen(struct copy *copy)
{
    copy->aside = !copy->code || copy->call.lost;
    if (copy->call.lost)
        rename_failed(copy);
    else
        rename_temporary(copy);
}

static void set_aside_done(struct copy *copy)
{
    copy->aside = !copy->code;
    if (copy->call.lost)
        call_on_target(copy, FS_LSTAT, copy->backup, NULL, backup_seen);
    else if (copy->code)
        rename_failed(copy);
    else
        rename_temporary(copy);
}

static void set_aside(struct copy *copy)
{
    call_on_target(copy, FS_RENAME, copy_target_path(copy), copy->backup, set_aside_done);
}

static void renamed(struct copy *copy)
{
    hawser_code code = copy->code;
    if (!code) {
        in_place(copy);
    } else if (copy->call.lost) {
        copy->rename_lost = true;
        call_on_target(copy, FS_LSTAT, copy->temporary, NULL, temporary_seen);
    } else if (code == HAWSER_E_NOT_FOUND && copy->rename_lost) {
        temporary_seen(copy);
    } else if (!copy->plain_rename && copy->transfer->to->source &&
               (code == HAWSER_E_UNSUPPORTED || code == HAWSER_E_PERMISSION)) {
        copy->plain_rename = true;
        rename_temporary(copy);
    } else if (!copy->plain_rename || copy->aside || copy->item->old.state != OLD_PRESENT ||
               code == HAWSER_E_UNSUPPORTED || code == HAWSER_E_NOT_FOUND) {
        rename_failed(copy);
    } else if (!name_backup(copy)) {
        copy_judge_no_memory(copy);
        discard(copy);
    } else if (copy->transfer->sweeping && !copy->rename_lost) {
        call_on_target(copy, FS_REMOVE, copy->backup, NULL, set_aside);
    } else {
        set_aside(copy);
    }
}

static void rename_temporary(struct copy *copy)
{
    const struct site *to = copy->transfer->to;
    copy->plain_rename |= to->source && !(to->server.extensions & SFTP_HAS_POSIX_RENAME);
    call_on_target(copy, copy->plain_rename ? FS_RENAME : FS_REPLACE, copy->temporary,
                   copy_target_path(copy), renamed);
}

/* A refusal to set them matters only if they differ; an object store has the same for all. */
static void owner_compared(struct copy *copy)
{
    const struct attrs *found = &copy->call.attrs, *old = &copy->item->old.attrs;
    uint32_t both = copy->code ? 0 : found->has & old->has;
    bool owner_lost =
        both & HAWSER_ATTR_OWNER && (found->uid != old->uid || found->gid != old->gid);
    bool mode_lost = both & HAWSER_ATTR_MODE && (found->mode ^ old->mode) & 07777 &&
                     !copy->transfer->options.preserve &&
                     copy->attempt.attrs_code != HAWSER_E_UNSUPPORTED;
    if (owner_lost || mode_lost) {
        error_set(&copy->error, HAWSER_E_PERMISSION, "a new file could not be given its %s",
                  owner_lost ? "owner and group" : "mode");
        copy_suggest_inplace(copy, &copy->error);
        fail(copy);
    } else {
        rename_temporary(copy);
    }
}

static void link_examined(struct copy *copy)
{
    if (!copy->call.follows_links) {
        rename_temporary(copy);
        return;
    }
    site_error(copy->transfer->to, &copy->error, HAWSER_E_UNSUPPORTED,
               "cannot replace %s: this server would move or replace what a link leads to, in "
               "place of the link; remove it first",
               copy->target);
    fail(copy);
}

/* The link that the rename would move or replace on a server, or NULL. */
static const char *link_at_stake(const struct copy *copy)
{
    const struct old *old = &copy->item->old;
    if (!copy->transfer->to->source)
        return NULL;
    if (copy->link_text)
        return copy->temporary;
    return old->state == OLD_PRESENT && attrs_is_link(&old->attrs) ? copy_target_path(copy) : NULL;
}

static void attrs_set(struct copy *copy)
{
    const struct attempt *attempt = &copy->attempt;
    if (!copy_going(copy))
        discard(copy);
    else if (copy->method != WRITE_TEMPORARY)
        finish(copy);
    else if (link_at_stake(copy))
        call_on_target(copy, FS_LSTAT, link_at_stake(copy), NULL, link_examined);
    else if (attempt_keeps_old(copy) && (attempt->owner_refused || attempt->attrs_code))
        call_on_target(copy, FS_LSTAT, copy->temporary, NULL, owner_compared);
    else
        rename_temporary(copy);
}

void commit_begin(struct copy *copy)
{
    struct attempt *attempt = &copy->attempt;
    if (copy_going(copy) && !copy->link_text && attempt->done_bytes != attempt->end)
        seal_source_changed(copy);
    if (copy_going(copy) && !copy->link_text) {
        admit_opened(copy->transfer, copy->item);
        if (!attempt->posix)
            seal_by_path(copy);
    }
    copy->step = attrs_set;
    copy_wake(copy);
}
