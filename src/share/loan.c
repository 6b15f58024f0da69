/* A lent channel. The pool owns its twin, and does to that what the borrower's owner does. */
#include "base/error.h"
#include "pool/pool.h"
#include "share/lender.h"

#include <stdlib.h>

enum {
    /* Credit for a keystroke is worth no wake-up of its own, unless nothing follows it. */
    CREDIT_DELAY_MS = 20,
    TERM_GRACE_MS = 2000,
    ORPHAN_MS = 10000,
};

enum loan_state {
    LOAN_OFFERED,
    LOAN_GOING, /* opened in its own turn, after whatever followed the GO has been read */
    LOAN_LENT,
    LOAN_ORPHANED,
    LOAN_TERMINATED,
    LOAN_AWAITED, /* it has been killed, or is itself a will */
};

struct loan {
    struct leg leg;
    struct node node;
    struct lender *lender;
    enum loan_state state;
    struct source *source;
    struct channel *twin;
    struct channel_wishes wishes;
    struct buffer facts; /* as last sent */
    bool start_told, end_credited;
    uint64_t due_ms; /* of credit, or of an orphan's next step */
};

static void end(struct loan *loan)
{
    struct lender *lender = loan->lender;
    table_remove(&lender->conduit.channels, loan->leg.id);
    list_remove(&loan->node);
    channel_close(loan->twin);
    source_release(loan->source);
    buffer_free(&loan->facts);
    leg_stop(&loan->leg);
    free(loan);
    task_wake(&lender->operation.task);
}

/* The last byte's credit waits until the twin is flushed, so that the borrower's channel is flushed
 * exactly when its bytes have left the pool. */
static void give_credit(struct loan *loan)
{
    struct leg *leg = &loan->leg;
    struct conduit *conduit = &loan->lender->conduit;
    bool end_owed = loan->wishes.end && !loan->end_credited;
    if (!leg->received_bytes && !end_owed)
        return;
    uint64_t now = now_ms();
    if (!loan->due_ms)
        loan->due_ms = now + CREDIT_DELAY_MS;
    if ((end_owed || now >= loan->due_ms) && channel_flushed(loan->twin)) {
        leg_give_credit(leg, conduit, leg->received_bytes, end_owed);
        loan->end_credited |= end_owed;
        loan->due_ms = 0;
    } else if (leg_owes_much(leg) && channel_room(loan->twin)) {
        leg_give_credit(leg, conduit, leg->received_bytes - 1, false);
        loan->due_ms = now + CREDIT_DELAY_MS;
    }
    if (loan->due_ms > now)
        task_wake_by(&leg->task, loan->due_ms);
}

static void send_facts(struct loan *loan, struct channel_facts facts, bool drained)
{
    hawser_error error;
    if (!drained) {
        facts.ended = facts.failed = false;
        if (facts.state == CHANNEL_CLOSED)
            facts.state = CHANNEL_OPEN;
    }
    if (facts.failed)
        channel_error(loan->twin, &error);
    struct codec codec = {0};
    code_facts(&codec, &facts, &error);
    wire_send_news(&loan->lender->conduit.wire, MESSAGE_FACTS, loan->leg.id, &codec, &loan->facts);
    loan->start_told = facts.state != CHANNEL_WAITING;
}

static bool is_over(const struct channel_facts *facts)
{
    return facts->ended || facts->state == CHANNEL_CLOSED;
}

/* Once the server has sent all, what is left needs no credit: the borrower would hold it too if the
 * connection were its own, and must see the close even if nobody reads. */
static void send_received(struct loan *loan)
{
    struct conduit *conduit = &loan->lender->conduit;
    struct channel_facts facts = channel_facts(loan->twin);
    size_t allowance = leg_allowance(&loan->leg, conduit, !is_over(&facts));
    for (enum channel_stream stream = CHANNEL_OUTPUT; allowance && stream <= CHANNEL_ERRORS;
         stream++) {
        struct byte_queue bytes = {0};
        if (!channel_read(loan->twin, stream, &bytes, allowance))
            continue;
        if (!loan->start_told)
            send_facts(loan, channel_facts(loan->twin), false);
        if (bytes.size >= allowance)
            task_wake(&loan->leg.task);
        leg_send(&loan->leg, conduit, stream == CHANNEL_OUTPUT ? MESSAGE_OUTPUT : MESSAGE_ERRORS,
                 &bytes);
    }
}

