#include "tunnel/listener.h"

#include "base/error.h"
#include "channel/watch.h"
#include "route/route.h"
#include "tunnel/settings.h"
#include "tunnel/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ANY_PORT_TRIES = 16, SPARE_DESCRIPTORS = 32, SHORTAGE_PAUSE_MS = 100 };

/* Descriptors are given out lowest first, so the number of a new one says how many are left. */
static int last_descriptor_to_use(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    int count = (int)MIN(limit.rlim_cur, INT_MAX);
    return count - 1 - MIN(SPARE_DESCRIPTORS, count / 4);
}

static int bind_path(struct listener *listener, int fd, const union address *address,
                     const hawser_route *route)
{
    const char *path = address->local.sun_path;
    struct stat old;
    if (setting_is_on(route, "StreamLocalBindUnlink") && lstat(path, &old) == 0 &&
        S_ISSOCK(old.st_mode))
        unlink(path);
    if (bind(fd, &address->any, address_size(address)) != 0 || lstat(path, &listener->file) != 0)
        return -1;
    /* Nobody can connect before listen, so the mode may follow the bind. */
    mode_t mask = (mode_t)strtoul(hawser_route_setting(route, "StreamLocalBindMask", 0), NULL, 8);
    return chmod(path, 0777 & ~mask);
}

static int bind_port(struct listener *listener, int fd, union address address)
{
    socklen_t size = address_size(&address);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address.any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int));
    address_set_port(&address, listener->port);
    if (bind(fd, &address.any, size) != 0 || getsockname(fd, &address.any, &size) != 0)
        return -1;
    listener->port = address_port(&address);
    return 0;
}

/* Returns an errno. */
static int listen_on(struct listener *listener, const union address *address,
                     const hawser_route *route)
{
    int fd = socket_new(address);
    if (fd < 0)
        return errno;
    int bound = address->any.sa_family == AF_UNIX ? bind_path(listener, fd, address, route)
                                                  : bind_port(listener, fd, *address);
    if (bound != 0 || listen(fd, SOMAXCONN) != 0) {
        int number = errno;
        close(fd);
        return number;
    }
    struct watch *watch = watch_new(listener->owner, fd);
    if (!watch)
        return errno;
    watch_want(watch, WATCH_READ);
    listener->watches[listener->count++] = watch;
    return 0;
}

/* An address that this machine lacks is passed over. One that is taken is not, because clients who
 * chose it would reach some other program. */
static int listen_on_all(struct listener *listener, uint16_t port, const hawser_route *route)
{
    int number = 0;
    listener->port = port;
    for (size_t i = 0; i < listener->search.found.count; i++) {
        number = listen_on(listener, &listener->search.found.items[i], route);
        if (number && number != EAFNOSUPPORT && number != EADDRNOTAVAIL) {
            listener_close(listener);
            break;
        }
    }
    return listener->count ? 0 : number;
}

static const char *advice(int number, const struct endpoint *endpoint)
{
    bool path = endpoint->kind == ENDPOINT_PATH;
    if (number == EADDRINUSE)
        return path ? "; if it is a stale socket, remove it or set StreamLocalBindUnlink"
                    : "; choose another port, or 0 for any free one";
    return number == EACCES && !path ? "; choose a port from 1024 up" : "";
}

enum attempt listener_bind(struct listener *listener, struct task *owner,
                           const struct endpoint *endpoint, const hawser_route *route,
                           hawser_error *error)
{
    enum attempt found =
        address_search_run(&listener->search, owner, endpoint, route->address_family, error);
    if (found != ATTEMPT_SUCCEEDED)
        return found;
    listener->owner = owner;
    listener->last_descriptor = last_descriptor_to_use();
    /* A port that is free on the first address may be taken on the second. */
    bool any_port = endpoint->kind != ENDPOINT_PATH && !endpoint->port;
    int number = EADDRINUSE;
    for (int tries = any_port ? ANY_PORT_TRIES : 1; tries && number == EADDRINUSE; tries--)
        number = listen_on_all(listener, endpoint->port, route);
    if (!number)
        return ATTEMPT_SUCCEEDED;
    error_system(error, number, "cannot listen on %s", endpoint_text(endpoint).text);
    error_set(error, HAWSER_E_BIND, "%s%s", error->message, advice(number, endpoint));
    return ATTEMPT_FAILED;
}

static void set_paused(struct listener *listener, bool paused)
{
    listener->resume_ms = paused ? now_ms() + SHORTAGE_PAUSE_MS : 0;
    task_wake_by(listener->owner, listener->resume_ms);
    for (size_t i = 0; i < listener->count; i++)
        watch_want(listener->watches[i], paused ? 0 : WATCH_READ);
}

/* Nothing signals that the process has closed a descriptor, so this has to look. */
static void try_to_resume(struct listener *listener)
{
    int probe = fcntl(watch_fd(listener->watches[0]), F_DUPFD_CLOEXEC, 0);
    if (probe >= 0)
        close(probe);
    listener->last_descriptor = last_descriptor_to_use();
    set_paused(listener, probe < 0 || probe > listener->last_descriptor);
}

int listener_accept(struct listener *listener, union address *peer)
{
    if (listener_is_paused(listener))
        try_to_resume(listener);
    for (size_t i = 0; i < listener->count; i++)
        listener->ready |= (watch_take(listener->watches[i]) ? 1U : 0U) << i;
    while (listener->count && listener->ready && !listener_is_paused(listener)) {
        size_t i = listener->turn++ % listener->count;
        if (!(listener->ready & 1U << i))
            continue;
        socklen_t size = sizeof *peer;
        int fd = accept4(watch_fd(listener->watches[i]), &peer->any, &size, SOCK_CLOEXEC);
        bool short_of_something = fd < 0
                                      ? errno != EAGAIN && errno != ECONNABORTED && errno != EINTR
                                      : fd >= listener->last_descriptor;
        if (short_of_something)
            set_paused(listener, true);
        if (fd >= 0)
            return fd;
        listener->ready &= ~(1U << i);
    }
    return -1;
}

void listener_close(struct listener *listener)
{
    const char *path = listener->search.found.items[0].local.sun_path;
    struct stat now;
    if (S_ISSOCK(listener->file.st_mode) && lstat(path, &now) == 0 &&
        now.st_ino == listener->file.st_ino && now.st_dev == listener->file.st_dev)
        unlink(path);
    listener->file.st_mode = 0;
    while (listener->count)
        watch_close(listener->watches[--listener->count]);
    address_search_clear(&listener->search);
}
