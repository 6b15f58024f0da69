/* The end of moving: checks that the source stood still, and finishes the target. On a POSIX server
 * these calls follow the last read and write without waiting for them. */
#include "transfer/copy.h"

static bool has_all(const struct copy *copy)
{
    return copy->attempt.end != END_UNKNOWN && !copy->attempt.unread &&
           copy->attempt.next >= copy->attempt.end;
}

bool seal_source_done(const struct copy *copy)
{
    const struct side *source = &copy->attempt.source;
    if (!has_all(copy) || source->stream)
        return has_all(copy);
    LIST_EACH (node, &source->grips) {
        const struct grip *grip = grip_of(node);
        if (grip->checking || (grip->usable && grip->stamp != source->calls))
            return false;
    }
    return source->settled == source->calls;
}

void seal_source_changed(struct copy *copy)
{
    hawser_error error;
    site_error(copy->transfer->from, &error, HAWSER_E_CHANGED,
               "%s changed while it was read; copy it when it is still, or accept that with "
               "--allow-changing",
               copy->source);
    copy->attempt.spoilt = copy->mistrusted = true;
    copy_judge(copy, copy->changes++ ? COPY_FAILED : COPY_AGAIN, &error);
}

static bool differs(const struct attrs *a, const struct attrs *b)
{
    uint32_t both = a->has & b->has;
    return (both & HAWSER_ATTR_SIZE && a->size_bytes != b->size_bytes) ||
           (both & HAWSER_ATTR_TIMES && (a->mtime != b->mtime || a->mtime_ns != b->mtime_ns));
}

void seal_compare(struct grip *grip, const struct attrs *found)
{
    struct copy *copy = grip->copy;
    const struct attrs *known = &copy->item->attrs;
    bool at_open = !grip->stamp;
    if (!differs(known, found))
        return;
    if (at_open && grip->first && !copy->attempt.resumed_bytes && !copy->attempt.read_end) {
        copy_set_source(copy, found);
        return;
    }
    /* A log that has shrunk by the time that it is opened again is another file. */
    bool tolerated = copy->transfer->options.allow_changing &&
                     (!at_open || found->size_bytes >= known->size_bytes);
    if (!tolerated || (at_open && grip->first))
        seal_source_changed(copy);
}

static void check_source(struct copy *copy)
{
    struct side *source = &copy->attempt.source;
    bool done = seal_source_done(copy);
    bool due = !done && !source->stream && (site_is_posix(source->site) || !copy->attempt.unread) &&
               move_all_asked(copy);
    LIST_EACH (node, &source->grips) {
        struct grip *grip = grip_of(node);
        if (due && grip->usable && !grip->closing && !grip->dead && !grip->checking &&
            grip->stamp != source->calls) {
            grip->stamp = source->calls;
            grip_check(grip);
        }
        bool brief = !copy->attempt.careful && !source->site->source;
        if (done || (brief && grip->stamp == source->calls))
            grip_close(grip);
    }
}

static struct attrs final_attrs(const struct copy *copy)
{
    const hawser_transfer_options *options = &copy->transfer->options;
    const struct attrs *source = &copy->item->attrs, *old = &copy->item->old.attrs;
    struct attrs attrs = {.atime = source->atime, .mtime = source->mtime};
    if (options->preserve || options->update)
        attrs.has = source->has & HAWSER_ATTR_TIMES;
    bool lent_write = copy->attempt.created_mode && source->has & HAWSER_ATTR_MODE &&
                      !(source->mode & 0200) && copy->item->old.state != OLD_PRESENT;
    if (options->preserve && source->has & HAWSER_ATTR_MODE)
        attrs.mode = source->mode & 0777;
    else if (attempt_keeps_old(copy) && old->has & HAWSER_ATTR_MODE)
        attrs.mode = old->mode & 07777;
    else if (lent_write)
        attrs.mode = copy->attempt.created_mode & 0577;
    else
        return attrs;
    attrs.has |= HAWSER_ATTR_MODE;
    return attrs;
}

