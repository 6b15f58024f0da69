#include "connection/login/wait.h"

#include "channel/offload.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_FRAME_BYTES (256 * KIB) /* as in OpenSSH's agent */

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

static hawser_code move_all(int fd, short direction, char *bytes, size_t size,
                            struct patience patience)
{
    while (size) {
        ssize_t moved = direction == POLLIN ? recv(fd, bytes, size, MSG_DONTWAIT)
                                            : send(fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (moved > 0) {
            bytes += moved;
            size -= (size_t)moved;
            continue;
        }
        if (moved == 0 || (errno != EAGAIN && errno != EINTR))
            return HAWSER_E_IO;
        hawser_code code = wait_for(fd, direction, patience);
        if (code)
            return code;
    }
    return HAWSER_OK;
}

hawser_code frame_send(int fd, const void *bytes, size_t size, struct patience patience)
{
    struct buffer frame = {0};
    buffer_add_string(&frame, bytes, size);
    hawser_code code =
        frame.failed ? HAWSER_E_NO_MEMORY : move_all(fd, POLLOUT, frame.data, frame.size, patience);
    buffer_free(&frame);
    return code;
}

hawser_code frame_receive(int fd, struct buffer *message, struct patience patience)
{
    uint32_t size = 0;
    hawser_code code = move_all(fd, POLLIN, (char *)&size, sizeof size, patience);
    if (code)
        return code;
    size = ntohl(size);
    if (size > MAX_FRAME_BYTES)
        return HAWSER_E_IO;
    char *bytes = buffer_extend(message, size);
    return bytes ? move_all(fd, POLLIN, bytes, size, patience) : HAWSER_E_NO_MEMORY;
}

int thread_start_detached(void *(*run)(void *argument), void *argument)
{
    pthread_t thread;
    int number = thread_start(&thread, run, argument);
    if (!number)
        pthread_detach(thread);
    return number;
}

void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
