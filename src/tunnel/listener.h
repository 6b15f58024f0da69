/* The local sockets on which one rule listens. All calls are made on the owner's worker. */
#ifndef TUNNEL_LISTENER_H
#define TUNNEL_LISTENER_H

#include "tunnel/address.h"

#include <sys/stat.h>

/* Zero it to begin. */
struct listener {
    struct task *owner;
    struct address_search search;
    struct watch *watches[MAX_ADDRESSES];
    size_t count; /* 0 until it is bound */
    size_t turn;
    unsigned ready; /* a bit for each watch */
    uint16_t port;
    struct stat file;   /* of a Unix socket */
    uint64_t resume_ms; /* it is paused for lack of descriptors */
    int last_descriptor;
};

/* Call it on each wake of `owner` while it WAITS. The route's settings say how. */
enum attempt listener_bind(struct listener *listener, struct task *owner,
                           const struct endpoint *endpoint, const hawser_route *route,
                           hawser_error *error);

/* The next client's socket, or -1; the owner is woken when there may be another. While descriptors
 * are short it leaves clients in the kernel's queue, and keeps some free for a redial. */
int listener_accept(struct listener *listener, union address *peer);

static inline bool listener_is_paused(const struct listener *listener)
{
    return listener->resume_ms != 0;
}

/* Safe to repeat. */
void listener_close(struct listener *listener);

#endif
