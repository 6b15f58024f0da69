#include "base/wait.h"

#include "base/clock.h"
#include "base/util.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>

hawser_code wait_for_any(struct pollfd *fds, size_t count, struct patience patience)
{
    struct pollfd all[WAIT_MAX_FDS + 1] = {{.fd = patience.cancel_fd, .events = POLLIN}};
    assert(count <= WAIT_MAX_FDS);
    for (size_t i = 0; i < count; i++)
        all[i + 1] = fds[i];
    for (;;) {
        uint64_t now = now_ms();
        if (patience.until_ms && now >= patience.until_ms)
            return HAWSER_E_TIMEOUT;
        int timeout_ms = patience.until_ms ? (int)MIN(patience.until_ms - now, INT_MAX) : -1;
        int ready = poll(all, count + 1, timeout_ms);
        if (ready > 0)
            break;
        if (ready < 0 && errno != EINTR)
            return HAWSER_E_NO_MEMORY;
    }
    for (size_t i = 0; i < count; i++)
        fds[i] = all[i + 1];
    return all[0].revents ? HAWSER_E_CANCELLED : HAWSER_OK;
}

hawser_code wait_for(int fd, short events, struct patience patience)
{
    return wait_for_any(&(struct pollfd){.fd = fd, .events = events}, 1, patience);
}
