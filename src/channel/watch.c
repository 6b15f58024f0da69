#include "channel/watch.h"

#include "channel/engine.h"

#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

static_assert((int)WATCH_READ == (int)UV_READABLE && (int)WATCH_WRITE == (int)UV_WRITABLE,
              "events pass through unchanged");

struct watch {
    uv_poll_t poll;
    struct task *task;
    int fd;
    unsigned wanted, seen;
    bool lapses; /* events are wanted through watch_expect */
};

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = CONTAINER_OF(poll, struct watch, poll);
    unsigned came = status < 0 ? WATCH_READ | WATCH_WRITE : (unsigned)events;
    unsigned ignored = came & watch->seen;
    if (status < 0)
        watch->wanted = 0; /* libuv has stopped the watcher */
    else if (watch->lapses && ignored)
        watch_want(watch, watch->wanted & ~ignored);
    watch->seen |= came;
    if (!watch->lapses || came != ignored)
        task_wake(watch->task);
}

struct watch *watch_new(struct task *task, int fd)
{
    struct watch *watch = calloc(1, sizeof *watch);
    int number = watch ? -uv_poll_init(worker_loop(task->worker), &watch->poll, fd) : ENOMEM;
    if (number) {
        free(watch);
        close(fd);
        errno = number;
        return NULL;
    }
    watch->task = task;
    watch->fd = fd;
    return watch;
}

int watch_fd(const struct watch *watch)
{
    return watch->fd;
}

void watch_want(struct watch *watch, unsigned events)
{
    if (events == watch->wanted)
        return;
    watch->wanted = events;
    uv_poll_start(&watch->poll, (int)events, on_poll); /* no events stops it */
}

unsigned watch_take(struct watch *watch)
{
    unsigned seen = watch->seen;
    watch->seen = 0;
    return seen;
}

void watch_expect(struct watch *watch, unsigned event)
{
    watch->lapses = true;
    watch->seen &= ~event;
    watch_want(watch, watch->wanted | event);
}

bool watch_came(struct watch *watch, unsigned event)
{
    bool came = watch->seen & event;
    watch->seen &= ~event;
    return came;
}

static void on_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct watch, poll));
}

void watch_close(struct watch *watch)
{
    if (!watch)
        return;
    /* uv_close has stopped the watcher and dropped its pending events by the time it returns. */
    uv_close((uv_handle_t *)&watch->poll, on_closed);
    close(watch->fd);
}