static void lend(struct loan *loan)
{
    send_received(loan);
    struct channel_facts facts = channel_facts(loan->twin);
    bool drained = is_over(&facts) && channel_drained(loan->twin, CHANNEL_OUTPUT) &&
                   channel_drained(loan->twin, CHANNEL_ERRORS);
    if (loan->start_told || facts.state != CHANNEL_WAITING)
        send_facts(loan, facts, drained);
    if (facts.state != CHANNEL_CLOSED)
        give_credit(loan);
    conduit_push(&loan->lender->conduit);
    if (drained && facts.state == CHANNEL_CLOSED)
        end(loan);
}

static struct loan *loan_new(struct lender *lender, struct source *source,
                             const struct channel_spec *spec);

static void run_will(struct loan *loan, uint64_t connection_id)
{
    struct channel_spec spec = {.kind = CHANNEL_EXEC,
                                .text = loan->wishes.will,
                                .connection_id = connection_id,
                                .rescue = true};
    struct loan *will = loan_new(loan->lender, loan->source, &spec);
    if (!will)
        return;
    will->state = LOAN_AWAITED;
    will->due_ms = now_ms() + ORPHAN_MS;
    channel_end(will->twin);
    source_open(will->source, will->twin);
    task_wake(&will->leg.task);
}

/* Closing hangs up a terminal and ends a subsystem, but a server lets a command run on. */
static bool needs_stopping(const struct loan *loan, const struct channel_facts *facts)
{
    const struct channel_spec *spec = channel_spec(loan->twin);
    return spec->kind <= CHANNEL_SHELL && facts->state != CHANNEL_CLOSED && !facts->exited &&
           !facts->signalled && (!spec->terminal || *loan->wishes.will);
}

static void stop_orphan(struct loan *loan)
{
    struct byte_queue unread = {0};
    channel_read(loan->twin, CHANNEL_OUTPUT, &unread, SIZE_MAX);
    channel_read(loan->twin, CHANNEL_ERRORS, &unread, SIZE_MAX);
    byte_queue_clear(&unread);
    struct channel_facts facts = channel_facts(loan->twin);
    uint64_t now = now_ms();
    if (!needs_stopping(loan, &facts) || (loan->state != LOAN_TERMINATED && now >= loan->due_ms)) {
        end(loan);
        return;
    }
    if (loan->state == LOAN_ORPHANED && facts.state != CHANNEL_WAITING) {
        channel_signal(loan->twin, "TERM");
        if (*loan->wishes.will)
            run_will(loan, facts.connection_id);
        loan->state = LOAN_TERMINATED;
        loan->due_ms = now + TERM_GRACE_MS;
    } else if (loan->state == LOAN_TERMINATED && now >= loan->due_ms) {
        channel_signal(loan->twin, "KILL");
        loan->state = LOAN_AWAITED;
        loan->due_ms = now + TERM_GRACE_MS;
    }
    task_wake_by(&loan->leg.task, loan->due_ms);
}

static void run(struct task *task)
{
    struct loan *loan = CONTAINER_OF(task, struct loan, leg.task);
    if (loan->state == LOAN_GOING) {
        loan->state = LOAN_LENT;
        source_open(loan->source, loan->twin);
    }
    if (loan->state == LOAN_LENT)
        lend(loan);
    else if (loan->state != LOAN_OFFERED)
        stop_orphan(loan);
}

static struct loan *loan_new(struct lender *lender, struct source *source,
                             const struct channel_spec *spec)
{
    struct loan *loan = calloc(1, sizeof *loan);
    if (!loan)
        return NULL;
    leg_init(&loan->leg, lender->operation.task.worker, run, spec);
    loan->lender = lender;
    loan->source = source_retain(source);
    list_append(&lender->loans, &loan->node);
    loan->twin = channel_new(spec, &loan->leg.task);
    if (loan->twin)
        return loan;
    end(loan);
    return NULL;
}

