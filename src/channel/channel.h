/* The channel interface, which every feature is written against.
 *
 * A channel is the meeting point of its owner, a feature, and a carrier: a connection on any
 * worker, or the background pool. It holds three bounded byte queues, what the owner wishes and
 * what the carrier has seen. Every call is safe on any thread, and none calls back: each side's
 * task is woken when the other has changed something. This is the owner's side; carrier.h has the
 * other. */
#ifndef CHANNEL_CHANNEL_H
#define CHANNEL_CHANNEL_H

#include "base/byte_queue.h"
#include "channel/worker.h"

struct channel;

enum channel_kind {
    /* Sessions. Each takes a lease. */
    CHANNEL_EXEC,
    CHANNEL_SHELL,
    CHANNEL_SUBSYSTEM,
    /* Forwarded streams. */
    CHANNEL_TCP,
    CHANNEL_UNIX,
    CHANNEL_INCOMING, /* from channel_accept */
    /* No data passes through these. Each keeps its connection up, and fails when that is lost. */
    CHANNEL_LISTENER, /* a port on the server; closing it cancels the forward */
    CHANNEL_ANCHOR,   /* open as soon as there is a connection */
};

struct channel_size {
    uint32_t columns, rows;
};

/* What to open. channel_new copies all of it. */
struct channel_spec {
    enum channel_kind kind;
    /* The command, the subsystem, the remote host or socket path, or the address to listen on
     * (as RFC 4254 section 7.1 spells it). */
    const char *text;
    uint16_t port;
    const char *origin_host; /* of a forwarded stream; may be NULL */
    uint16_t origin_port;

    /* Sent in place of `text` to a server known to ignore signal requests. May be NULL. */
    const char *text_if_signals_ignored;
    const char *const *environment; /* NAME=VALUE, ended by NULL; the server may ignore them */
    const char *terminal;           /* TERM, to ask for a pty */
    struct channel_size size;
    const void *modes; /* RFC 4254 section 8 */
    size_t modes_size;
    bool forward_agent; /* if the route names an agent to forward */

    bool interactive; /* its writes go first, and it buffers little */
    bool bulk;        /* much data is expected, so open the receive window before any comes */

    /* Admission. */
    uint32_t wait_ms;         /* fails with TIMEOUT unless started by then; 0 for no limit */
    uint64_t wait_from_ms;    /* when that wait began; 0 for now */
    unsigned max_sessions;    /* counts if higher than the client's */
    unsigned max_connections; /* how far the host may grow for it; 0 for as little as it can */
    uint64_t connection_id;   /* only there, or else fail with CONNECTION_LOST; never dials */
    /* From 1: on the host's extra connection of that number, dialled silently to the same address
     * if need be. Fails with REFUSED if that cannot be done, or is past max_connections. */
    unsigned lane;
    bool optional; /* fail with REFUSED rather than wait for a slot */
    bool yields;   /* tell it, by `slot_wanted`, when other work waits for a slot */
    /* It ends other work, so it goes first, and gets a connection of its own (silently, to the
     * address of `connection_id`) if no slot is free. */
    bool rescue;
};

enum channel_state {
    CHANNEL_WAITING,  /* for a login, a slot or the server's consent. Nothing has started */
    CHANNEL_STARTING, /* the exec, shell or subsystem request is out, and written data follows it */
    CHANNEL_OPEN,
    CHANNEL_CLOSED, /* final, but received data can still be read */
};

enum channel_stream { CHANNEL_OUTPUT, CHANNEL_ERRORS };

enum { CHANNEL_SIGNAL_BYTES = 32, CHANNEL_WILL_BYTES = 320 };

/* What the carrier has seen. It is plain data, and may run ahead of the bytes still to be read. */
struct channel_facts {
    enum channel_state state;
    /* If false when CLOSED, the work provably never began. A refused request clears it again. */
    bool started;
    bool ended;  /* the peer has sent all that it will: EOF, or a clean close */
    bool failed; /* CLOSED by an error: see channel_error */
    bool exited, signalled;
    uint32_t exit_status;
    char signal[CHANNEL_SIGNAL_BYTES]; /* without "SIG"; the peer's text */
    bool signals_ignored;              /* known from STARTING on */
    bool terminal_refused;             /* the session runs without the pty that it asked for */
    bool slot_wanted;
    uint16_t bound_port; /* of an OPEN listener */
    uint64_t connection_id;
    uint32_t round_trip_us; /* the least seen on the connection */
    uint64_t started_us;    /* on the clock of now_us */
};

/* NULL for lack of memory. Give it to source_open next. */
struct channel *channel_new(const struct channel_spec *spec, struct task *owner);
/* Lets go of it, in any state; the owner's task is not woken again. Data not yet sent is dropped,
 * so to end cleanly wait for channel_flushed first. Accepts NULL. */
void channel_close(struct channel *channel);
/* Has another task woken in place of the owner's. */
void channel_set_owner(struct channel *channel, struct task *owner);
/* Asks for CLOSED without letting go: for an owner who must learn whether waiting work started. If
 * it has, this does nothing. */
void channel_withdraw(struct channel *channel);

struct channel_facts channel_facts(struct channel *channel);
/* Copies why it failed, and returns the code; HAWSER_OK if it has not. */
hawser_code channel_error(struct channel *channel, hawser_error *error);
const struct channel_spec *channel_spec(const struct channel *channel);

/* Moves about `size` received bytes, in whole chunks, to `into`, and returns how many. What is left
 * here holds the peer back, both streams together, so take more only when the last is used up. New
 * data wakes the owner; data left behind does not. */
size_t channel_read(struct channel *channel, enum channel_stream stream, struct byte_queue *into,
                    size_t size);
/* The stream is CLOSED or has ended, and all of it has been read. `ended` says if it was whole. */
bool channel_drained(struct channel *channel, enum channel_stream stream);

/* How much may be written now. It is 0 from the high watermark until the low one, at which the
 * owner is woken. Writing is allowed while WAITING; once CLOSED, bytes are discarded. */
size_t channel_room(struct channel *channel);
/* Takes all of `from`, whatever the room. */
void channel_write(struct channel *channel, struct byte_queue *from);
/* Sends EOF after what has been written. A forwarded stream that has ended both ways becomes CLOSED
 * once the server has had all of it. */
void channel_end(struct channel *channel);
/* All that was written, and the EOF if any, has left or never can. If not, the owner is woken
 * when that changes. */
bool channel_flushed(struct channel *channel);
/* Bytes held for this channel in either direction, libssh's included. */
size_t channel_buffered(struct channel *channel);

/* `name` is without "SIG". It goes ahead of unsent data, and replaces a signal not yet sent. */
void channel_signal(struct channel *channel, const char *name);
/* A shell line that stops the work, for the background pool to run if this process dies. */
void channel_set_will(struct channel *channel, const char *line);
void channel_resize(struct channel *channel, struct channel_size size);
/* The owner has asked the peer for this much and will take it: widen the window if possible. */
void channel_expect(struct channel *channel, size_t bytes);
/* An idle channel keeps no connection alive, and is told by `slot_wanted` to close. */
void channel_set_idle(struct channel *channel, bool idle);

/* When the channel's connection last received data for any channel, on the clock of now_ms. */
uint64_t channel_connection_busy_ms(struct channel *channel);

/* The next stream offered to a listener, or NULL. It is WAITING, and its spec names its origin,
 * until channel_confirm accepts it or channel_close refuses it. */
struct channel *channel_accept(struct channel *listener, struct task *owner);
void channel_confirm(struct channel *channel);

#endif
