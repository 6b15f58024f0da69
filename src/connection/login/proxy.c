/* A ProxyCommand, as its login sees it. The process itself is the caller's: see spawn.c. */
#include "channel/offload.h"
#include "connection/login/attempt.h"
#include "connection/login/local.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct proxy {
    pid_t pid;
};

bool proxy_start(struct attempt *attempt)
{
    struct buffer request = request_new(REQUEST_START_PROXY);
    struct call call;
    if (attempt_call(attempt, &request, &call)) {
        struct reader reply = reader_of_buffer(&call.reply);
        assert(call.fd_count == 2);
        attempt->proxy_pid = reader_u32(&reply);
        attempt->login->fd = call.fds[0];
        attempt->proxy_errors_fd = call.fds[1];
    }
    buffer_free(&call.reply);
    return !attempt->failure;
}

void proxy_relay_errors(struct attempt *attempt)
{
    char text[4096];
    if (attempt->proxy_errors_fd < 0)
        return;
    ssize_t size = read(attempt->proxy_errors_fd, text, sizeof text - 1);
    if (size == 0)
        close_once(&attempt->proxy_errors_fd);
    while (size > 0 && (text[size - 1] == '\n' || text[size - 1] == '\r'))
        size--;
    if (size <= 0)
        return;
    text[size] = '\0';
    attempt_show(attempt, text);
    const char *last = strrchr(text, '\n');
    snprintf(attempt->proxy_said, sizeof attempt->proxy_said, "%s", last ? last + 1 : text);
}

/* Unread, its standard error would stall the process; closed, it would kill it. */
static void *discard_errors(void *argument)
{
    int *fd = argument;
    char text[4096];
    ssize_t size;
    do {
        wait_for(*fd, POLLIN, (struct patience){.cancel_fd = -1});
        size = read(*fd, text, sizeof text);
    } while (size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR)));
    close(*fd);
    free(fd);
    return NULL;
}

static bool keep(struct attempt *attempt)
{
    if (attempt->proxy_errors_fd >= 0) {
        int *fd = malloc(sizeof *fd);
        if (!fd)
            return attempt_fail_memory(attempt);
        *fd = attempt->proxy_errors_fd;
        int number = thread_start_detached(discard_errors, fd);
        if (number) {
            free(fd);
            return attempt_fail_system(attempt, number, "start a thread");
        }
        attempt->proxy_errors_fd = -1;
    }
    /* Another process's child outlives that caller, and ends when its socket closes. */
    if (!caller_is_local(attempt->login->caller))
        return true;
    struct proxy *proxy = attempt->login->proxy = malloc(sizeof *proxy);
    if (!proxy)
        return attempt_fail_memory(attempt);
    proxy->pid = (pid_t)attempt->proxy_pid;
    return true;
}

void proxy_settle(struct attempt *attempt)
{
    if (!attempt->proxy_pid || (!attempt->failure && keep(attempt)))
        return;
    struct buffer request = request_new(REQUEST_END_PROXY);
    struct call call;
    buffer_add_u32(&request, attempt->proxy_pid);
    attempt_call(attempt, &request, &call);
    buffer_free(&call.reply);
    close_once(&attempt->proxy_errors_fd);
}

void proxy_end(struct proxy *proxy)
{
    if (proxy)
        spawned_end(proxy->pid);
    free(proxy);
}
