/* What the rest of the library sees of a client. Any thread may use all of it. */
#ifndef CHANNEL_CLIENT_H
#define CHANNEL_CLIENT_H

#include "base/refcount.h"
#include "channel/worker.h"

/* Clamped, and constant but for max_sessions, which is read with client_max_sessions. */
const hawser_client_options *client_options(const hawser_client *client);
unsigned client_max_sessions(const hawser_client *client);
/* The most connections to one host, for work whose own default is `by_default`. */
unsigned client_max_connections(const hawser_client *client, unsigned by_default);

/* Keeps the client's memory, for a public handle that may outlive hawser_client_free. */
hawser_client *client_retain(hawser_client *client);
void client_release(hawser_client *client);

/* hawser_client_free has begun: end without waiting for any peer. */
bool client_closing(const hawser_client *client);

/* The first worker, for what has no connection to sit beside. */
MUST_CHECK hawser_code client_home(hawser_client *client, struct worker **worker,
                                   hawser_error *error);
/* The worker with the fewest connections, started if need be. Undone by client_unassign. */
MUST_CHECK hawser_code client_assign(hawser_client *client, struct worker **worker,
                                     hawser_error *error);
void client_unassign(hawser_client *client, struct worker *worker);

/* Something that a client has one of, such as its pool. It is made on first use. */
struct service_type {
    void *(*create)(hawser_client *client); /* NULL on failure; may use client_home */
    /* Optional, on any thread: max_sessions has changed, or the client has begun to close. By the
     * time that all operations have finished, the service must be stopping its tasks. */
    void (*notify)(void *service);
    void (*destroy)(void *service); /* after the workers have ended */
};

/* NULL for lack of resources. */
void *client_service(hawser_client *client, const struct service_type *type);

bool client_logs(const hawser_client *client, hawser_log_level level);
/* The line is made printable. It is dropped if the caller is far behind. */
void client_log(hawser_client *client, hawser_log_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* An event that belongs to no operation, such as a prompt. */
struct event {
    struct node node;
    void (*run)(struct event *event);
};

/* Runs it exactly once, on whichever of the caller's threads dispatches or blocks next. False,
 * and it never runs, if the client is closing. */
MUST_CHECK bool client_announce(hawser_client *client, struct event *event);

/* For hawser_client_logins. */
void client_count_login(hawser_client *client);

/* Draws up to `bytes` from the allowance for window growth, and returns what it got. */
size_t client_draw_window(hawser_client *client, size_t bytes);
void client_return_window(hawser_client *client, size_t bytes);

#endif
