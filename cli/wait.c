/* The session's wait, and the signals that end it. */
#include "output.h"
#include "prompt.h"
#include "session.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    TICK_MS = 100,
    /* timeout(1) and some shells send one request twice, to the process and to its group. */
    SIGNAL_ECHO_MS = 50,
};

static int signal_pipe[2] = {-1, -1};
static uint64_t first_stop_ms;

uint64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void on_signal(int number)
{
    int saved = errno;
    if (number != SIGWINCH)
        output_impatient = 1;
    /* If the pipe is full, the wait is about to end anyway. */
    ssize_t ignored = write(signal_pipe[1], &(unsigned char){(unsigned char)number}, 1);
    (void)ignored;
    errno = saved;
}

void session_catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGWINCH};
    if (signal_pipe[0] >= 0 || pipe2(signal_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;
        /* What nohup or a shell has set to be ignored stays so. */
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            continue;
        action = (struct sigaction){.sa_handler = on_signal,
                                    .sa_flags = numbers[i] == SIGWINCH ? SA_RESTART : 0};
        sigaction(numbers[i], &action, NULL);
    }
}

static void note_signal(struct session *session, struct wakeup *wakeup, int number)
{
    if (number == SIGINT)
        output_note_interrupt();
    if (number == SIGWINCH) {
        wakeup->resized = true;
    } else if (!session->stop_signal) {
        session->stop_signal = wakeup->stop_signal = number;
        first_stop_ms = clock_ms();
    } else if (clock_ms() - first_stop_ms > SIGNAL_ECHO_MS) {
        wakeup->stop_signal = number;
        wakeup->stop_again = true;
    }
}

static int until_tick(struct session *session, int timeout_ms)
{
    uint64_t now = clock_ms();
    if (!session->next_tick_ms)
        session->next_tick_ms = now + TICK_MS;
    int left_ms = session->next_tick_ms > now ? (int)(session->next_tick_ms - now) : 0;
    return timeout_ms >= 0 && timeout_ms < left_ms ? timeout_ms : left_ms;
}

struct wakeup session_wait(struct session *session, struct pollfd *watched, size_t count,
                           int timeout_ms)
{
    enum { SIGNALS, CLIENT, OURS };
    assert(count <= SESSION_MAX_WATCHED);
    struct wakeup wakeup = {0};
    session_catch_signals();
    output_flush();
    if (output_error() && !output_impatient && !session->stop_signal) {
        note_signal(session, &wakeup, SIGPIPE);
        timeout_ms = 0;
    }

    struct pollfd fds[OURS + SESSION_MAX_WATCHED] = {
        [SIGNALS] = {signal_pipe[0], POLLIN, 0},
        [CLIENT] = {session->client ? hawser_client_fd(session->client) : -1, POLLIN, 0},
    };
    for (size_t i = 0; i < count; i++)
        fds[OURS + i] = (struct pollfd){watched[i].fd, watched[i].events, 0};
    bool ticks = progress_enabled();
    int ready = poll(fds, OURS + count, ticks ? until_tick(session, timeout_ms) : timeout_ms);
    for (size_t i = 0; i < count; i++)
        watched[i].revents = fds[OURS + i].revents;

    unsigned char number = 0;
    while ((ready < 0 || fds[SIGNALS].revents) && read(signal_pipe[0], &number, 1) == 1)
        note_signal(session, &wakeup, number);
    if (fds[CLIENT].revents)
        hawser_client_dispatch(session->client, 0);
    if (ticks && clock_ms() >= session->next_tick_ms) {
        session->next_tick_ms = 0;
        wakeup.tick = !prompts_showing();
    }
    return wakeup;
}
