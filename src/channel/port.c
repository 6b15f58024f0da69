#include "channel/port.h"

#include "base/linux.h"
#include "channel/offload.h"
#include "channel/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_RUNS = 16 };

/* A pipe's default 64 KiB costs a context switch for every two packets. */
#define WIDEN_AFTER_BYTES (4 * MIB)
#define WIDE_PIPE_BYTES (1 * MIB)

enum method {
    OWNED,    /* a non-blocking socket */
    PROMPT,   /* the kernel can be told not to block, call by call */
    POLLED,   /* such as a terminal: wait until ready, then call on another thread */
    BLOCKING, /* a disk: always call on another thread */
};

struct direction {
    struct port *port;
    unsigned event;
    struct watch *watch;
    bool waiting;
    /* A call on another thread, and what it gave. */
    struct offload job;
    bool away;
    struct byte_queue bytes;
    size_t size;
    ssize_t result;
    int error_number;
};

struct port {
    int fd;
    enum method method;
    struct task *owner; /* NULL once closed */
    struct task task;   /* outlives the owner while a thread is still in a call */
    atomic_bool closed;
    struct direction in, out;
    uint64_t moved_bytes;
};

static struct port *port_new(struct task *owner, int fd, enum method method)
{
    struct port *port = malloc(sizeof *port);
    if (!port) {
        close(fd);
        errno = ENOMEM;
        return NULL;
    }
    *port = (struct port){.fd = fd,
                          .method = method,
                          .owner = owner,
                          .in = {.port = port, .event = WATCH_READ},
                          .out = {.port = port, .event = WATCH_WRITE}};
    return port;
}

struct port *port_own(struct task *task, int socket)
{
    struct port *port = port_new(task, socket, OWNED);
    if (port && !(port->in.watch = port->out.watch = watch_new(task, socket))) {
        free(port);
        return NULL;
    }
    return port;
}

static void on_job_ended(struct task *task)
{
    struct port *port = CONTAINER_OF(task, struct port, task);
    if (port->owner) {
        task_wake(port->owner);
    } else if (!offload_busy(&port->in.job) && !offload_busy(&port->out.job)) {
        task_stop(task);
        byte_queue_clear(&port->in.bytes);
        byte_queue_clear(&port->out.bytes);
        close(port->fd);
        free(port);
    }
}

struct port *port_borrow(struct task *task, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || (fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
        return NULL;
    bool disk = S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) || S_ISDIR(status.st_mode);
    struct port *port = port_new(task, fd, disk ? BLOCKING : PROMPT);
    if (port)
        task_init(&port->task, task->worker, on_job_ended);
    return port;
}

int port_fd(const struct port *port)
{
    return port->fd;
}

/* libuv would make a borrowed descriptor non-blocking, so it watches a stand-in. */
static unsigned watched_event(const struct direction *way)
{
    return way->port->method == OWNED ? way->event : WATCH_READ;
}

static enum port_result wait_until_ready(struct direction *way)
{
    struct port *port = way->port;
    if (!way->watch) {
        int fd = linux_readiness_fd(port->fd, way->event == WATCH_WRITE);
        if (fd < 0 || !(way->watch = watch_new(port->owner, fd)))
            return PORT_FAILED;
    }
    way->waiting = true;
    watch_expect(way->watch, watched_event(way));
    return PORT_WAIT;
}

static bool must_wait(struct direction *way)
{
    if (way->waiting && watch_came(way->watch, watched_event(way)))
        way->waiting = false;
    return way->waiting || (way->away && offload_busy(&way->job));
}

static void count(struct port *port, size_t size)
{
    bool was_small = port->moved_bytes < WIDEN_AFTER_BYTES;
    port->moved_bytes += size;
    if (port->method != OWNED && was_small && port->moved_bytes >= WIDEN_AFTER_BYTES)
        linux_widen_pipe(port->fd, WIDE_PIPE_BYTES);
}

static ssize_t read_once(struct port *port, struct byte_queue *into, size_t size, bool prompt)
{
    struct iovec run = {byte_queue_reserve(into, size), size};
    if (!run.iov_base) {
        errno = ENOMEM;
        return -1;
    }
    ssize_t got = prompt ? linux_read_now(port->fd, &run, 1) : read(port->fd, run.iov_base, size);
    int number = errno;
    byte_queue_commit(into, got > 0 ? (size_t)got : 0);
    errno = number;
    return got;
}

