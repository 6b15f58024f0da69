/* Dialling and logging in. All of it blocks, so it runs on a thread of its own, and the session is
 * then handed to a worker. */
#ifndef CONNECTION_LOGIN_H
#define CONNECTION_LOGIN_H

#include "channel/client.h"
#include "route/route.h"

#include <sys/socket.h>

/* Whoever wants a connection, and does for it what must be done in their own process: running a
 * ProxyCommand, judging a host key, reaching keys and the agent, asking a person. Counted. */
struct caller;

/* This process. NULL for lack of memory. The same one each time, with a new reference. */
struct caller *caller_local(hawser_client *client);
struct caller *caller_retain(struct caller *caller);
void caller_release(struct caller *caller);

/* Blocks, and may ask a person. Whether the caller's own trust, as `route` has it, accepts the key
 * that the route's last hop showed at an earlier login. Gives up once `cancel_fd` is readable. */
hawser_code caller_check_host_key(struct caller *caller, hawser_route *route, const char *host_key,
                                  int cancel_fd, hawser_error *error);

struct login {
    /* Given. */
    hawser_client *client;
    struct caller *caller;
    hawser_route *route; /* only its last hop is logged in to */
    int jump_fd;         /* a socket that leads there, which login_run takes over; or -1 to dial */
    int cancel_fd;       /* login_run returns promptly once this is readable */
    bool silent;         /* fail rather than involve a person */
    /* If its family is set, the only address to dial. Afterwards, the one that was dialled. */
    struct sockaddr_storage address;

    /* After a failure. */
    hawser_error error;
    bool dropped; /* the peer hung up before its banner, as sshd does at MaxStartups */

    /* After success, for the connection to take over. */
    struct ssh_session_struct *session; /* non-blocking, on a duplicate of `fd` */
    int fd;                             /* a non-blocking socket */
    struct proxy *proxy;                /* the ProxyCommand's process, or NULL */
    char *host_key;                     /* "TYPE BASE64", to free */
    bool needed_person;
    uint32_t round_trip_us; /* the least seen during the login */
};

/* The route's ConnectTimeout, or else the client's; 0 for none. */
uint32_t login_timeout_ms(const struct login *login);

/* On failure nothing is left open. */
hawser_code login_run(struct login *login);

/* Ends and reaps the process without blocking. Accepts NULL. */
void proxy_end(struct proxy *proxy);

#endif
