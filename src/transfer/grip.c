/* Opens and closes a copy's source and target, on as many conduits as it is worth. */
#include "base/error.h"
#include "transfer/copy.h"

#include <limits.h>
#include <stdlib.h>

enum { LOSSES_TO_BLAME = 3, LEAST_BYTES_TO_SPREAD = 2 * MIB };

static bool is_target(const struct grip *grip)
{
    return grip->side == &grip->copy->attempt.target;
}

static bool is_live(const struct grip *grip)
{
    return !grip->closing && !grip->dead;
}

unsigned grips_live(const struct side *side)
{
    unsigned count = 0;
    LIST_EACH (node, &side->grips)
        count += is_live(grip_of(node));
    return count;
}

struct lane *grip_lane(const struct grip *grip)
{
    return &grip->side->site->loads[grip->conduit->lane];
}

static bool is_freer(const struct grip *grip, const struct grip *other)
{
    bool full = lane_is_full(grip_lane(grip));
    if (full != lane_is_full(grip_lane(other)))
        return !full;
    return grip->conduit->flight_bytes < other->conduit->flight_bytes;
}

struct grip *grip_pick(struct side *side)
{
    struct grip *best = NULL;
    LIST_EACH (node, &side->grips) {
        struct grip *grip = grip_of(node);
        if (grip->usable && is_live(grip) && (!best || is_freer(grip, best)))
            best = grip;
    }
    return best;
}

void grip_submit(struct grip *grip, struct fs_call *call)
{
    struct copy *copy = grip->copy;
    call->file = &grip->file;
    call->shown = is_target(grip) ? copy->target : copy->source;
    grip->pending++;
    fs_submit(grip->conduit->fs, call);
}

/* Whether the side can be let go of, and opened again later. */
static bool is_movable(const struct grip *grip)
{
    const struct attempt *attempt = &grip->copy->attempt;
    return !is_target(grip) || (attempt->careful && attempt->posix && grip->side->opened);
}

static void lose(struct grip *grip, const hawser_error *error)
{
    struct copy *copy = grip->copy;
    if (grip->dead)
        return;
    grip->dead = true;
    /* A server that dies of one file, while the connection lives, would be restarted for ever. */
    bool blamed = error->scope == HAWSER_SCOPE_CHANNEL && !grips_live(grip->side) &&
                  ++copy->losses >= LOSSES_TO_BLAME;
    if (blamed) {
        copy->attempt.others = UINT_MAX;
        copy_judge(copy, copy->item->alone ? COPY_FAILED : COPY_ALONE, error);
    } else if (!is_movable(grip)) {
        copy_judge(copy, COPY_AGAIN, error);
    }
}

bool grip_completed(struct grip *grip, const struct fs_call *call, const hawser_error *error)
{
    grip->pending--;
    copy_wake(grip->copy);
    if (call->lost)
        lose(grip, error);
    return call->lost;
}

static void on_closed(struct fs_call *call, const hawser_error *error)
{
    struct grip *grip = call->owner;
    if (grip_completed(grip, call, error) || !is_target(grip) || !grip->open_ok || !grip->usable)
        return;
    if (error)
        move_target_failed(grip->copy, error);
    else if (grip->seals)
        grip->side->settled = grip->stamp;
}

void grip_close(struct grip *grip)
{
    if (!is_live(grip) || (!grip->open_ok && !grip->usable))
        return;
    grip->closing = true;
    copy_wake(grip->copy);
    /* Nothing hangs on the answer, which would cost a round trip. */
    if (!is_target(grip) && grip->conduit->session) {
        sftp_close(grip->conduit->session, NULL, &grip->file.handle);
        return;
    }
    grip->close = (struct fs_call){.op = FS_CLOSE, .done = on_closed, .owner = grip};
    grip_submit(grip, &grip->close);
}

