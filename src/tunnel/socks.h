/* The server's side of a SOCKS 4, 4a or 5 (RFC 1928) greeting. It does no I/O. */
#ifndef TUNNEL_SOCKS_H
#define TUNNEL_SOCKS_H

#include "base/byte_queue.h"
#include "tunnel/spec.h"

/* No one message is longer. */
enum { SOCKS_MAX_MESSAGE_BYTES = 8 + 2 * ENDPOINT_NAME_BYTES };

/* Zero it to begin. */
struct socks {
    uint8_t version;
    const char *fault; /* once FAILED: what the client did, such as "asked for BIND" */
};

enum socks_step { SOCKS_MORE, SOCKS_DONE, SOCKS_FAILED };

/* Consumes the whole messages in `input`, and adds what they are owed at once to `output`. When
 * DONE it has set `target`, and the rest of `input` is for that. */
enum socks_step socks_read(struct socks *socks, struct byte_queue *input, struct byte_queue *output,
                           struct endpoint *target);

/* After DONE: adds the reply that says how connecting went. False for lack of memory. */
bool socks_answer(const struct socks *socks, hawser_code outcome, struct byte_queue *output);

#endif
