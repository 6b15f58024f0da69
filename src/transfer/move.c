/* Moves a file's data in pieces, each read and then written. The listed size is only a hint: the
 * file ends where a read says so. */
#include "base/error.h"
#include "transfer/copy.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PAGE_BYTES = 4096,
    MAX_PIECE_BYTES = SFTP_MAX_DATA_BYTES / PAGE_BYTES * PAGE_BYTES,
    PROBE_BYTES = 4096, /* of the read that is expected to meet the end */
    HEAD_BYTES = 64,    /* what a piece costs the link besides its data, roughly */
    GRIP_FLIGHT_BYTES = 4 * MIB,
    PROOF_BYTES = 32 * MIB, /* a target that has taken this much out of order can do that */
};

enum piece_state { PIECE_WANTED, PIECE_READING, PIECE_READ, PIECE_WRITING };

struct piece {
    struct node node;
    struct copy *copy;
    enum piece_state state;
    uint64_t offset, sent_us;
    size_t size;
    size_t charged_bytes; /* against the window */
    struct grip *grip;
    struct fs_call call;
};

static struct piece *piece_of(struct node *node)
{
    return CONTAINER_OF(node, struct piece, node);
}

static void count_state(struct piece *piece, unsigned change)
{
    struct attempt *attempt = &piece->copy->attempt;
    attempt->unread += piece->state <= PIECE_READING ? change : 0;
    attempt->unwritten += piece->state <= PIECE_READ ? change : 0;
}

static void set_state(struct piece *piece, enum piece_state state)
{
    count_state(piece, (unsigned)-1);
    piece->state = state;
    count_state(piece, 1);
}

static struct piece *piece_new(struct copy *copy, struct node *before, uint64_t offset, size_t size)
{
    struct piece *piece = malloc(sizeof *piece);
    if (!piece) {
        copy_judge_no_memory(copy);
        return NULL;
    }
    *piece = (struct piece){.copy = copy, .offset = offset, .size = size};
    count_state(piece, 1);
    list_insert(&copy->attempt.pieces, before, &piece->node);
    return piece;
}

static void refund(struct piece *piece, size_t bytes)
{
    piece->charged_bytes -= bytes;
    piece->copy->attempt.flight_bytes -= bytes;
    pace_dropped(&piece->copy->transfer->pace, bytes);
}

static void piece_free(struct piece *piece)
{
    refund(piece, piece->charged_bytes);
    count_state(piece, (unsigned)-1);
    list_remove(&piece->node);
    byte_queue_clear(&piece->call.data);
    free(piece);
}

static void send_piece(struct piece *piece, struct grip *grip, enum piece_state state,
                       void (*done)(struct fs_call *call, const hawser_error *error))
{
    /* What came from a stream cannot be read again after a loss. */
    bool keep = state == PIECE_WRITING && piece->copy->attempt.source.stream;
    piece->call = (struct fs_call){.op = state == PIECE_WRITING ? FS_WRITE : FS_READ,
                                   .flags = keep ? FS_KEEP_DATA : 0,
                                   .offset = piece->offset,
                                   .size = piece->size,
                                   .data = piece->call.data,
                                   .done = done,
                                   .owner = piece};
    set_state(piece, state);
    piece->grip = grip;
    grip->conduit->flight_bytes += piece->size;
    grip_lane(grip)->flight_bytes += piece->size;
    grip->side->calls++;
    grip_submit(grip, &piece->call);
}

/* Returns true if the call was lost. */
static bool piece_returned(struct piece *piece, const hawser_error *error)
{
    piece->grip->conduit->flight_bytes -= piece->size;
    lane_returned(grip_lane(piece->grip), piece->size, piece->grip->side->site->round_trip_us,
                  now_us());
    return grip_completed(piece->grip, &piece->call, error);
}

/* A read of a disk file is short only at its end (draft-ietf-secsh-filexfer-02, section 6.4). So
 * where that and the size agree, a further read is spared. Not all servers keep the rule, and one
 * that caps reads, or a size that is made up, tends to be round. */
static bool trusts_size(const struct copy *copy)
{
    const struct site *site = copy->attempt.source.site;
    return copy->found_bytes % 512 && !site->short_reads &&
           (!site->source || site->server.extensions & SFTP_HAS_LIMITS);
}

