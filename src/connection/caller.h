/* All that a login needs from the process of whoever wants it: running a ProxyCommand, judging a
 * host key, reaching keys, passwords and the agent, asking a person, and logging. It is one
 * blocking call on plain bytes, so that another process can stand behind it by carrying the call
 * to its own caller_local, without knowing what the bytes mean. */
#ifndef CONNECTION_CALLER_H
#define CONNECTION_CALLER_H

#include "connection/login.h"

enum { CALL_MAX_BYTES = 1024 * 1024, CALL_MAX_FDS = 2 };

struct call {
    /* Given. */
    /* The hop concerned. Only the answering side reads its secrets, so they need not travel. */
    hawser_route *route;
    struct reader request; /* at most CALL_MAX_BYTES; may hold secrets */
    /* The call ends promptly, with HAWSER_E_CANCELLED, once this is readable. Nothing else bounds
     * it, since it may wait for a person. */
    int cancel_fd;

    /* Results. They start zeroed, but for `reply.secret`, which is set. Whoever made the call
     * frees the reply, whatever the outcome, and owns the descriptors, which only success brings.
     */
    struct buffer reply; /* at most CALL_MAX_BYTES */
    int fds[CALL_MAX_FDS];
    unsigned fd_count;
    hawser_error error; /* after a failure */
};

struct caller_type {
    /* On a thread that may block. One login makes one call at a time, but logins run side by side.
     * If the process behind it has gone, the result is HAWSER_E_CANCELLED. */
    hawser_code (*call)(struct caller *caller, struct call *call);
    void (*destroy)(struct caller *caller); /* after the last release, on any thread */
};

/* Embedded in each implementation. `references` starts at 1. */
struct caller {
    const struct caller_type *type;
    refcount references;
};

#endif
