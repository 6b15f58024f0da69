/* The local sockets of flows. */
#ifndef TUNNEL_SOCKETS_H
#define TUNNEL_SOCKETS_H

#include "channel/port.h"
#include "tunnel/address.h"

/* A non-blocking socket without Nagle's delay, or -1. Until socket_allow_end, closing it resets
 * its peer, so that not even the death of this process looks like the end of the data. Sockets
 * that are accepted from it inherit all that. */
int socket_new(const union address *address);
void socket_allow_end(int socket);

/* A connection to a target on this machine's network. Zero it to begin. */
struct local_dial {
    struct address_search search;
    size_t tried;
    struct watch *watch; /* of a connect in progress */
    uint64_t next_ms;    /* when to go on to the next address */
    int error_number;
};

/* Call it on each wake of `owner` while it WAITS. On success it sets `port`. */
enum attempt local_dial_run(struct local_dial *dial, struct task *owner,
                            const struct endpoint *target, int family, struct port **port,
                            hawser_error *error);
/* Lets go, in any state. */
void local_dial_clear(struct local_dial *dial);

#endif