static void take_short_read(struct piece *piece, size_t size)
{
    struct copy *copy = piece->copy;
    struct attempt *attempt = &copy->attempt;
    uint64_t end = piece->offset + size;
    if (attempt->source.stream) {
        attempt->next = end;
    } else if (end == copy->found_bytes && size && trusts_size(copy)) {
        attempt->end = MIN(attempt->end, end);
    } else {
        attempt->source.site->short_reads |=
            attempt->source.site->source && end < copy->found_bytes;
        struct piece *rest = piece_new(copy, piece->node.next, end, piece->size - size);
        if (rest) {
            rest->sent_us = piece->sent_us;
            rest->charged_bytes = MIN(rest->size, piece->charged_bytes);
            piece->charged_bytes -= rest->charged_bytes;
        }
    }
    piece->size = size;
    refund(piece, piece->charged_bytes - MIN(piece->charged_bytes, size + HEAD_BYTES));
}

static void on_read(struct fs_call *call, const hawser_error *error)
{
    struct piece *piece = call->owner;
    struct attempt *attempt = &piece->copy->attempt;
    size_t size = call->data.size;
    assert(size <= piece->size);
    set_state(piece, PIECE_WANTED);
    if (piece_returned(piece, error) || piece->grip->dead) {
        byte_queue_clear(&call->data);
    } else if (error) {
        copy_judge(piece->copy, COPY_FAILED, error);
    } else if (call->end) {
        attempt->end = MIN(attempt->end, piece->offset);
        piece_free(piece);
    } else if (size) {
        attempt->read_end = MAX(attempt->read_end, piece->offset + size);
        set_state(piece, PIECE_READ);
        if (size < piece->size)
            take_short_read(piece, size);
    }
}

void move_target_failed(struct copy *copy, const hawser_error *error)
{
    struct attempt *attempt = &copy->attempt;
    hawser_error told = *error;
    bool doubtful = attempt->target.site->source && attempt->scattered && !copy->plain &&
                    attempt->done_bytes - attempt->resumed_bytes < PROOF_BYTES &&
                    error->code != HAWSER_E_NO_SPACE;
    if (!copy_going(copy) || error->code == copy->transfer->stop.code)
        return;
    attempt->spoilt = true;
    copy->plain |= doubtful;
    if (error->code == HAWSER_E_IO && attempt->target.site->source)
        error_extend(&told, "; its disk or quota may be full");
    copy_judge(copy, doubtful ? COPY_AGAIN : COPY_FAILED, &told);
}

static void confirm(struct piece *piece)
{
    struct copy *copy = piece->copy;
    hawser_transfer *transfer = copy->transfer;
    copy->attempt.done_bytes += piece->size;
    transfer->tally.progress.bytes_done += piece->size;
    transfer->tally.moved_bytes += piece->size;
    if (copy->attempt.done_bytes > copy->furthest_bytes) {
        copy->furthest_bytes = copy->attempt.done_bytes;
        copy->losses = 0;
    }
    copy->attempt.flight_bytes -= piece->charged_bytes;
    pace_delivered(&transfer->pace, piece->charged_bytes, piece->sent_us, now_us());
    piece->charged_bytes = 0;
    if (!copy->record || copy->attempt.spoilt)
        return;
    if (!ranges_add(&copy->record->body.confirmed, piece->offset, piece->offset + piece->size))
        copy_judge_no_memory(copy);
    else if (copy->attempt.posix)
        list_enqueue(&transfer->unsaved, &copy->unsaved);
}

static void on_written(struct fs_call *call, const hawser_error *error)
{
    struct piece *piece = call->owner;
    if (piece_returned(piece, error)) {
        set_state(piece, call->flags & FS_KEEP_DATA ? PIECE_READ : PIECE_WANTED);
        return;
    }
    hawser_transfer *transfer = piece->copy->transfer;
    if (error && call->errno_value == EPIPE && transfer->options.output_fd >= 0) {
        hawser_error why;
        error_set(&why, HAWSER_E_CANCELLED, "the reader of the output has gone");
        transfer_stop(transfer, &why);
        copy_judge(piece->copy, COPY_FAILED, &why);
    } else if (error) {
        move_target_failed(piece->copy, error);
    } else {
        confirm(piece);
    }
    piece_free(piece);
}

/* Files are opened late, so that those on this machine are open only for a moment. */
static struct grip *grip_for(struct copy *copy, struct side *side)
{
    if (!grips_live(side) && !side->site->source)
        grip_open(copy, side);
    return grip_pick(side);
}

