/* A channel that the pool carries: its wishes and written bytes go there, and its facts and
 * received bytes come back. */
#include "base/error.h"
#include "pool/pool.h"
#include "share/borrower.h"

#include <stdlib.h>

/* A borrowed connection's id has the conduit's generation above these bits, and ours have none. */
enum { ID_BITS = 40 };

static struct borrower *borrower_of(const struct borrowed *borrowed)
{
    return borrowed->source->borrower;
}

static bool is_lent(const struct borrowed *borrowed)
{
    return borrowed->node.list == &borrower_of(borrowed)->lent;
}

static void end(struct borrowed *borrowed)
{
    struct borrower *borrower = borrower_of(borrowed);
    if (borrowed->leg.id) {
        wire_send(&borrower->conduit.wire, MESSAGE_CLOSE, borrowed->leg.id, NULL);
        table_remove(&borrower->conduit.channels, borrowed->leg.id);
    }
    task_wake(&borrower->task);
    list_remove(&borrowed->node);
    quota_leave(borrowed);
    if (borrowed->known)
        known_route_drop(borrower, borrowed->known);
    if (borrowed->channel) {
        channel_set_carrier(borrowed->channel, NULL);
        channel_release(borrowed->channel);
    }
    channel_activity_release(borrowed->activity);
    buffer_free(&borrowed->wishes);
    byte_queue_clear(&borrowed->taken);
    source_release(&borrowed->source->source);
    leg_stop(&borrowed->leg);
    free(borrowed);
}

static void fail(struct borrowed *borrowed, hawser_code code, const char *cause)
{
    hawser_error error;
    error_at(&error, code,
             code == HAWSER_E_CONNECTION_LOST ? HAWSER_SCOPE_CONNECTION : HAWSER_SCOPE_CHANNEL,
             borrowed->source->source.route->name, "%s", cause);
    channel_fail(borrowed->channel, &error);
    end(borrowed);
}

void borrowed_lose(struct borrowed *borrowed, hawser_code code, const char *cause)
{
    if (borrowed->facts.state == CHANNEL_WAITING) {
        borrowed->facts.state = CHANNEL_STARTING;
        borrowed->facts.started = true;
        borrowed->facts.started_us = now_us();
        channel_report(borrowed->channel, &borrowed->facts);
    }
    fail(borrowed, code, cause);
}

void borrowed_fall_back(struct borrowed *borrowed)
{
    struct borrowed_source *source = borrowed->source;
    struct channel *channel = borrowed->channel;
    hawser_error error;
    if (borrowed->spec->connection_id >> ID_BITS) {
        fail(borrowed, HAWSER_E_CONNECTION_LOST, "the pool's connection is out of reach");
        return;
    }
    channel_set_carrier(channel, NULL);
    if (!source->local &&
        pool_source(source->borrower->client, source->source.route, NULL, &source->local, &error))
        channel_fail(channel, &error);
    else
        source_open(source->local, channel);
    channel_release(channel);
    borrowed->channel = NULL;
    end(borrowed);
}

static void wait_unlent(struct borrowed *borrowed, const struct channel_wishes *wishes)
{
    if (wishes->withdrawn)
        fail(borrowed, HAWSER_E_CANCELLED, "cancelled before it started");
    else if (borrowed->deadline_ms && now_ms() >= borrowed->deadline_ms)
        fail(borrowed, HAWSER_E_TIMEOUT,
             borrowed->node.list == &borrower_of(borrowed)->queued
                 ? "timed out waiting for a session slot; raise --wait or --max-sessions"
                 : "timed out waiting for the background pool; raise --wait");
    else
        task_wake_by(&borrowed->leg.task, borrowed->deadline_ms);
}

/* The pool owes word of a withdrawal or a deadline. Returns false if it has been given up on. */
static bool wait_lent(struct borrowed *borrowed, const struct channel_wishes *wishes)
{
    uint64_t now = now_ms();
    bool due = wishes->withdrawn || (borrowed->deadline_ms && now >= borrowed->deadline_ms);
    if (due && !borrowed->give_up_ms)
        borrowed->give_up_ms = now + POOL_PATIENCE_MS / 2;
    if (!due || now < borrowed->give_up_ms) {
        task_wake_by(&borrowed->leg.task, due ? borrowed->give_up_ms : borrowed->deadline_ms);
        return true;
    }
    borrowed_lose(borrowed, wishes->withdrawn ? HAWSER_E_CANCELLED : HAWSER_E_TIMEOUT,
                  "the background pool does not say whether this started; see 'hawser status'");
    return false;
}

