/* All that differs between versions of libssh.
 *
 * From 0.11 the receive window is fixed at 2 MiB, and looks after itself. Before that it is 1.28
 * MB, topped up when half has gone, which gives 6 MiB/s on a 100 ms link; but a read that asks for
 * more grants that much, once. To use that we follow libssh's own count of the window. */
#include "connection/wire.h"

#include <hawser/terminal.h>

#include <sys/mman.h>

/* libssh 0.10's figures. */
enum { FIRST_WINDOW = 64000, FIRST_INCOMING_WINDOW = 32000, USUAL_WINDOW = 1280000 };

#define WIDEST_WINDOW (40 * MIB) /* 1 Gbit/s over 300 ms */
#define MAX_OVERDRAFT (2 * MIB)

enum { SHORTEST_EPOCH_US = 5000 };

static bool window_is_fixed(void)
{
    return ssh_version(SSH_VERSION_INT(0, 11, 0)) != NULL;
}

void window_init(struct strand *strand, bool incoming)
{
    strand->window.left = incoming ? FIRST_INCOMING_WINDOW : FIRST_WINDOW;
}

static size_t beyond_usual(size_t bytes)
{
    return bytes - MIN(bytes, USUAL_WINDOW);
}

/* A granted window cannot be taken back, so it counts against the allowance until it is used. */
static void aim_at(struct strand *strand, size_t target)
{
    struct window *window = &strand->window;
    hawser_client *client = strand->connection->client;
    size_t held = strand->held[CHANNEL_OUTPUT] + strand->held[CHANNEL_ERRORS];
    size_t needed =
        beyond_usual(MAX(target, MIN(window->left + held, window->drawn + USUAL_WINDOW)));
    if (needed > window->drawn) {
        window->drawn += client_draw_window(client, needed - window->drawn);
    } else if (needed < window->drawn) {
        client_return_window(client, window->drawn - needed);
        window->drawn = needed;
    }
    window->target = MIN(target, window->drawn + USUAL_WINDOW);
}

/* Three times what came in a round trip: enough that the window is not what limits the next. */
static void measure(struct strand *strand, size_t fresh)
{
    struct window *window = &strand->window;
    uint64_t round_trip_us = strand->connection->round_trip_us, now = now_us();
    uint64_t elapsed_us = now - window->epoch_us;
    if (elapsed_us >= MAX(round_trip_us, SHORTEST_EPOCH_US)) {
        window->epoch_us = now;
        window->epoch_bytes = 0;
        elapsed_us = 0;
    }
    window->epoch_bytes += fresh;
    uint64_t span_us = MAX(MAX(elapsed_us, round_trip_us), SHORTEST_EPOCH_US);
    size_t wanted = MIN(3 * window->epoch_bytes * round_trip_us / span_us, WIDEST_WINDOW);
    if (wanted > MAX(window->target, USUAL_WINDOW))
        aim_at(strand, wanted);
}

/* A nearby server hears of a grant at once, so there a few large ones do. */
static bool top_up_due(const struct strand *strand)
{
    const struct window *window = &strand->window;
    if (window->target <= USUAL_WINDOW)
        return window->left < MIN(window->target, USUAL_WINDOW / 2);
    size_t parts = strand->connection->round_trip_us < SHORTEST_EPOCH_US ? 2 : 8;
    return window->left < window->target - window->target / parts;
}

static void lose_for_overrun(struct connection *connection)
{
    connection_lose_because(connection, HAWSER_E_PROTOCOL,
                            "the server sends beyond the window that it was given");
}

/* From 0.11 libssh drops such a packet and carries on. Only its last error shows the gap. */
void window_check_overrun(struct connection *connection)
{
    if (!connection->lost && strcmp(ssh_get_error(connection->session), "Window exceeded") == 0)
        lose_for_overrun(connection);
}

bool window_received(struct strand *strand, size_t fresh, size_t held)
{
    struct window *window = &strand->window;
    if (window_is_fixed())
        return false;
    /* This version takes data beyond the window without complaint. */
    window->overdraft += fresh - MIN(fresh, window->left);
    if (window->overdraft > MAX_OVERDRAFT)
        lose_for_overrun(strand->connection);
    window->left -= MIN(fresh, window->left);
    if (window->left + held < USUAL_WINDOW / 2)
        window->left = USUAL_WINDOW;
    if (strand->holding) {
        window->target = 0; /* the reader is the limit */
        window->epoch_bytes = 0;
        return false;
    }
    measure(strand, fresh);
    if (window->drawn)
        aim_at(strand, window->target);
    return top_up_due(strand);
}

void window_resumed(struct strand *strand)
{
    if (strand->window.left < USUAL_WINDOW / 2)
        strand->window.left = USUAL_WINDOW;
}

/* The read polls, and would hand us whatever the data callback leaves. So the buffer is real. */
static void grant(struct strand *strand, size_t size)
{
    void *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return;
    strand->window.left = size;
    int got = ssh_channel_read_timeout(strand->wire, room, (uint32_t)size, 0, 0);
    if (got > 0) {
        strand->held[CHANNEL_OUTPUT] = 0;
        if (strand->channel && !channel_receive(strand->channel, CHANNEL_OUTPUT, room, (size_t)got))
            connection_lose_because(strand->connection, HAWSER_E_NO_MEMORY, "out of memory");
    }
    munmap(room, size);
}

void window_widen(struct strand *strand, size_t expected_bytes)
{
    struct window *window = &strand->window;
    if (window_is_fixed() || strand->connection->lost)
        return;
    size_t wanted = CLAMP(expected_bytes + expected_bytes / 4, USUAL_WINDOW, WIDEST_WINDOW);
    if (expected_bytes && wanted > window->target)
        aim_at(strand, wanted);
    if (top_up_due(strand))
        grant(strand, window->target);
}

/* Otherwise the first data to cross our CLOSE would draw a window adjust after it. */
void window_before_close(struct strand *strand)
{
    if (!window_is_fixed() && !strand->holding && !strand->facts.ended &&
        strand->window.left < USUAL_WINDOW / 2)
        grant(strand, USUAL_WINDOW);
}

void window_release(struct strand *strand)
{
    client_return_window(strand->connection->client, strand->window.drawn);
}

bool hawser_terminal_sends_modes(void)
{
    return LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 11, 0);
}

int request_terminal(ssh_channel wire, const struct channel_spec *spec, struct channel_size size)
{
#if LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 11, 0)
    static const unsigned char no_modes[] = {0};
    return ssh_channel_request_pty_size_modes(wire, spec->terminal, (int)size.columns,
                                              (int)size.rows, spec->modes ? spec->modes : no_modes,
                                              spec->modes ? spec->modes_size : sizeof no_modes);
#else
    return ssh_channel_request_pty_size(wire, spec->terminal, (int)size.columns, (int)size.rows);
#endif
}
