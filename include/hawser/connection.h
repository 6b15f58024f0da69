/* A connection of the caller's own, and a view of all of a client's connections. */
#ifndef HAWSER_CONNECTION_H
#define HAWSER_CONNECTION_H

#include <hawser/client.h>

typedef enum hawser_connection_state {
    HAWSER_CONNECTION_CONNECTING,
    HAWSER_CONNECTION_READY,
    HAWSER_CONNECTION_CLOSED,
} hawser_connection_state;

typedef struct hawser_connection_options {
    size_t size;
    void *user;
    /* Runs at most once with READY, then exactly once with CLOSED. `error` is NULL unless the
     * connection failed or was lost. */
    void (*on_state)(void *user, hawser_connection_state state, const hawser_error *error);
    uint32_t wait_ms; /* deadline for the login, prompts included; 0 for none */
} hawser_connection_options;

HAWSER_API void hawser_connection_options_init(hawser_connection_options *options, size_t size);

/* Starts a fresh login that the pool shares with nobody and never redials. Work may be submitted
 * to it at once. `options` may be NULL. */
HAWSER_API HAWSER_CHECK hawser_code hawser_connection_open(hawser_client *client,
                                                           hawser_route *route,
                                                           const hawser_connection_options *options,
                                                           hawser_connection **connection,
                                                           hawser_error *error);

/* The same, but blocks until the login has ended. */
HAWSER_API HAWSER_CHECK hawser_code hawser_connect(hawser_client *client, hawser_route *route,
                                                   hawser_connection **connection,
                                                   hawser_error *error);

/* Ends the connection now, which fails what it carries. The handle must still be released. */
HAWSER_API void hawser_connection_abort(hawser_connection *connection);

/* Gives up the handle. The connection closes once the work on it has ended. */
HAWSER_API void hawser_connection_release(hawser_connection *connection);

typedef struct hawser_connection_info {
    size_t size;
    uint64_t id;
    hawser_connection_state state;
    char host[120];    /* the destination as it was named */
    char route[400];   /* such as "ann@10.0.0.5:22 via ann@gate:22" */
    bool pooled;       /* or owned by a tunnel or a hawser_connection */
    bool closing;      /* it takes no new work */
    unsigned leases;   /* session slots in use */
    unsigned stuck;    /* of those, given up by us but not yet closed by the server */
    unsigned spares;   /* sessions open ahead of need */
    unsigned ceiling;  /* slots that may be used now; below max_sessions after a refusal */
    unsigned waiters;  /* work for this host that has no slot yet */
    unsigned flows;    /* forwarded channels */
    uint64_t sessions; /* started since the login */
    uint64_t refusals; /* session opens that the server refused */
    uint64_t bytes_in, bytes_out;
    uint64_t bytes_in_per_s, bytes_out_per_s; /* over the last second or so */
    uint32_t round_trip_us;
    int64_t expires_in_ms; /* -1 while in use */
    hawser_error error;    /* why it is CLOSED, such as a guard that tripped */
} hawser_connection_info;

/* Takes a snapshot. `size` is sizeof *info. */
HAWSER_API void hawser_connection_get_info(hawser_connection *connection,
                                           hawser_connection_info *info, size_t size);

/* Calls `visit`, before returning, for each connection that this process holds for the client,
 * and for the last one of each pooled host that recently ended in an error. */
HAWSER_API HAWSER_CHECK hawser_code hawser_client_connections(
    hawser_client *client, void (*visit)(void *user, const hawser_connection_info *info),
    void *user, hawser_error *error);

/* Ends reuse of the pooled connections to the host of that name, or to all if NULL. They close
 * once their work has ended, or at once with `force`. Returns how many hosts had any. */
HAWSER_API unsigned hawser_client_retire(hawser_client *client, const char *host, bool force);

/* Logins that have succeeded since the client was made, those to jump hosts included. */
HAWSER_API uint64_t hawser_client_logins(hawser_client *client);

#endif
