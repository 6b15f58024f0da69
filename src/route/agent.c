#include "route/agent.h"

#include "base/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_MESSAGE_BYTES (256 * KIB) /* as in OpenSSH's agent */
enum { BUSY_PAUSE_MS = 10 };

static int errno_of_wait(hawser_code code)
{
    return code == HAWSER_E_TIMEOUT ? ETIMEDOUT : code == HAWSER_E_CANCELLED ? ECANCELED : ENOMEM;
}

int agent_connect(const char *socket_path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(socket_path) >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, socket_path, strlen(socket_path));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int number = errno;
    close(fd);
    errno = number;
    return -1;
}

static int move_all(int fd, short direction, char *bytes, size_t size, struct patience patience)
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
            return moved ? errno : ECONNRESET;
        hawser_code code = wait_for(fd, direction, patience);
        if (code)
            return errno_of_wait(code);
    }
    return 0;
}

int agent_send(int fd, struct reader message, struct patience patience)
{
    struct buffer frame = {0};
    buffer_add_string(&frame, message.at, message.left);
    int number = frame.failed ? ENOMEM : move_all(fd, POLLOUT, frame.data, frame.size, patience);
    buffer_free(&frame);
    return number;
}

int agent_receive(int fd, struct buffer *message, struct patience patience)
{
    uint32_t size = 0;
    int number = move_all(fd, POLLIN, (char *)&size, sizeof size, patience);
    if (number)
        return number;
    size = ntohl(size);
    if (size > MAX_MESSAGE_BYTES)
        return EPROTO;
    char *bytes = buffer_extend(message, size);
    return bytes ? move_all(fd, POLLIN, bytes, size, patience) : ENOMEM;
}

int agent_ask(const char *socket_path, struct reader request, struct buffer *answer,
              struct patience patience)
{
    int fd;
    /* A full backlog, as many logins at once can cause, gives nothing to poll for. */
    while ((fd = agent_connect(socket_path)) < 0) {
        if (errno != EAGAIN)
            return errno;
        struct patience pause = {patience.cancel_fd, now_ms() + BUSY_PAUSE_MS};
        hawser_code code = wait_for_any(NULL, 0, pause);
        if (code != HAWSER_E_TIMEOUT || pause.until_ms >= patience.until_ms)
            return errno_of_wait(code);
    }
    int number = agent_send(fd, request, patience);
    if (!number)
        number = agent_receive(fd, answer, patience);
    close(fd);
    return number;
}

static int take_keys(struct reader answer, struct buffer *keys)
{
    if (reader_u8(&answer) != AGENT_IDENTITIES_ANSWER)
        return EPROTO;
    for (uint32_t left = reader_u32(&answer); left && !answer.failed; left--) {
        struct reader key = reader_string(&answer);
        reader_string(&answer); /* its comment */
        buffer_add_string(keys, key.at, key.left);
    }
    return keys->failed ? ENOMEM : answer.failed ? EPROTO : 0;
}

int agent_list_keys(const char *socket_path, unsigned timeout_ms, struct buffer *keys)
{
    static const uint8_t request = AGENT_REQUEST_IDENTITIES;
    struct buffer answer = {0};
    int number = agent_ask(socket_path, reader_of(&request, sizeof request), &answer,
                           (struct patience){-1, now_ms() + timeout_ms});
    if (!number)
        number = take_keys(reader_of_buffer(&answer), keys);
    buffer_free(&answer);
    return number;
}
