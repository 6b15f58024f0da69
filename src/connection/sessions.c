/* Session slots. Opened channels are interchangeable until a request is sent, so the first to open
 * goes to the work that has waited longest, a refusal falls on the last, and a spare is just a slot
 * that nothing waits for. */
#include "base/error.h"
#include "connection/wire.h"

enum { CLOSE_GAP_US = 2000, CLOSE_FORGOTTEN_US = 100000 };

static struct placement *placement_of(struct node *node)
{
    return CONTAINER_OF(node, struct placement, node);
}

void sessions_add(struct connection *connection, struct placement *placement)
{
    struct list *waiting = &connection->sessions.waiting;
    bool first = channel_spec(placement->channel)->rescue;
    list_insert(waiting, first ? waiting->first : NULL, &placement->node);
    connection->sessions.ceiling = placement->ceiling;
    channel_set_carrier(placement->channel, &connection->task);
}

void sessions_give_back(struct connection *connection, enum placement_outcome first)
{
    struct list *waiting = &connection->sessions.waiting;
    /* Behind running work, or behind another waiter, its turn had not come. */
    for (bool due = !connection->sessions.started; waiting->first; due = false)
        connection_return(connection, placement_of(waiting->first), due ? first : PLACEMENT_WAITED);
}

static void fail_last_waiter(struct connection *connection)
{
    struct node *last = connection->sessions.waiting.last;
    connection->sessions.spare_allowed = false;
    if (!last)
        return;
    channel_fail_unplaced(placement_of(last)->channel, false);
    connection_return(connection, placement_of(last), PLACEMENT_ENDED);
}

static void open_slot(struct connection *connection)
{
    struct strand *strand = strand_new(connection, STRAND_SLOT_OPENING);
    if (!strand || !strand_add_wire(strand)) {
        if (strand)
            strand_enter(strand, STRAND_GONE);
        fail_last_waiter(connection);
        return;
    }
    strand->session = true;
    strand->closes_sent = connection->sessions.closes_sent;
    strand->closes_settled = connection->sessions.closes_settled;
    strand->asked_us = now_us();
    connection->sessions.opening++;
    reply_await(strand, ASKED_OPEN, ssh_channel_open_session(strand->wire));
}

/* Each CLOSE that the server may not have acted on yet excuses one refusal. It also excuses one
 * that leaves us no slot at all, which would pass for the server's last word. */
static bool excuse_refusal(struct strand *strand)
{
    struct connection *connection = strand->connection;
    bool holds_none = !connection->sessions.in_use && !connection->sessions.opening &&
                      !connection->sessions.parked.count;
    if (holds_none && strand->closes_settled < connection->sessions.closes_sent)
        return true;
    uint64_t accounted = MAX(connection->sessions.closes_excused, strand->closes_settled);
    if (accounted >= connection->sessions.closes_sent)
        return false;
    connection->sessions.closes_excused = accounted + 1;
    return true;
}

void slot_opening(struct strand *strand)
{
    struct connection *connection = strand->connection;
    enum answer answer = reply_take(strand);
    if (answer == ANSWER_NONE)
        return;
    connection->sessions.opening--;
    connection->sessions.closes_settled =
        MAX(connection->sessions.closes_settled, strand->closes_sent);
    if (answer == ANSWER_YES) {
        strand_enter(strand, STRAND_PARKED);
        return;
    }
    strand_enter(strand, STRAND_GONE);
    connection->sessions.refusals++;
    if (excuse_refusal(strand))
        return;
    connection->sessions.spare_allowed = false;
    struct list *waiting = &connection->sessions.waiting;
    if (waiting->count > connection->sessions.opening + connection->sessions.parked.count)
        connection_return(connection, placement_of(waiting->last), PLACEMENT_REFUSED);
}

void slot_closed(struct strand *strand)
{
    struct connection *connection = strand->connection;
    connection->sessions.in_use--;
    connection->sessions.closes_sent++;
    connection->sessions.last_close_us = now_us();
}

/* Nothing runs in it, so our CLOSE alone frees the slot. Were that counted only once it is
 * answered, the refusal of an OPEN just behind it would pass for the server's limit. */
void slot_give_up(struct strand *strand)
{
    slot_closed(strand);
    strand->session = false;
    strand_close(strand);
}

/* Variables cannot be taken back, but more can follow those that were sent. */
static bool leads_to(const struct buffer *sent, const struct buffer *wanted)
{
    return !sent->size ||
           (sent->size <= wanted->size && memcmp(sent->data, wanted->data, sent->size) == 0);
}