static struct grip *source_grip(struct copy *copy)
{
    struct side *source = &copy->attempt.source;
    if (copy->attempt.careful || source->site->source || source->calls == 1 || grips_live(source))
        return grip_for(copy, source);
    /* It was closed behind the reads that should have been enough. */
    hawser_error error;
    error_set(&error, HAWSER_E_CHANGED, "%s is not of its listed size", copy->source);
    copy->mistrusted = true;
    copy_judge(copy, COPY_AGAIN, &error);
    return NULL;
}

/* Past the listed size pieces are written in order, as one ahead may yet prove to be the end. */
static void write_piece(struct piece *piece, bool first_in_line)
{
    struct copy *copy = piece->copy;
    struct attempt *attempt = &copy->attempt;
    if (!first_in_line && (!attempt->posix || piece->offset + piece->size > copy->found_bytes))
        return;
    struct grip *grip = grip_for(copy, &attempt->target);
    if (!grip)
        return;
    attempt->scattered |= piece->offset != attempt->write_end;
    attempt->write_end = MAX(attempt->write_end, piece->offset + piece->size);
    send_piece(piece, grip, PIECE_WRITING, on_written);
}

static void dispatch(struct copy *copy)
{
    struct attempt *attempt = &copy->attempt;
    bool first_in_line = true;
    LIST_EACH (node, &attempt->pieces) {
        struct piece *piece = piece_of(node);
        bool resting = piece->state == PIECE_WANTED || piece->state == PIECE_READ;
        if (resting && (!copy_going(copy) || piece->offset >= attempt->end)) {
            piece_free(piece);
            continue;
        }
        struct grip *grip = piece->state == PIECE_WANTED ? source_grip(copy) : NULL;
        if (grip)
            send_piece(piece, grip, PIECE_READING, on_read);
        else if (piece->state == PIECE_READ)
            write_piece(piece, first_in_line);
        first_in_line &= piece->state == PIECE_WRITING;
    }
}

/* Past the listed size, the reads reach as far again as the file has turned out to go. */
static bool wants_more(const struct copy *copy)
{
    const struct attempt *attempt = &copy->attempt;
    uint64_t listed = copy->found_bytes;
    if (attempt->next >= attempt->end)
        return false;
    if (attempt->source.stream)
        return !attempt->unread;
    return attempt->next <= listed ||
           (attempt->read_end > listed && attempt->next <= 2 * attempt->read_end - listed);
}

bool move_all_asked(const struct copy *copy)
{
    if (wants_more(copy))
        return false;
    LIST_EACH (node, &copy->attempt.pieces)
        if (piece_of(node)->state == PIECE_WANTED)
            return false;
    return true;
}

static size_t next_size(const struct copy *copy)
{
    const struct attempt *attempt = &copy->attempt;
    const struct site *from = attempt->source.site, *to = attempt->target.site;
    size_t most = MAX_PIECE_BYTES;
    if (from->source)
        most = MIN(most, from->server.max_read_bytes);
    if (to->source)
        most = MIN(most, to->server.max_write_bytes);
    size_t size = MIN(most, pace_piece_bytes(&copy->transfer->pace));
    if (size > PAGE_BYTES)
        size -= size % PAGE_BYTES;
    if (attempt->source.stream || attempt->next > copy->found_bytes)
        return size;
    uint64_t left = copy->found_bytes - attempt->next;
    if (!left)
        return MIN(size, PROBE_BYTES);
    return left > size ? size : left + (left < most && trusts_size(copy));
}

static void ask(struct copy *copy, struct grip *grip)
{
    struct attempt *attempt = &copy->attempt;
    uint64_t gap_end = UINT64_MAX;
    if (attempt->resumed_bytes) {
        struct range gap = ranges_gap(&copy->record->body.confirmed, attempt->next);
        attempt->next = gap.start;
        gap_end = gap.end;
    }
    bool probe = attempt->next == copy->found_bytes;
    size_t size = MIN(next_size(copy), gap_end - attempt->next);
    struct piece *piece = piece_new(copy, NULL, attempt->next, size);
    if (!piece)
        return;
    piece->sent_us = now_us();
    piece->charged_bytes = (probe && !attempt->source.stream ? 0 : size) + HEAD_BYTES;
    pace_sent(&copy->transfer->pace, piece->charged_bytes, piece->sent_us);
    attempt->flight_bytes += piece->charged_bytes;
    attempt->next += size;
    copy_count_unread(copy);
    send_piece(piece, grip, PIECE_READING, on_read);
    copy_wake(copy);
}

