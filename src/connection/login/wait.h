/* Blocking that can be cancelled. */
#ifndef CONNECTION_LOGIN_WAIT_H
#define CONNECTION_LOGIN_WAIT_H

#include "base/buffer.h"

#include <hawser/error.h>

#include <poll.h>

struct patience {
    int cancel_fd;     /* or -1 */
    uint64_t until_ms; /* 0: without limit */
};

enum { WAIT_MAX_FDS = 40 };

/* These return HAWSER_OK, HAWSER_E_CANCELLED, HAWSER_E_TIMEOUT or HAWSER_E_NO_MEMORY. A deadline
 * that has passed wins over a ready descriptor, so that a busy peer cannot outrun it. */
hawser_code wait_for_any(struct pollfd *fds, size_t count, struct patience patience);
hawser_code wait_for(int fd, short events, struct patience patience);

/* One message with its length in front, as agents exchange them. These may also fail with
 * HAWSER_E_IO, which covers a closed socket and a message that is too long. */
hawser_code frame_send(int fd, const void *bytes, size_t size, struct patience patience);
hawser_code frame_receive(int fd, struct buffer *message, struct patience patience);

/* Starts a thread that nobody joins. Returns an errno. */
int thread_start_detached(void *(*run)(void *argument), void *argument);

/* Closes `*fd` unless it is -1, and sets it to -1. */
void close_once(int *fd);

#endif