static void send_written(struct borrowed *borrowed, struct channel_wishes *wishes)
{
    struct conduit *conduit = &borrower_of(borrowed)->conduit;
    enum channel_kind kind = borrowed->spec->kind;
    enum message_type type = kind <= CHANNEL_SHELL ? MESSAGE_SECRET_INPUT : MESSAGE_INPUT;
    wishes->unsent += borrowed->taken.size;
    size_t allowance = wishes->unsent ? leg_allowance(&borrowed->leg, conduit, true) : 0;
    if (allowance) {
        /* A chunk is as large as the owner's largest write, so it may have to go in parts. */
        struct byte_queue *taken = &borrowed->taken, part = {0};
        if (!taken->size)
            channel_take(borrowed->channel, taken, allowance);
        conduit->wire.broken |= !byte_queue_split(&part, taken, MIN(taken->size, MIB));
        leg_send(&borrowed->leg, conduit, type, &part);
        *wishes = channel_wishes(borrowed->channel);
        wishes->unsent += taken->size;
        if (wishes->unsent)
            task_wake(&borrowed->leg.task);
    }
    wishes->end &= !wishes->unsent && !wishes->closed;
}

static void send_wishes(struct borrowed *borrowed, struct channel_wishes *wishes)
{
    struct codec codec = {0};
    code_wishes(&codec, wishes);
    wire_send_news(&borrower_of(borrowed)->conduit.wire, MESSAGE_WISHES, borrowed->leg.id, &codec,
                   &borrowed->wishes);
}

static void carry(struct borrowed *borrowed, struct channel_wishes *wishes)
{
    struct conduit *conduit = &borrower_of(borrowed)->conduit;
    struct leg *leg = &borrowed->leg;
    send_written(borrowed, wishes);
    send_wishes(borrowed, wishes);
    if (wishes->has_room && leg_owes_much(leg))
        leg_give_credit(leg, conduit, leg->received_bytes, false);
    bool gives_way = borrowed->spec->yields || wishes->idle;
    channel_report_slot_wanted(borrowed->channel,
                               borrowed->facts.slot_wanted ||
                                   (gives_way && borrowed->quota && borrowed->quota->contested));
    conduit_push(conduit);
}

static void run(struct task *task)
{
    struct borrowed *borrowed = CONTAINER_OF(task, struct borrowed, leg.task);
    struct channel_wishes wishes = channel_wishes(borrowed->channel);
    if (wishes.closed) {
        wishes.end = false;
        if (is_lent(borrowed) && wishes.signals)
            send_wishes(borrowed, &wishes);
        end(borrowed);
    } else if (!is_lent(borrowed)) {
        wait_unlent(borrowed, &wishes);
    } else if (borrowed->facts.state != CHANNEL_WAITING || wait_lent(borrowed, &wishes)) {
        carry(borrowed, &wishes);
    }
}

void borrowed_submit(struct source *source, struct channel *channel)
{
    struct borrowed_source *from = CONTAINER_OF(source, struct borrowed_source, source);
    struct borrower *borrower = from->borrower;
    struct borrowed *borrowed = calloc(1, sizeof *borrowed);
    pthread_mutex_lock(&borrower->lock);
    bool stopped = borrower->stopped;
    if (borrowed && !stopped) {
        source_retain(source);
        borrowed->source = from;
        borrowed->channel = channel_retain(channel);
        borrowed->spec = channel_spec(channel);
        if (borrowed->spec->wait_ms)
            borrowed->deadline_ms = borrowed->spec->wait_from_ms + borrowed->spec->wait_ms + 1;
        list_append(&borrower->inbox, &borrowed->node);
        task_wake(&borrower->task);
    }
    pthread_mutex_unlock(&borrower->lock);
    if (borrowed && !stopped)
        return;
    channel_fail_unplaced(channel, stopped);
    free(borrowed);
}

void borrowed_arrive(struct borrowed *borrowed)
{
    struct borrower *borrower = borrower_of(borrowed);
    const struct channel_spec *spec = borrowed->spec;
    leg_init(&borrowed->leg, borrower->task.worker, run, spec);
    bool pools = spec->connection_id >> ID_BITS;
    if (spec->kind == CHANNEL_LISTENER ||
        (!pools && (spec->connection_id || borrower->shunned_until_ms))) {
        borrowed_fall_back(borrowed);
        return;
    }
    borrowed->known = known_route_use(borrower, borrowed->source->source.route);
    borrowed->activity = calloc(1, sizeof *borrowed->activity);
    if (borrowed->activity)
        borrowed->activity->references = 1;
    hawser_code code =
        borrowed->known && borrowed->activity ? quota_join(borrowed) : HAWSER_E_NO_MEMORY;
    if (code) {
        fail(borrowed, code,
             code == HAWSER_E_REFUSED ? "no session slot is free" : "out of memory");
        return;
    }
    channel_set_carrier(borrowed->channel, &borrowed->leg.task);
    task_wake(&borrowed->leg.task);
}

void borrowed_offer(struct borrowed *borrowed)
{
    struct borrower *borrower = borrower_of(borrowed);
    struct conduit *conduit = &borrower->conduit;
    struct channel_spec spec = *borrowed->spec;
    bool stale = spec.connection_id && spec.connection_id >> ID_BITS != borrower->generation;
    spec.connection_id &= (UINT64_C(1) << ID_BITS) - 1;
    if (!spec.max_sessions)
        spec.max_sessions = client_max_sessions(borrower->client);
    struct codec codec = {.out.secret = true};
    code_u32(&codec, &(uint32_t){known_route_id(borrower, borrowed->known)});
    code_spec(&codec, &spec);
    if (stale || codec.out.failed || codec.out.size > MESSAGE_MAX_BYTES ||
        !(borrowed->leg.id = table_add(&conduit->channels, borrowed))) {
        buffer_free(&codec.out);
        borrowed_fall_back(borrowed);
        return;
    }
    wire_send(&conduit->wire, MESSAGE_OPEN, borrowed->leg.id, &codec);
    list_remove(&borrowed->node);
    list_append(&borrower->offered, &borrowed->node);
}

