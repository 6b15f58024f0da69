#include "route/agent.h"

#include "base/reader.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

enum { REQUEST_IDENTITIES = 11, IDENTITIES_ANSWER = 12, ANSWER_MAX_BYTES = 256 * 1024 };

static int receive(int fd, size_t size, uint64_t deadline_ns, struct buffer *answer)
{
    char *room = buffer_extend(answer, size);
    if (!room)
        return ENOMEM;
    while (size) {
        uint64_t now_ns = uv_hrtime();
        if (now_ns >= deadline_ns)
            return ETIMEDOUT;
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)((deadline_ns - now_ns) / 1000000 + 1));
        ssize_t got = read(fd, room, size);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            return got ? errno : ECONNRESET;
        room += MAX(got, 0);
        size -= (size_t)MAX(got, 0);
    }
    return 0;
}

static int ask(int fd, const char *socket_path, uint64_t deadline_ns, struct buffer *answer)
{
    static const unsigned char request[] = {0, 0, 0, 1, REQUEST_IDENTITIES};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(socket_path) >= sizeof address.sun_path)
        return ENAMETOOLONG;
    memcpy(address.sun_path, socket_path, strlen(socket_path));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        send(fd, request, sizeof request, MSG_NOSIGNAL) < 0)
        return errno;
    int number = receive(fd, sizeof(uint32_t), deadline_ns, answer);
    if (number)
        return number;
    struct reader header = reader_of(answer->data, answer->size);
    uint32_t size = reader_u32(&header);
    buffer_truncate(answer, 0);
    return size > ANSWER_MAX_BYTES ? EPROTO : receive(fd, size, deadline_ns, answer);
}

static int take_keys(struct reader answer, struct buffer *keys)
{
    if (reader_u8(&answer) != IDENTITIES_ANSWER)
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
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    struct buffer answer = {0};
    int number = ask(fd, socket_path, uv_hrtime() + timeout_ms * 1000000ULL, &answer);
    close(fd);
    if (!number)
        number = take_keys(reader_of(answer.data, answer.size), keys);
    buffer_free(&answer);
    return number;
}