static ssize_t write_once(struct port *port, struct byte_queue *from, bool prompt)
{
    struct iovec runs[MAX_RUNS];
    int used = byte_queue_runs(from, runs, MAX_RUNS, from->size);
    ssize_t put = prompt ? linux_write_now(port->fd, runs, used) : writev(port->fd, runs, used);
    if (put > 0)
        byte_queue_consume(from, (size_t)put);
    return put;
}

static void read_away(struct offload *job)
{
    struct direction *way = CONTAINER_OF(job, struct direction, job);
    way->result = read_once(way->port, &way->bytes, way->size, false);
    way->error_number = errno;
}

static void write_away(struct offload *job)
{
    struct direction *way = CONTAINER_OF(job, struct direction, job);
    do
        way->result = write_once(way->port, &way->bytes, false);
    while (way->result > 0 && way->bytes.size && !way->port->closed);
    way->error_number = errno;
}

static enum port_result go_away(struct direction *way, void (*work)(struct offload *job))
{
    struct port *port = way->port;
    struct pollfd ready = {port->fd, way->event == WATCH_READ ? POLLIN : POLLOUT, 0};
    if (port->method == POLLED && poll(&ready, 1, 0) == 0)
        return wait_until_ready(way);
    if (offload_start(&way->job, work, &port->task, NULL)) {
        errno = EAGAIN;
        return PORT_FAILED;
    }
    way->away = true;
    return PORT_WAIT;
}

static ssize_t come_back(struct direction *way)
{
    way->away = false;
    errno = way->error_number;
    return way->result;
}

static enum port_result after_error(struct direction *way)
{
    struct port *port = way->port;
    if (errno == EAGAIN)
        return wait_until_ready(way);
    if (errno == EOPNOTSUPP && port->method == PROMPT)
        port->method = POLLED;
    else if (errno != EINTR)
        return PORT_FAILED;
    task_wake(port->owner);
    return PORT_WAIT;
}

enum port_result port_read(struct port *port, struct byte_queue *into, size_t size)
{
    struct direction *way = &port->in;
    if (must_wait(way))
        return PORT_WAIT;
    size = MIN(size, BYTE_QUEUE_CHUNK_BYTES);
    ssize_t got;
    if (way->away) {
        byte_queue_move(into, &way->bytes, way->bytes.size);
        got = come_back(way);
    } else if (port->method >= POLLED) {
        way->size = size;
        way->bytes.secret = into->secret;
        return go_away(way, read_away);
    } else {
        got = read_once(port, into, size, port->method == PROMPT);
    }
    if (got <= 0)
        return got == 0 ? PORT_END : after_error(way);
    count(port, (size_t)got);
    if (port->method == OWNED && (size_t)got < size)
        wait_until_ready(way); /* it is empty, which saves the call that would say so */
    return PORT_DONE;
}

enum port_result port_write(struct port *port, struct byte_queue *from)
{
    struct direction *way = &port->out;
    if (must_wait(way))
        return PORT_WAIT;
    if (way->away && come_back(way) < 0)
        return after_error(way);
    if (port->method >= POLLED) {
        count(port, byte_queue_move(&way->bytes, from, from->size));
        return way->bytes.size ? go_away(way, write_away) : PORT_DONE;
    }
    while (from->size) {
        ssize_t put = write_once(port, from, port->method == PROMPT);
        if (put < 0)
            return after_error(way);
        count(port, (size_t)put);
    }
    return PORT_DONE;
}

void port_end(struct port *port)
{
    if (port->method == OWNED)
        shutdown(port->fd, SHUT_WR);
}

void port_close(struct port *port, bool reset)
{
    if (!port)
        return;
    if (port->method == OWNED) {
        struct linger at_once = {.l_onoff = 1};
        if (reset)
            setsockopt(port->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
        watch_close(port->in.watch);
        free(port);
        return;
    }
    watch_close(port->in.watch);
    watch_close(port->out.watch);
    port->owner = NULL;
    port->closed = true;
    on_job_ended(&port->task);
}
