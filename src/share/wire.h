/* Messages, and the descriptors that go with them, over a local stream socket. Nothing blocks but
 * wire_finish and wire_await. Zero it and set `fd` to begin; it may be moved by assignment. */
#ifndef SHARE_WIRE_H
#define SHARE_WIRE_H

#include "base/wait.h"
#include "share/codec.h"
#include "share/message.h"
#include "share/shelf.h"

enum { WIRE_HEADER_BYTES = 9, WIRE_STAGING_BYTES = 4096 };

struct wire {
    int fd;
    bool broken;   /* for good: the peer has gone or is wrong, or memory ran out */
    bool readable; /* set it when the socket is; a short read clears it */
    struct byte_queue out;
    uint64_t received_bytes;
    enum message_type type; /* of a message whose body has begun to arrive, or 0 */

    /* Private. */
    struct buffer fds_out, fds_in;
    struct shelf shelf_out, shelf_in;
    uint64_t streamed_bytes;
    uint32_t id;
    struct byte_queue in;
    char *body;
    size_t body_size, body_filled;
    size_t staged_from, staged_to;
    unsigned char staging[WIRE_STAGING_BYTES];
};

/* These queue a message. A failure breaks the wire. */

/* Frees what `codec` wrote. It may be NULL. */
void wire_send(struct wire *wire, enum message_type type, uint32_t id, struct codec *codec);
/* Sends only if `codec` wrote something other than `last`, which then takes it over. */
void wire_send_news(struct wire *wire, enum message_type type, uint32_t id, struct codec *codec,
                    struct buffer *last);
/* Moves all of `from`, in as many messages as it takes. */
void wire_send_stream(struct wire *wire, enum message_type type, uint32_t id,
                      struct byte_queue *from);
/* Takes over `fd`, which arrives no later than the next message. A message may have two. */
void wire_send_fd(struct wire *wire, int fd);

/* Writes what the socket takes. Once the peer has gone it drops all, and reading goes on. */
void wire_flush(struct wire *wire);
/* False if no whole message is there. */
bool wire_receive(struct wire *wire, struct message *message);
/* The next descriptor that has arrived, or -1. */
int wire_take_fd(struct wire *wire);

/* These block. */
bool wire_finish(struct wire *wire, struct patience patience);
bool wire_await(struct wire *wire, struct message *message, struct patience patience);

/* Frees all but `fd`. */
void wire_clear(struct wire *wire);

#endif