static void copy_bytes(struct buffer *to, const struct buffer *from)
{
    buffer_free(to);
    if (from->size)
        buffer_add(to, from->data, from->size);
}

/* Its CLOSE goes out ahead of the next OPEN. */
static void discard(struct strand *slot)
{
    slot->connection->sessions.in_use++;
    slot_give_up(slot);
    strand_turn(slot);
}

static void fill_slot(struct connection *connection, struct strand *slot,
                      struct placement *placement)
{
    struct buffer *wanted = &connection->sessions.last_environment;
    buffer_free(wanted);
    for (const char *const *entry = channel_spec(placement->channel)->environment; *entry; entry++)
        buffer_add(wanted, *entry, strlen(*entry) + 1);
    if (strand_is_spoilt(slot) || !leads_to(&slot->environment, wanted)) {
        connection->sessions.spare_allowed &= !strand_is_spoilt(slot);
        discard(slot);
        return;
    }
    copy_bytes(&slot->environment, wanted);
    slot->environment.failed |= wanted->failed;
    list_remove(&placement->node);
    connection->sessions.in_use++;
    strand_attach(slot, placement->channel, placement);
    strand_enter(slot, STRAND_PREPARING);
    strand_turn(slot);
}

static void drop_unwanted(struct connection *connection)
{
    LIST_EACH (node, &connection->sessions.waiting) {
        struct channel_wishes wishes = channel_wishes(placement_of(node)->channel);
        if (wishes.closed || wishes.withdrawn)
            connection_return(connection, placement_of(node), PLACEMENT_WAITED);
    }
}

static bool slot_may_be_taken(const struct connection *connection)
{
    uint64_t unsettled = connection->sessions.closes_sent - connection->sessions.closes_settled;
    uint64_t taken = unsettled + connection->sessions.in_use + connection->sessions.opening +
                     connection->sessions.parked.count;
    return unsettled && taken >= connection->sessions.ceiling &&
           now_us() < connection->sessions.last_close_us + CLOSE_FORGOTTEN_US;
}

/* sshd frees a slot one turn of its loop after the CLOSE. An OPEN that arrives along with that is
 * refused, which costs a round trip and an error in the server's log. So a nearby server first has
 * to answer a keepalive, and a distant one gets the two a little apart. */
static bool must_wait_for_slot(struct connection *connection)
{
    if (!ssh_get_openssh_version(connection->session) || !slot_may_be_taken(connection))
        return false;
    if (connection->round_trip_us >= CLOSE_GAP_US || connection->global.asker) {
        uint64_t until_us = connection->sessions.last_close_us + CLOSE_GAP_US;
        if (now_us() >= until_us)
            return false;
        task_wake_by(&connection->task, until_us / 1000 + 1);
        return true;
    }
    do {
        if (connection->sessions.closes_probed <= connection->sessions.closes_settled) {
            connection->sessions.closes_probed = connection->sessions.closes_sent;
            life_asked(connection);
            global_probe(connection);
        }
        if (!global_probe_is_over(connection))
            return true;
        connection->sessions.closes_settled = connection->sessions.closes_probed;
    } while (slot_may_be_taken(connection));
    return false;
}

static size_t slots_wanted(const struct connection *connection)
{
    size_t waiting = connection->sessions.waiting.count;
    return waiting + (connection->sessions.spare_allowed && connection->sessions.started &&
                      connection->sessions.in_use + waiting < connection->sessions.ceiling);
}

static struct strand *parked_at(struct node *node)
{
    return CONTAINER_OF(node, struct strand, filed);
}

void sessions_advance(struct connection *connection)
{
    struct list *waiting = &connection->sessions.waiting, *parked = &connection->sessions.parked;
    drop_unwanted(connection);
    /* A command that is sent into a dead connection cannot be retried. */
    while (waiting->first && parked->first && !connection->lost && life_recently_heard(connection))
        fill_slot(connection, parked_at(parked->first), placement_of(waiting->first));

    while (parked->count > slots_wanted(connection))
        discard(parked_at(parked->last));
    /* Each variable costs a round trip, so a spare is given those that the last session had. */
    if (parked->first && !waiting->first && !parked_at(parked->first)->environment.size &&
        connection->sessions.last_environment.size) {
        struct strand *spare = parked_at(parked->first);
        copy_bytes(&spare->environment, &connection->sessions.last_environment);
        if (spare->environment.size)
            strand_mark_ready(spare);
    }
    while (connection->sessions.opening + parked->count < slots_wanted(connection) &&
           !connection->lost && !must_wait_for_slot(connection))
        open_slot(connection);
}