/* A target that was written before cannot be written on. */
static void reopen_failed(struct grip *grip, const hawser_error *error)
{
    grip->side->narrow = true;
    if (grips_live(grip->side))
        return;
    grip->copy->attempt.spoilt = true;
    grip->copy->plain |=
        grip->side->site->source && !grip->first && error->code != HAWSER_E_NOT_FOUND;
    copy_judge(grip->copy, COPY_AGAIN, error);
}

/* It shows that this is the file that was written, and that a crash has not shortened it. */
static void target_checked(struct grip *grip, const struct attrs *found, const hawser_error *error)
{
    struct copy *copy = grip->copy;
    if (!error && found->has & HAWSER_ATTR_MODE && !copy->attempt.created_mode)
        copy->attempt.created_mode = found->mode;
    if (grip->usable)
        return;
    if (!error && found->size_bytes >= grip->least_bytes &&
        attrs_file_bytes(found) == found->size_bytes) {
        grip->usable = grip->side->opened = copy->attempt.scattered = true;
        return;
    }
    hawser_error cause;
    site_error(grip->side->site, &cause, HAWSER_E_IO, "part of what was written to %s has gone",
               copy->target);
    grip_close(grip);
    reopen_failed(grip, error ? error : &cause);
}

static void on_checked(struct fs_call *call, const hawser_error *error)
{
    struct grip *grip = call->owner;
    grip->checking = false;
    if (grip_completed(grip, call, error) || !grip->open_ok || !copy_going(grip->copy))
        return;
    if (is_target(grip)) {
        target_checked(grip, &call->attrs, error);
        return;
    }
    grip->side->narrow |= error != NULL;
    grip->side->settled = MAX(grip->side->settled, grip->stamp);
    if (!error)
        seal_compare(grip, &call->attrs);
}

void grip_check(struct grip *grip)
{
    grip->checking = true;
    grip->check = (struct fs_call){.op = FS_FSTAT, .done = on_checked, .owner = grip};
    grip_submit(grip, &grip->check);
}

static bool has_long_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return strlen(slash ? slash + 1 : path) > NAME_MAX;
}

static void create_failed(struct copy *copy, const hawser_error *error)
{
    const struct old *old = &copy->item->old;
    hawser_error told = *error;
    bool denied = error->code == HAWSER_E_PERMISSION || error->code == HAWSER_E_IO ||
                  error->code == HAWSER_E_EXISTS;
    if (error->code == HAWSER_E_UNSUPPORTED && copy->method == WRITE_TEMPORARY && !copy->shared) {
        copy->shared = true;
        copy_judge(copy, COPY_AGAIN, error);
    } else if (denied && copy->method == WRITE_TEMPORARY && old->state != OLD_PRESENT &&
               copy->transfer->to->source) {
        copy->goes_direct = true; /* some drop boxes take only certain names */
        copy_judge(copy, COPY_AGAIN, error);
    } else {
        if (denied && copy->method == WRITE_TEMPORARY && old->state == OLD_PRESENT)
            copy_suggest_inplace(copy, &told);
        else if (denied && copy->method == WRITE_NEW && old->state == OLD_HIDDEN &&
                 !has_long_name(copy->target))
            error_extend(&told, "; if the file exists, --inplace would write straight into it");
        copy_judge(copy, COPY_FAILED, &told);
    }
}

static bool creates(const struct grip *grip)
{
    return is_target(grip) && grip->first && !grip->copy->attempt.resumed_bytes;
}

