#include "tunnel/sockets.h"

#include "base/error.h"
#include "channel/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { ADDRESS_PATIENCE_MS = 4000, BACKLOG_PAUSE_MS = 20 };

int socket_new(const union address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && address->any.sa_family != AF_UNIX) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    }
    return fd;
}

void socket_allow_end(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
}

/* Starts a connect, or asks how it has gone. Returns an errno, and EINPROGRESS for not yet. */
static int try_connect(int fd, const union address *address)
{
    if (connect(fd, &address->any, address_size(address)) == 0 || errno == EISCONN)
        return 0;
    return errno == EALREADY || errno == EINTR ? EINPROGRESS : errno;
}

static int begin(struct local_dial *dial, struct task *owner, const union address *address, int *fd)
{
    if ((*fd = socket_new(address)) < 0)
        return errno;
    int number = try_connect(*fd, address);
    if (number == EINPROGRESS)
        number = try_connect(*fd, address); /* on loopback it is over already */
    if (number == EINPROGRESS) {
        if (!(dial->watch = watch_new(owner, *fd)))
            return errno;
        watch_want(dial->watch, WATCH_WRITE);
        bool last = dial->tried + 1 == dial->search.found.count;
        dial->next_ms = last ? 0 : now_ms() + ADDRESS_PATIENCE_MS;
    } else if (number) {
        close(*fd);
    }
    return number;
}

static int resume(struct local_dial *dial, const union address *address, int *fd)
{
    int number = try_connect(watch_fd(dial->watch), address);
    if (number == EINPROGRESS && (!dial->next_ms || now_ms() < dial->next_ms))
        return number;
    if (!number && (*fd = fcntl(watch_fd(dial->watch), F_DUPFD_CLOEXEC, 0)) < 0)
        number = errno;
    watch_close(dial->watch);
    dial->watch = NULL;
    return number == EINPROGRESS ? ETIMEDOUT : number;
}

enum attempt local_dial_run(struct local_dial *dial, struct task *owner,
                            const struct endpoint *target, int family, struct port **port,
                            hawser_error *error)
{
    enum attempt found = address_search_run(&dial->search, owner, target, family, error);
    if (found != ATTEMPT_SUCCEEDED)
        return found;
    for (; dial->tried < dial->search.found.count; dial->tried++) {
        const union address *address = &dial->search.found.items[dial->tried];
        int fd = -1;
        int number = dial->watch ? resume(dial, address, &fd) : begin(dial, owner, address, &fd);
        /* Nothing can be polled for room in a Unix socket's backlog. */
        if (number == EINPROGRESS || number == EAGAIN) {
            task_wake_by(owner, dial->watch ? dial->next_ms : now_ms() + BACKLOG_PAUSE_MS);
            return ATTEMPT_WAITS;
        }
        if (!number && (*port = port_own(owner, fd)))
            return ATTEMPT_SUCCEEDED;
        if (!dial->error_number)
            dial->error_number = number ? number : errno;
    }
    error_system(error, dial->error_number, "cannot connect to %s", endpoint_text(target).text);
    error->code = HAWSER_E_CONNECT;
    return ATTEMPT_FAILED;
}

void local_dial_clear(struct local_dial *dial)
{
    address_search_clear(&dial->search);
    watch_close(dial->watch);
    dial->watch = NULL;
}