/* What a local file would be opened for can be read at once; anything else has to be open. */
static bool is_ready(const struct copy *copy, struct side *side)
{
    return grip_pick(side) || (!side->site->source && !copy->attempt.careful);
}

/* A channel carries only so much, so the rest of the window is left to files on other channels. */
static bool has_its_share(const struct copy *copy, const struct side *side)
{
    size_t conduits = side->site->conduits.count;
    size_t share_bytes = MAX(GRIP_FLIGHT_BYTES, 2 * copy->transfer->pace.window_bytes / conduits);
    return side->site->source && copy->attempt.flight_bytes >= share_bytes * grips_live(side);
}

static bool may_read(struct copy *copy)
{
    return copy_going(copy) && wants_more(copy) && is_ready(copy, &copy->attempt.source) &&
           is_ready(copy, &copy->attempt.target);
}

static bool within_rate(hawser_transfer *transfer)
{
    if (!transfer->options.max_bytes_per_s)
        return true;
    uint64_t until_us = pace_held_until_us(&transfer->pace, now_us());
    if (until_us)
        task_wake_by(&transfer->operation.task, until_us / 1000 + 1);
    return !until_us;
}

bool move_feed(struct copy *copy)
{
    struct attempt *attempt = &copy->attempt;
    while (may_read(copy)) {
        if (!within_rate(copy->transfer) || !pace_has_room(&copy->transfer->pace))
            return false;
        if (has_its_share(copy, &attempt->source) || has_its_share(copy, &attempt->target))
            return true;
        struct grip *grip = source_grip(copy);
        if (grip)
            ask(copy, grip);
    }
    list_remove(&copy->hungry);
    return true;
}

/* The window may be full of pieces that wait for the very slot that this copy is holding. */
static bool holds_up_others(struct copy *copy)
{
    const struct side *sides[] = {&copy->attempt.source, &copy->attempt.target};
    for (size_t i = 0; i < COUNT_OF(sides) && !copy->attempt.pieces.first; i++)
        if (sides[i]->grips.first &&
            grip_of(sides[i]->grips.first)->conduit->state == CONDUIT_LEAVING)
            return true;
    return false;
}

static bool can_reach(struct side *side)
{
    return grips_live(side) || site_pick(side->site);
}

/* Neither is opened before both can be, or two copies could each hold the slot that the other
 * needs. A careful copy leaves its target alone until the source has opened. */
static void open_sides(struct copy *copy)
{
    struct attempt *attempt = &copy->attempt;
    struct side *source = &attempt->source, *target = &attempt->target;
    bool needs_source = !grips_live(source) && (attempt->careful || source->site->source) &&
                        !seal_source_done(copy);
    bool needs_target = !target->grips.first && target->settled != target->calls &&
                        (attempt->careful ? source->opened : target->site->source != NULL);
    if (needs_source && can_reach(target))
        grip_open(copy, source);
    if (needs_target && (can_reach(source) || seal_source_done(copy)) && copy_going(copy))
        grip_open(copy, target);
}

void move_advance(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    struct attempt *attempt = &copy->attempt;
    if (transfer_stopping(transfer))
        copy_judge(copy, COPY_FAILED, &transfer->stop);
    grips_tend(copy, &attempt->source);
    grips_tend(copy, &attempt->target);
    if (copy_going(copy) && attempt->read_end > attempt->end &&
        (!transfer->options.allow_changing || attempt->write_end > attempt->end))
        seal_source_changed(copy);
    if (copy_going(copy))
        open_sides(copy);
    dispatch(copy);
    if (may_read(copy)) {
        list_enqueue(&transfer->hungry, &copy->hungry);
        struct grip *grip =
            holds_up_others(copy) && within_rate(transfer) ? source_grip(copy) : NULL;
        if (grip)
            ask(copy, grip);
    }
    if (copy_going(copy))
        seal_advance(copy);

    bool whole = seal_source_done(copy) && attempt->target.settled == attempt->target.calls;
    if (attempt->pieces.first || attempt->source.grips.first || attempt->target.grips.first ||
        (copy_going(copy) && !whole))
        return;
    list_remove(&copy->hungry);
    list_remove(&copy->unsaved);
    copy->step = commit_begin;
    copy_wake(copy);
}
