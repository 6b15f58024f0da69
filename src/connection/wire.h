/* The inside of a connection, for the files of this folder. All but `shared` is the worker's.
 *
 * Nearly every libssh call polls the socket, so any channel's callback may run inside it.
 * Callbacks therefore only take data, record and mark ready; all else happens in a turn. */
#ifndef CONNECTION_WIRE_H
#define CONNECTION_WIRE_H

#include "base/buffer.h"
#include "connection/connection.h"
#include "connection/guards.h"

#define LIBSSH_LEGACY_0_4 /* leaves out old names such as channel_new, which are ours too */
#include <libssh/callbacks.h>
#include <libssh/libssh.h>
#include <pthread.h>

enum strand_state {
    STRAND_SLOT_OPENING, /* a session channel, for whichever work is first when it opens */
    STRAND_PARKED,       /* an open session channel with no work yet */
    STRAND_PREPARING,    /* environment, agent and pty requests */
    STRAND_STARTING,
    STRAND_FORWARD_OPENING,
    STRAND_OFFERED,
    STRAND_RUNNING,
    STRAND_CLOSING, /* until the peer's CLOSE */
    STRAND_LISTENER,
    STRAND_ANCHOR,
    STRAND_GONE,
};

enum question { ASKED_NOTHING, ASKED_OPEN, ASKED_REQUEST };
enum answer { ANSWER_NONE, ANSWER_YES, ANSWER_NO };
enum listening { LISTEN_QUEUED, LISTEN_ASKED, LISTEN_BOUND, LISTEN_CANCELLING };

/* What the peer may send on one channel. See compat.c. */
struct window {
    size_t left, target, drawn, overdraft;
    size_t epoch_bytes;
    uint64_t epoch_us;
};

/* One channel as the connection sees it. */
struct strand {
    struct connection *connection;
    enum strand_state state;
    bool session;
    struct task task; /* woken by the owner's wishes */
    struct node listed, ready, asking, sending, to_agent;
    struct node filed; /* among the parked, the listeners or the finished */

    struct placement *placement;
    struct channel *channel; /* NULL before it has work, and once that is over */
    struct channel_facts facts;
    bool facts_changed;

    ssh_channel wire;
    struct ssh_channel_callbacks_struct callbacks;
    ssh_message offer;
    enum question question;
    enum answer answer;
    uint64_t asked_us;
    uint64_t closes_settled; /* the connection's, when this was opened */
    uint64_t closes_sent;
    char *reason; /* the peer's, for a refused open */

    struct buffer environment; /* NAME=VALUE, each ended by NUL */
    size_t environment_sent;
    bool terminal_asked;
    struct channel_size size;
    uint32_t signals;

    struct byte_queue outgoing;
    bool end_sent, close_sent, peer_closed, stuck;
    uint64_t closed_ms;

    size_t held[2];         /* left with libssh, so that it does not reopen the window */
    size_t abandoned_bytes; /* of those, what was there when its owner let go */
    bool holding, jams;
    uint64_t pass; /* the last in which it received, and how much */
    size_t pass_bytes;
    struct window window;
    void *occupied; /* see aliasing.c */

    enum listening listening;
    unsigned bind_attempts;
    char *bind_address;
};

struct connection {
    hawser_client *client;
    const hawser_client_options *options;
    hawser_route *route;
    uint64_t id;
    struct task task;
    struct channel_activity *activity;

    struct {
        pthread_mutex_t lock;
        struct task *keeper; /* NULL once released */
        struct list arrivals, returned;
        struct connection_news news;
        hawser_error error;
        bool aborted;
        uint64_t sample_ms, sample_in, sample_out;
    } shared;

    ssh_session session; /* NULL once torn down */
    struct ssh_callbacks_struct callbacks;
    struct ssh_counter_struct socket_counter, packet_counter;
    int fd;
    struct watch *watch;
    struct proxy *proxy;
    struct channel *jump; /* what carries it, kept to say why it was lost */
    bool lost;
    hawser_error error;
    uint32_t round_trip_us;
    uint64_t now_ms, pass_ends_us;

    struct list strands, ready, asking, finished, returning;
    unsigned stuck, stuck_sessions, interactive;

    struct {
        uint64_t explained;     /* packets that brought something wanted, through a callback */
        uint64_t strays_looked; /* the rest, when replies were last looked for */
        uint64_t drained;       /* all packets, when libssh's message queue was last empty */
        uint64_t pass;
        bool data_came, sated; /* a stream has had its quantum in this pass */
        unsigned jams;         /* strands that have had to stop the socket being read */
        uint64_t jam_began_ms;
        bool jammed;
    } in;

    struct {
        bool on;
        uint64_t stream_from, mark; /* positions in the input */
        uint64_t due_ms;            /* by when a batch past the mark must come */
    } batch;

    struct {
        struct list small, bulk, windowless;
        uint64_t owed_bytes; /* the packet counter reaches this once all writes are encrypted */
        struct ssh_counter_struct at_flush;
    } out;

    struct {
        struct list waiting; /* placements */
        struct list parked;
        unsigned opening, in_use, ceiling;
        bool spare_allowed, nodelay, agent_offered;
        uint64_t started, refusals;
        uint64_t closes_sent, closes_settled, closes_probed, closes_excused, last_close_us;
        struct buffer last_environment, refused_names;
    } sessions;

    struct {
        struct list listeners, agent_streams;
        struct strand *asker; /* libssh allows one global request at a time */
        bool probe_out;
        unsigned offers;
    } global;

    struct {
        uint64_t heard_ms, asked_ms, tick_ms, congested_ms;
        uint64_t bytes_in, bytes_out;
        unsigned silent_ticks;
        bool probed, doubtful, was_congested;
    } life;

