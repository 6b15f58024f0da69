/* The stream pump: moves bytes between a port and a channel, a quantum a turn. Call it from the
 * task that owns both; it wakes that task again when a turn was not enough. */
#ifndef CHANNEL_PUMP_H
#define CHANNEL_PUMP_H

#include "channel/channel.h"
#include "channel/port.h"

enum pump_state { PUMP_RUNNING, PUMP_ENDED, PUMP_FAILED };

/* One direction. Zero it to begin. */
struct pump {
    enum pump_state state;
    int error_number;         /* of the port, if FAILED */
    struct byte_queue staged; /* may be given bytes to go first, and be made `secret` */
    uint64_t bytes;
};

/* Port to channel. At the port's end it sends EOF. It also ends if the channel has closed. */
enum pump_state pump_send(struct pump *pump, struct task *task, struct port *port,
                          struct channel *channel);
/* Channel to port. It ends when the stream is drained, whole or not, and all has been written. */
enum pump_state pump_receive(struct pump *pump, struct task *task, struct channel *channel,
                             enum channel_stream stream, struct port *port);
void pump_clear(struct pump *pump);

/* An owned socket joined to a channel in both directions, with half-close. Set the first two. */
struct splice {
    struct port *port;
    struct channel *channel;
    struct pump up, down;
};

/* ENDED once the channel has closed cleanly, FAILED if either side was cut. */
enum pump_state splice_run(struct splice *splice, struct task *task);
/* Closes both sides. Unless the splice ENDED, the socket is reset. */
void splice_close(struct splice *splice, bool ended);

#endif