/* A change of owner clears the set-user-ID bit, so it is a call of its own, ahead of the mode. */
static unsigned describe_finish(const struct copy *copy, struct attrs attrs[FINISH_CALLS])
{
    const struct attrs *old = &copy->item->old.attrs;
    const struct attempt *attempt = &copy->attempt;
    unsigned count = 0;
    memset(attrs, 0, FINISH_CALLS * sizeof *attrs);
    if (copy->method == WRITE_STREAM)
        return 0;
    if (copy->method == WRITE_OVER && !attempt->truncated &&
        (old->size_bytes > attempt->end || copy->restarts))
        attrs[FINISH_SIZE] = (struct attrs){.has = HAWSER_ATTR_SIZE, .size_bytes = attempt->end};
    if (attempt_keeps_old(copy))
        attrs[FINISH_OWNER] =
            (struct attrs){.has = old->has & HAWSER_ATTR_OWNER, .uid = old->uid, .gid = old->gid};
    attrs[FINISH_MODE] = final_attrs(copy);
    attrs[FINISH_SYNC].has = copy->transfer->options.sync && attempt->posix;
    for (size_t i = 0; i < FINISH_CALLS; i++)
        count += attrs[i].has != 0;
    return count;
}

static void note_finish(struct copy *copy, const struct fs_call *call, const hawser_error *error)
{
    if (!error)
        return;
    if (call == &copy->finish[FINISH_OWNER]) {
        copy->attempt.owner_refused = true;
    } else if (call == &copy->finish[FINISH_MODE]) {
        copy->attempt.attrs_code = error->code;
    } else if (call == &copy->finish[FINISH_SIZE] || error->code != HAWSER_E_UNSUPPORTED) {
        copy->attempt.scattered |= call == &copy->finish[FINISH_SIZE];
        move_target_failed(copy, error);
    }
}

static void on_finished_by_handle(struct fs_call *call, const hawser_error *error)
{
    struct grip *grip = call->owner;
    if (!grip_completed(grip, call, error) && grip->open_ok)
        note_finish(grip->copy, call, error);
}

static void on_finished_by_path(struct fs_call *call, const hawser_error *error)
{
    struct copy *copy = call->owner;
    if (call->lost)
        copy_judge(copy, COPY_FAILED, error);
    note_finish(copy, call, error);
    copy->pending--;
    copy_wake(copy);
}

static void finish_target(struct copy *copy, struct grip *grip)
{
    struct attrs attrs[FINISH_CALLS];
    describe_finish(copy, attrs);
    for (size_t i = 0; i < FINISH_CALLS; i++) {
        struct fs_call *call = &copy->finish[i];
        if (!attrs[i].has)
            continue;
        if (grip) {
            *call = (struct fs_call){.op = i == FINISH_SYNC ? FS_SYNC : FS_FSETSTAT,
                                     .attrs = attrs[i],
                                     .done = on_finished_by_handle,
                                     .owner = grip};
            grip_submit(grip, call);
        } else {
            *call = (struct fs_call){.op = FS_SETSTAT,
                                     .path = copy_written_path(copy),
                                     .shown = copy->target,
                                     .attrs = attrs[i],
                                     .done = on_finished_by_path,
                                     .owner = copy};
            copy->pending++;
            site_submit(copy->transfer->to, call);
        }
    }
}

void seal_by_path(struct copy *copy)
{
    finish_target(copy, NULL);
}

/* The grip that is to close last, once all the others are closing. */
static struct grip *last_grip(struct side *target)
{
    struct grip *last = NULL;
    LIST_EACH (node, &target->grips) {
        struct grip *grip = grip_of(node);
        if (grip->seals)
            return NULL;
        if (!last && grip->usable && !grip->closing && !grip->dead)
            last = grip;
    }
    for (struct node *node = target->grips.first; last && node; node = node->next)
        if (grip_of(node) != last)
            grip_close(grip_of(node));
    return last;
}

static void seal_target(struct copy *copy)
{
    struct attempt *attempt = &copy->attempt;
    struct side *target = &attempt->target;
    if (target->settled == target->calls) {
        LIST_EACH (node, &target->grips)
            grip_close(grip_of(node));
        return;
    }
    /* Times that followed a failed write would let `update` take the target for whole. */
    bool may_follow_writes = attempt->posix && copy->method == WRITE_TEMPORARY;
    if (!has_all(copy) || attempt->unwritten || (!may_follow_writes && attempt->pieces.first))
        return;
    if (!target->grips.first && !target->site->source)
        grip_open(copy, target);
    struct attrs attrs[FINISH_CALLS];
    struct grip *grip = last_grip(target);
    /* A write that lands through another grip would undo the times. */
    if (!grip || grip->checking || (target->grips.count > 1 && describe_finish(copy, attrs)))
        return;
    grip->seals = true;
    grip->stamp = target->calls;
    if (attempt->posix)
        finish_target(copy, grip);
    grip_close(grip);
}

void seal_advance(struct copy *copy)
{
    check_source(copy);
    seal_target(copy);
}