static void go(struct borrowed *borrowed)
{
    struct borrower *borrower = borrower_of(borrowed);
    struct channel_wishes wishes = channel_wishes(borrowed->channel);
    task_wake(&borrowed->leg.task);
    if (wishes.closed || wishes.withdrawn)
        return;
    wire_send(&borrower->conduit.wire, MESSAGE_GO, borrowed->leg.id, NULL);
    list_remove(&borrowed->node);
    list_append(&borrower->lent, &borrowed->node);
    channel_set_activity(borrowed->channel, borrowed->activity);
    carry(borrowed, &wishes);
}

static void fail_if_unlent(struct borrowed *other, const struct borrowed *failed,
                           const hawser_error *error)
{
    /* A host key is judged by each route's own trust. */
    bool of_trust =
        error->code >= HAWSER_E_HOST_KEY_UNKNOWN && error->code <= HAWSER_E_HOST_KEY_REVOKED;
    if (is_lent(other) || (of_trust && other->known != failed->known))
        return;
    channel_fail(other->channel, error);
    end(other);
}

/* A failed login fails all that waited for it, also what the pool has not been given yet. Else a
 * rejected key would be tried again for every few commands. */
static void share_failed_login(const struct borrowed *failed, const hawser_error *error)
{
    if (!failed->quota || failed->facts.started || failed->spec->lane ||
        failed->spec->connection_id || error->scope != HAWSER_SCOPE_CONNECTION)
        return;
    LIST_EACH (node, &failed->quota->holders)
        fail_if_unlent(CONTAINER_OF(node, struct borrowed, holding), failed, error);
    LIST_EACH (node, &failed->quota->budget.line)
        fail_if_unlent(CONTAINER_OF(node, struct borrowed, lease.waiting), failed, error);
}

static bool hear_facts(struct borrowed *borrowed, struct codec *codec)
{
    struct borrower *borrower = borrower_of(borrowed);
    struct channel_facts facts = {0};
    hawser_error error = {0};
    code_facts(codec, &facts, &error);
    if (!codec_whole(codec))
        return false;
    if (facts.state != borrowed->facts.state)
        client_log(borrower->client, HAWSER_LOG_DEBUG, "%s: borrowed channel %u: %s",
                   borrowed->source->source.route->name, borrowed->leg.id,
                   (const char *[]){"waiting", "starting", "open", "closed"}[facts.state]);
    if (facts.connection_id)
        facts.connection_id |= borrower->generation << ID_BITS;
    bool closed = facts.state == CHANNEL_CLOSED;
    /* The other facts must be in place before the failure makes them final. */
    if (facts.failed)
        facts.state = borrowed->facts.state;
    borrowed->facts = facts;
    channel_report(borrowed->channel, &facts);
    if (facts.failed) {
        channel_fail(borrowed->channel, &error);
        share_failed_login(borrowed, &error);
    }
    if (!closed) {
        task_wake(&borrowed->leg.task);
        return true;
    }
    table_remove(&borrower->conduit.channels, borrowed->leg.id);
    borrowed->leg.id = 0;
    end(borrowed);
    return true;
}

static void hear_bytes(struct borrowed *borrowed, struct message *message)
{
    borrowed->leg.received_bytes += message->bytes->size;
    borrowed->activity->busy_ms = now_ms();
    channel_receive_queue(borrowed->channel,
                          message->type == MESSAGE_OUTPUT ? CHANNEL_OUTPUT : CHANNEL_ERRORS,
                          message->bytes);
    if (leg_owes_much(&borrowed->leg))
        task_wake(&borrowed->leg.task);
}

bool borrowed_hear(struct borrowed *borrowed, struct message *message)
{
    struct codec codec = codec_reading(message->body);
    uint64_t busy_ms = 0;
    size_t bytes;
    bool ended;
    if (is_lent(borrowed) == (message->type == MESSAGE_ACK))
        return false;
    switch (message->type) {
    case MESSAGE_ACK:
        go(borrowed);
        return true;
    case MESSAGE_FACTS:
        return hear_facts(borrowed, &codec);
    case MESSAGE_OUTPUT:
    case MESSAGE_ERRORS:
        hear_bytes(borrowed, message);
        return true;
    case MESSAGE_CREDIT:
        if (!leg_take_credit(&borrowed->leg, message, &bytes, &ended))
            return false;
        channel_sent(borrowed->channel, bytes, ended);
        return true;
    case MESSAGE_BUSY:
        code_u64(&codec, &busy_ms);
        borrowed->activity->busy_ms = busy_ms;
        return codec_whole(&codec);
    default:
        return false;
    }
}