static void open_failed(struct grip *grip, const hawser_error *error)
{
    struct copy *copy = grip->copy;
    struct side *side = grip->side;
    grip->dead = true;
    if (creates(grip))
        copy->attempt.created = false;
    /* What is in the way may be a link, which another try must not open. */
    if (copy->method == WRITE_OVER && grip->open.flags & HAWSER_OPEN_EXCLUSIVE)
        copy->item->old.state = OLD_UNKNOWN;
    if (!copy_going(copy))
        return;
    if (is_target(grip) && !creates(grip)) {
        reopen_failed(grip, error);
    } else if (grips_live(side)) {
        side->narrow = true;
    } else if (admit_suspects(copy->transfer, copy->item, side->site, error)) {
        copy->attempt.others =
            side->site->source ? side->site->handles : (unsigned)copy->transfer->copies.count / 2;
        copy_judge(copy, COPY_ALONE, error);
    } else if (is_target(grip)) {
        create_failed(copy, error);
    } else {
        copy_judge(copy, COPY_FAILED, error);
    }
}

/* From here on, calls may be made on the file. */
static void take_hold(struct grip *grip)
{
    const struct attempt *attempt = &grip->copy->attempt;
    grip->usable = !is_target(grip) || creates(grip);
    bool wants_mode = attempt->careful && attempt->posix && !(grip->copy->item->attrs.mode & 0200);
    if (!grip->side->stream &&
        (is_target(grip) ? !grip->usable || wants_mode : attempt->careful || !grip->first))
        grip_check(grip);
}

static bool is_instant(const struct side *side)
{
    return !side->site->source && !side->stream;
}

static void on_opened(struct fs_call *call, const hawser_error *error)
{
    struct grip *grip = call->owner;
    struct copy *copy = grip->copy;
    if (grip_completed(grip, call, error)) {
        /* What is there now may be another's, if the server would not say what was there. */
        if (creates(grip) && copy->method == WRITE_NEW && copy->item->old.state == OLD_HIDDEN)
            copy->attempt.created = false;
        return;
    }
    if (error) {
        open_failed(grip, error);
        return;
    }
    grip->open_ok = true;
    grip->side->site->handles++;
    if (!is_instant(grip->side))
        take_hold(grip);
    grip->side->opened |= grip->usable;
}

static bool looks_the_same(const struct attrs *a, const struct attrs *b)
{
    return a->size_bytes == b->size_bytes && a->mtime == b->mtime;
}

/* In place, the file may be the source itself, so where possible it is cut to size only at the
 * end. */
static unsigned create_flags(struct copy *copy)
{
    const struct old *old = &copy->item->old;
    const unsigned create = HAWSER_OPEN_CREATE | HAWSER_OPEN_TRUNCATE;
    if (copy->method == WRITE_STREAM)
        return attrs_type(&old->attrs) == S_IFBLK ? 0 : HAWSER_OPEN_APPEND;
    if (copy->method != WRITE_OVER || old->state == OLD_ABSENT) {
        copy->attempt.created = copy->method != WRITE_OVER;
        copy->item->old.state = copy->method == WRITE_OVER ? OLD_HIDDEN : old->state;
        return create | (copy->shared && copy->method != WRITE_NEW ? 0 : HAWSER_OPEN_EXCLUSIVE);
    }
    bool spare = old->state == OLD_PRESENT &&
                 (copy->attempt.posix || looks_the_same(&old->attrs, &copy->item->attrs));
    return spare ? HAWSER_OPEN_CREATE : create;
}

/* A new file is made with its final mode, so that the umask applies. One that replaces another is
 * no more open than that, even while its group is still ours. */
static uint32_t create_mode(const struct copy *copy)
{
    const struct attrs *source = &copy->item->attrs, *old = &copy->item->old.attrs;
    uint32_t mode = source->has & HAWSER_ATTR_MODE ? source->mode & 0777 : 0666;
    if (attempt_keeps_old(copy) && old->has & HAWSER_ATTR_MODE) {
        uint32_t kept = copy->transfer->options.preserve ? mode : old->mode;
        return (kept & 0707) | (kept & (kept << 3) & 0070) | 0200;
    }
    return copy->attempt.careful && copy->attempt.posix ? mode | 0200 : mode;
}

