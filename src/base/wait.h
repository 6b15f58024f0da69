/* Blocking that can be cancelled. */
#ifndef BASE_WAIT_H
#define BASE_WAIT_H

#include <hawser/error.h>

#include <poll.h>
#include <stdint.h>

struct patience {
    int cancel_fd;     /* or -1 */
    uint64_t until_ms; /* 0: without limit */
};

enum { WAIT_MAX_FDS = 40 };

/* These return HAWSER_OK, HAWSER_E_CANCELLED, HAWSER_E_TIMEOUT or HAWSER_E_NO_MEMORY. A deadline
 * that has passed wins over a ready descriptor, so that a busy peer cannot outrun it. */
hawser_code wait_for_any(struct pollfd *fds, size_t count, struct patience patience);
hawser_code wait_for(int fd, short events, struct patience patience);

#endif