    struct guards guards;
};

/* connection.c */
/* Records the first cause. The teardown follows at the end of the pass. */
void connection_lose(struct connection *connection, const hawser_error *error);
void connection_lose_because(struct connection *connection, hawser_code code, const char *format,
                             ...) PRINTF_LIKE(3, 4);
/* Asks libssh, and records a loss. */
bool connection_alive(struct connection *connection);
void connection_return(struct connection *connection, struct placement *placement,
                       enum placement_outcome outcome);

/* pass.c */
void pass_run(struct connection *connection);
static inline uint64_t stray_packets(const struct connection *connection)
{
    return connection->packet_counter.in_packets - connection->in.explained;
}

/* strand.c */
struct strand *strand_new(struct connection *connection, enum strand_state state);
/* Gives it a libssh channel. */
MUST_CHECK bool strand_add_wire(struct strand *strand);
void strand_attach(struct strand *strand, struct channel *channel, struct placement *placement);
void strand_enter(struct strand *strand, enum strand_state state);
void strand_turn(struct strand *strand);
/* Fails its channel, and closes. */
void strand_fail(struct strand *strand, hawser_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Hands back work that has not started. False if it has none. */
bool strand_give_back(struct strand *strand, enum placement_outcome outcome);
/* Gives back work that its owner has closed or withdrawn. True if it has none now. */
bool strand_unwanted(struct strand *strand);
void strand_close(struct strand *strand);
/* It has been let go of, and waits for the peer. If that takes long, it counts as stuck. */
void strand_linger(struct strand *strand);
void strand_lose(struct strand *strand);
void strand_free(struct strand *strand);
/* Of a session channel that has not been started: the server has already begun to end it. */
static inline bool strand_is_spoilt(const struct strand *strand)
{
    return strand->facts.ended || strand->facts.exited || strand->facts.signalled;
}

static inline void strand_mark_ready(struct strand *strand)
{
    list_enqueue(&strand->connection->ready, &strand->ready);
}

/* replies.c */
/* Takes the result of the libssh call that sent an open or a request. */
void reply_await(struct strand *strand, enum question question, int result);
void reply_poll(struct strand *strand);
enum answer reply_take(struct strand *strand);
void replies_look(struct connection *connection);

/* sessions.c */
void sessions_add(struct connection *connection, struct placement *placement);
void sessions_advance(struct connection *connection);
void sessions_give_back(struct connection *connection, enum placement_outcome first);
void slot_opening(struct strand *strand);
void slot_closed(struct strand *strand);
/* Closes a slot that is counted as in use, but in which nothing has started. */
void slot_give_up(struct strand *strand);

/* startup.c */
void slot_parked(struct strand *strand);
void slot_preparing(struct strand *strand);
void slot_starting(struct strand *strand);

/* forwards.c */
void forward_opening(struct strand *strand);
void forward_offered(struct strand *strand);
/* Takes over a message in which the peer opens a channel. */
void forward_incoming(struct connection *connection, ssh_message message);

/* listeners.c */
void listener_turn(struct strand *strand);
void listeners_advance(struct connection *connection);
struct strand *listener_find(struct connection *connection, const char *address, int port);
void global_probe(struct connection *connection);
bool global_probe_is_over(struct connection *connection);

/* receive.c */
void receive_set_callbacks(struct strand *strand);
/* Lets libssh poll once. True if there may be more to read. */
bool receive_once(struct connection *connection);
/* True once libssh has no message queued. */
bool receive_drain(struct connection *connection);
void receive_resume(struct strand *strand);
void receive_forget(struct strand *strand);
void receive_check_jam(struct connection *connection);

/* aliasing.c */
/* libssh has just put `size` bytes at the start of a channel's buffer. */
void aliasing_avoid(struct strand *strand, const void *buffer, size_t size);

/* batching.c */
/* True if input may have come without a wake-up. */
bool batching_end(struct connection *connection);
void batching_begin(struct connection *connection);

/* send.c */
void send_offer(struct strand *strand, const struct channel_wishes *wishes);
void send_turns(struct connection *connection);
void send_recheck_windows(struct connection *connection);
bool send_pending(struct connection *connection);
bool send_congested(struct connection *connection);
/* Roughly what libssh has queued for the socket. */
size_t send_backlog_bytes(struct connection *connection);

/* compat.c */
void window_init(struct strand *strand, bool incoming);
/* Ends the connection if libssh has dropped data. Call it before believing what came later. */
void window_check_overrun(struct connection *connection);
/* Accounts for `fresh` bytes of a stream that now has `held`. True if it should be widened. */
bool window_received(struct strand *strand, size_t fresh, size_t held);
void window_resumed(struct strand *strand);
void window_widen(struct strand *strand, size_t expected_bytes);
void window_before_close(struct strand *strand);
void window_release(struct strand *strand);
int request_terminal(ssh_channel wire, const struct channel_spec *spec, struct channel_size size);

/* quirks.c */
bool server_ignores_signals(ssh_session session, const char *user);
bool server_is_fragile(ssh_session session);

/* liveness.c */
void life_asked(struct connection *connection);
void life_check_reply(struct strand *strand);
void life_check(struct connection *connection);
bool life_recently_heard(struct connection *connection);

/* guards.c */
void guards_init(struct connection *connection);
void guards_hit(struct connection *connection, hawser_guard guard);
/* We have sent something that may draw this many packets. */
void guards_expect(struct connection *connection, size_t packets);
/* We have sent this much data on a channel. */
void guards_sent(struct connection *connection, size_t bytes);
void guards_count_strays(struct connection *connection);

#endif
