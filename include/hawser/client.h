/* The client: the threads, limits and connections that all work shares.
 *
 * Any thread may submit or cancel work. A refused call never calls back, and an accepted one
 * completes exactly once. Callbacks run inside hawser_client_dispatch, never on Hawser's threads,
 * and may submit, cancel and release. A blocking call runs its own callbacks, with prompts and
 * log lines, on its own thread; it is refused inside a callback. */
#ifndef HAWSER_CLIENT_H
#define HAWSER_CLIENT_H

#include <hawser/error.h>
#include <hawser/guard.h>

#include <stdbool.h>
#include <stdint.h>

typedef struct hawser_client hawser_client;
typedef struct hawser_connection hawser_connection;
typedef struct hawser_prompt hawser_prompt;
typedef struct hawser_route hawser_route;

/* Where work runs: on the given connection, or else on the pool's connection for the route. */
typedef struct hawser_target {
    hawser_route *route;
    hawser_connection *connection;
} hawser_target;

HAWSER_API hawser_target hawser_target_route(hawser_route *route);
HAWSER_API hawser_target hawser_target_connection(hawser_connection *connection);

typedef enum hawser_log_level {
    HAWSER_LOG_WARNING, /* worth showing by default, such as a host key that was added */
    HAWSER_LOG_INFO,    /* the route, each login attempt, connections coming and going */
    HAWSER_LOG_DEBUG,   /* each channel's states */
} hawser_log_level;

/* Numbers outside their range are clamped. */
typedef struct hawser_client_options {
    size_t size;

    void *user; /* passed to both callbacks */
    /* `line` is safe to print. */
    void (*on_log)(void *user, hawser_log_level level, const char *line);
    hawser_log_level log_level;
    /* A login needs a person: see prompt.h. Without it such a login fails. */
    void (*on_prompt)(void *user, hawser_prompt *prompt);

    unsigned max_sessions; /* session channels on one connection: 1 to 100, default 10 */
    /* Connections to one host: 1 to 64. The default, 0, means one for commands and terminals,
     * and up to four for transfers, tunnels and jump hosts. */
    unsigned max_connections;
    unsigned max_workers;        /* threads that carry connections; default one for each core */
    unsigned max_files;          /* files being copied at once; 0 for the default */
    unsigned max_files_per_host; /* likewise, for each host */
    bool spare_channel;          /* open a session ahead of need; default on */
    /* The `hawser` program, to borrow channels from its background pool. Default NULL: none. */
    const char *pool_program;

    uint32_t connect_timeout_ms; /* where the route sets none; default 30 s */
    uint32_t silence_timeout_ms; /* a peer silent for this long is dead; default 60 s, 0 never */
    uint32_t sftp_timeout_ms;    /* likewise an SFTP server that owes a reply; default 120 s */
    uint32_t idle_expiry_ms;     /* an unused pooled connection closes; default 180 s */

    size_t quantum_bytes;           /* what one stream may move in one turn */
    size_t receive_allowance_bytes; /* what one connection may read in one pass */
    uint32_t slice_us;              /* how long one pass may take */
    size_t high_water_bytes;        /* a stream's source is held back at this much queued... */
    size_t low_water_bytes;         /* ...until no more than this is left */
    size_t window_allowance_bytes;  /* what all receive windows together may grow by */
    size_t flow_buffer_bytes;       /* what all tunnel flows together may hold */

    uint32_t guards[HAWSER_GUARD_SLOTS]; /* indexed by hawser_guard */
} hawser_client_options;

/* Fills in the defaults. `size` is sizeof *options, which lets the struct grow. */
HAWSER_API void hawser_client_options_init(hawser_client_options *options, size_t size);

/* `options` may be NULL. No thread starts until there is work. */
HAWSER_API HAWSER_CHECK hawser_code hawser_client_new(const hawser_client_options *options,
                                                      hawser_client **client, hawser_error *error);

/* Cancels all work, runs the callbacks still owed, and closes every connection without waiting
 * for a peer. To learn that remote commands have stopped, cancel them and dispatch first.
 * Handles that the caller still holds stay valid until released. Not for use inside a callback,
 * or while another thread dispatches. */
HAWSER_API void hawser_client_free(hawser_client *client);

/* Runs the callbacks that are due, waiting up to `timeout_ms` (-1: without limit) for the first.
 * Returns how many events it handled. One thread dispatches at a time. */
HAWSER_API unsigned hawser_client_dispatch(hawser_client *client, int timeout_ms);

/* Readable while hawser_client_dispatch has work. Poll it; never read or close it. */
HAWSER_API int hawser_client_fd(hawser_client *client);

/* Raising the ceiling admits waiting work at once. Lowering it revokes nothing. */
HAWSER_API void hawser_client_set_max_sessions(hawser_client *client, unsigned max_sessions);

/* Such as "0.1.0". */
HAWSER_API const char *hawser_version(void);

#endif
