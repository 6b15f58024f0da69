/* The background pool: a process that keeps logins, and lends their channels to every program of
 * the same user. A client opts in with `pool_program` in its options, and needs nothing from here.
 *
 * These calls look at the pool and stop it. None starts one. Each blocks for at most `wait_ms`
 * (0: five seconds), and fails with HAWSER_E_TIMEOUT if the pool has not answered by then. A host
 * is named as hawser_route_name gives it. */
#ifndef HAWSER_POOL_H
#define HAWSER_POOL_H

#include <hawser/connection.h>

typedef struct hawser_pool_info {
    size_t size;
    bool running;  /* if not, all but `socket` is zero */
    bool stopping; /* it takes no new work */
    int pid;
    char socket[1024];
    uint64_t uptime_ms;
    unsigned callers;  /* clients that borrow from it now */
    unsigned channels; /* lent or waited for */
    unsigned connections;
    hawser_error error; /* why it last cut a caller off, if it ever did */
} hawser_pool_info;

/* Fills in `info`, whose size is `size`, and then calls `visit`, which may be NULL, as
 * hawser_client_connections would in the pool. That no pool runs is no failure. */
HAWSER_API HAWSER_CHECK hawser_code
hawser_pool_status(uint32_t wait_ms, hawser_pool_info *info, size_t size,
                   void (*visit)(void *user, const hawser_connection_info *connection), void *user,
                   hawser_error *error);

/* Gives the pool's process id if it holds a connection to the host that takes new work, or else
 * fails with HAWSER_E_NOT_FOUND. `pid` may be NULL. */
HAWSER_API HAWSER_CHECK hawser_code hawser_pool_check(const char *host, uint32_t wait_ms, int *pid,
                                                      hawser_error *error);

/* Ends reuse of the host's connections, or with NULL of the whole pool. They close once their work
 * has ended, or at once with `force`, which also kills a whole pool that does not answer. `hosts`,
 * which may be NULL, gets how many hosts had connections. That no pool runs is no failure. */
HAWSER_API HAWSER_CHECK hawser_code hawser_pool_stop(const char *host, bool force, uint32_t wait_ms,
                                                     unsigned *hosts, hawser_error *error);

/* What `pool_program` does when it is run with the one argument "pool", which a client does when it
 * finds no pool. The process must have no other thread: it forks, and returns at once in the parent
 * and in the child when the pool holds nothing. Either should then exit. */
HAWSER_API HAWSER_CHECK hawser_code hawser_pool_serve(hawser_error *error);

#endif