static void describe_open(struct grip *grip)
{
    struct copy *copy = grip->copy;
    const hawser_transfer_options *options = &copy->transfer->options;
    struct fs_call *call = &grip->open;
    *call = (struct fs_call){.op = FS_OPEN, .done = on_opened, .owner = grip};
    grip->file.fd = is_target(grip) ? options->output_fd : options->input_fd;
    if (!is_target(grip)) {
        call->path = copy->source;
        call->flags = HAWSER_OPEN_READ | (copy->item->parent ? FS_NO_FOLLOW : 0);
        return;
    }
    call->path = copy_written_path(copy);
    call->flags = HAWSER_OPEN_WRITE | (grip->side->stream ? 0 : FS_NO_FOLLOW);
    if (creates(grip)) {
        call->attrs = (struct attrs){.has = HAWSER_ATTR_MODE, .mode = create_mode(copy)};
        call->flags |= create_flags(copy);
        copy->attempt.truncated = call->flags & HAWSER_OPEN_TRUNCATE;
    }
    grip->least_bytes =
        copy->record ? ranges_end(&copy->record->body.confirmed) : copy->attempt.done_bytes;
}

static void open_on(struct copy *copy, struct side *side, struct conduit *conduit)
{
    struct grip *grip = calloc(1, sizeof *grip);
    if (!grip) {
        copy_judge_no_memory(copy);
        return;
    }
    grip->copy = copy;
    grip->side = side;
    grip->conduit = conduit;
    grip->first = !side->opened;
    conduit->users++;
    list_append(&side->grips, &grip->node);
    describe_open(grip);
    grip_submit(grip, &grip->open);
    if (is_instant(side))
        take_hold(grip);
}

void grip_open(struct copy *copy, struct side *side)
{
    struct conduit *conduit = site_pick(side->site);
    if (conduit)
        open_on(copy, side, conduit);
}

static bool has_grip_on(const struct side *side, const struct conduit *conduit)
{
    LIST_EACH (node, &side->grips)
        if (grip_of(node)->conduit == conduit)
            return true;
    return false;
}

/* A target spreads only once it holds something, by which each new grip can know it. */
static void spread(struct copy *copy, struct side *side)
{
    const struct attempt *attempt = &copy->attempt;
    uint64_t left_bytes = attempt->read_end > copy->found_bytes
                              ? attempt->read_end - copy->found_bytes
                              : copy->unread_bytes;
    if (side->narrow || !attempt->careful || left_bytes < LEAST_BYTES_TO_SPREAD ||
        attempt->end != END_UNKNOWN)
        return;
    if (!grip_pick(side) || (side == &attempt->target && !attempt->done_bytes))
        return;
    LIST_EACH (node, &side->site->conduits) {
        struct conduit *conduit = conduit_of(node);
        if (conduit->state == CONDUIT_READY && !has_grip_on(side, conduit))
            open_on(copy, side, conduit);
    }
}

static void free_grip(struct grip *grip)
{
    /* What it read must be covered by a later check. */
    if (!is_target(grip) && grip->stamp != grip->side->calls)
        grip->side->calls += grip->usable && !grip->side->stream;
    grip->side->site->handles -= grip->open_ok;
    grip->conduit->users--;
    free(grip);
}

void grips_tend(struct copy *copy, struct side *side)
{
    for (size_t left = side->grips.count; left; left--) {
        struct grip *grip = grip_of(list_pop(&side->grips));
        enum conduit_state state = grip->conduit->state;
        if (state == CONDUIT_LOST && is_live(grip))
            lose(grip, sftp_session_error(grip->conduit->session));
        bool leaves = state == CONDUIT_LEAVING && copy->attempt.careful && is_movable(grip) &&
                      (site_is_posix(side->site) || !grip->pending);
        if (!copy_going(copy) || leaves)
            grip_close(grip);
        if (!is_live(grip) && !grip->pending)
            free_grip(grip);
        else
            list_append(&side->grips, &grip->node);
    }
    if (copy_going(copy))
        spread(copy, side);
}
