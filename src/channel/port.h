/* A local descriptor that is read and written without blocking the worker. All calls are made on
 * the worker of its task, which is woken when a call that said PORT_WAIT can go on. */
#ifndef CHANNEL_PORT_H
#define CHANNEL_PORT_H

#include "base/byte_queue.h"
#include "channel/worker.h"

struct port;

enum port_result {
    PORT_DONE,   /* something was read, or all has been written */
    PORT_WAIT,   /* call again when woken */
    PORT_END,    /* the end of the input */
    PORT_FAILED, /* see errno */
};

/* Takes over a socket that is ours alone. On failure it closes it, sets errno and returns NULL. */
struct port *port_own(struct task *task, int socket);
/* Uses a descriptor of the caller's, of any kind, through a duplicate and without changing its
 * flags. What would block waits on another thread. NULL and errno on failure. */
struct port *port_borrow(struct task *task, int fd);
int port_fd(const struct port *port);

/* Adds at most `size` bytes to `into`; after PORT_WAIT, at most what that call asked for. */
enum port_result port_read(struct port *port, struct byte_queue *into, size_t size);
/* Consumes from `from` what it can. Go on calling until PORT_DONE, even once `from` is empty. */
enum port_result port_write(struct port *port, struct byte_queue *from);
/* Half-closes an owned socket. */
void port_end(struct port *port);
/* With `reset`, the peer of an owned TCP socket sees an error and not an end. Accepts NULL. */
void port_close(struct port *port, bool reset);

#endif
