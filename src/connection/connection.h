/* A connection after its login. It lives on one worker and carries the channels that its keeper
 * places on it. The keeper may be on any worker, and is woken when there is news. */
#ifndef CONNECTION_CONNECTION_H
#define CONNECTION_CONNECTION_H

#include "channel/carrier.h"
#include "connection/login.h"

struct connection;

enum placement_outcome {
    PLACEMENT_ENDED, /* the channel is CLOSED or let go of, and its slot is free */
    /* In the rest, nothing has started and the channel is untouched. */
    PLACEMENT_REFUSED, /* the server has no session slot for it */
    PLACEMENT_WAITED,  /* it was withdrawn, or its turn never came */
    PLACEMENT_FAILED,  /* its turn came, and the connection or the channel broke */
};

/* The connection's from connection_carry until connection_collect gives it back. */
struct placement {
    struct channel *channel;
    unsigned ceiling; /* session slots that the connection may fill */
    enum placement_outcome outcome;
    struct node node;
};

struct connection_news {
    bool lost;
    bool fragile; /* the end of one session breaks any other that is starting */
    bool unfit;   /* silent when it owed an answer, or held up: give it no new work */
    unsigned stuck, stuck_sessions; /* closed by us long ago, but not yet by the server */
    unsigned spares;
    uint64_t sessions, refusals;
    uint64_t bytes_in, bytes_out, bytes_in_per_s, bytes_out_per_s;
    uint32_t round_trip_us;
};

/* Takes over the session, socket and proxy of `login`. NULL for lack of memory, with them closed.
 */
struct connection *connection_start(struct login *login, struct channel *jump, uint64_t id,
                                    struct worker *worker, struct task *keeper);
/* Closes them in place of a connection_start. */
void connection_discard(struct login *login);
void connection_carry(struct connection *connection, struct placement *placement);
/* The next placement that has come back, in the order that they did; or NULL. */
struct placement *connection_collect(struct connection *connection);

/* Any thread, until the release. If it is lost, `error`, which may be NULL, says why. */
struct connection_news connection_news(struct connection *connection, hawser_error *error);

/* Makes it lost for that reason, without a word to the peer. Its placements all come back. */
void connection_abort(struct connection *connection, const hawser_error *error);
/* Closes and frees it. It must have no placement. */
void connection_release(struct connection *connection);

#endif
