/* From an endpoint to the socket addresses that it has on this machine, without blocking. All calls
 * are made on the owner's worker. */
#ifndef TUNNEL_ADDRESS_H
#define TUNNEL_ADDRESS_H

#include "channel/worker.h"
#include "tunnel/spec.h"

#include <netinet/in.h>
#include <sys/un.h>

enum { MAX_ADDRESSES = 8 };

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

socklen_t address_size(const union address *address);
/* Of an IP address. */
uint16_t address_port(const union address *address);
void address_set_port(union address *address, uint16_t port);

struct addresses {
    union address items[MAX_ADDRESSES];
    size_t count;
};

/* Zero it to begin. */
struct address_search {
    struct addresses found;
    struct query *query;
};

enum attempt { ATTEMPT_WAITS, ATTEMPT_SUCCEEDED, ATTEMPT_FAILED };

/* Call it again, with the same arguments, on each wake of `owner` while it WAITS. "*" is every
 * address of this machine, and "localhost" is always loopback (RFC 6761 section 6.3). */
enum attempt address_search_run(struct address_search *search, struct task *owner,
                                const struct endpoint *endpoint, int family, hawser_error *error);
/* Lets go, in any state. */
void address_search_clear(struct address_search *search);

#endif