/* After `hawser stop HOST` a source leads to the retired host, which suits only work that is tied
 * to the connections there. */
static bool refresh_source(struct lender *lender, struct lent_route *lent,
                           const struct channel_spec *spec)
{
    struct source *source;
    if (lent->source && (spec->connection_id || spec->lane))
        return true;
    if (pool_source(lender->operation.client, lent->route, lent->caller, &source, NULL))
        return false;
    source_release(lent->source);
    lent->source = source;
    return true;
}

bool loan_open(struct lender *lender, const struct message *message)
{
    struct conduit *conduit = &lender->conduit;
    struct codec codec = codec_reading(message->body);
    struct channel_spec spec = {0};
    uint32_t route_id = 0;
    code_u32(&codec, &route_id);
    code_spec(&codec, &spec);
    struct lent_route *lent = table_find(&conduit->routes, route_id);
    struct loan *loan =
        lent && message->id && codec_whole(&codec) && refresh_source(lender, lent, &spec)
            ? loan_new(lender, lent->source, &spec)
            : NULL;
    buffer_free(&codec.out);
    if (!loan || !table_put(&conduit->channels, message->id, loan))
        return false;
    loan->leg.id = message->id;
    wire_send(&conduit->wire, MESSAGE_ACK, message->id, NULL);
    return true;
}

static bool hear_wishes(struct loan *loan, const struct message *message)
{
    struct codec codec = codec_reading(message->body);
    struct channel_wishes wishes = {0};
    code_wishes(&codec, &wishes);
    if (!codec_whole(&codec))
        return false;
    if (wishes.withdrawn)
        channel_withdraw(loan->twin);
    if (wishes.signals != loan->wishes.signals)
        channel_signal(loan->twin, wishes.signal);
    if (wishes.end)
        channel_end(loan->twin);
    channel_set_idle(loan->twin, wishes.idle);
    channel_resize(loan->twin, wishes.size);
    channel_expect(loan->twin, wishes.expected_bytes);
    loan->wishes = wishes;
    return true;
}

bool loan_hear(struct loan *loan, struct message *message)
{
    size_t bytes;
    bool ended;
    if (message->type == MESSAGE_CLOSE) {
        end(loan);
        return true;
    }
    if ((loan->state == LOAN_OFFERED) != (message->type == MESSAGE_GO))
        return false;
    task_wake(&loan->leg.task);
    switch (message->type) {
    case MESSAGE_GO:
        loan->state = LOAN_GOING;
        return true;
    case MESSAGE_WISHES:
        return hear_wishes(loan, message);
    case MESSAGE_INPUT:
    case MESSAGE_SECRET_INPUT:
        loan->leg.received_bytes += message->bytes->size;
        channel_write(loan->twin, message->bytes);
        /* A sender stops at its window, give or take a message. */
        return loan->leg.received_bytes <= loan->leg.window_bytes + MESSAGE_MAX_BYTES;
    case MESSAGE_CREDIT:
        return leg_take_credit(&loan->leg, message, &bytes, &ended);
    default:
        return false;
    }
}

void loans_report_busy(struct lender *lender)
{
    LIST_EACH (node, &lender->loans) {
        struct loan *loan = CONTAINER_OF(node, struct loan, node);
        if (!loan->start_told)
            continue;
        struct codec codec = {0};
        code_u64(&codec, &(uint64_t){channel_connection_busy_ms(loan->twin)});
        wire_send(&lender->conduit.wire, MESSAGE_BUSY, loan->leg.id, &codec);
    }
}

void loans_abandon(struct lender *lender, bool now)
{
    LIST_EACH (node, &lender->loans) {
        struct loan *loan = CONTAINER_OF(node, struct loan, node);
        if (now || loan->state < LOAN_LENT) {
            end(loan);
        } else if (loan->state == LOAN_LENT) {
            loan->state = LOAN_ORPHANED;
            loan->due_ms = now_ms() + ORPHAN_MS;
            channel_withdraw(loan->twin);
            task_wake(&loan->leg.task);
        }
    }
}
