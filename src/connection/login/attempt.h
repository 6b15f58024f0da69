/* One run of login_run. Its steps return false once it has failed, with the login's error set. */
#ifndef CONNECTION_LOGIN_ATTEMPT_H
#define CONNECTION_LOGIN_ATTEMPT_H

#include "base/system.h"
#include "base/wait.h"
#include "connection/caller.h"
#include "connection/login/keys.h"
#include "connection/login/requests.h"

#include <hawser/meter.h>

#include <netdb.h>

struct attempt {
    struct login *login;
    hawser_route *route;
    hawser_code failure; /* the first one stands */
    uint32_t timeout_ms;
    uint64_t deadline_ms;
    char address[NI_MAXHOST]; /* that was dialled, or "" */

    uint32_t proxy_pid;  /* in the caller's process, or 0 */
    int proxy_errors_fd; /* its standard error, or -1 */
    char proxy_said[240];

    struct ssh_counter_struct socket_counter, packet_counter;
    uint64_t packets_explained;
    hawser_rate_window prompts;
    char *banner; /* the last one shown */
};

/* attempt.c */

bool attempt_fail(struct attempt *attempt, hawser_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* The error is given this hop, unless it names one. */
bool attempt_fail_with(struct attempt *attempt, const hawser_error *error);
bool attempt_fail_system(struct attempt *attempt, int number, const char *action);
bool attempt_fail_memory(struct attempt *attempt);
bool attempt_fail_guard(struct attempt *attempt, hawser_guard guard);
/* For what a wait returned. `stage` completes "timed out ...". */
bool attempt_fail_waiting(struct attempt *attempt, hawser_code code, const char *stage);

void attempt_restart_clock(struct attempt *attempt);
struct patience attempt_patience(const struct attempt *attempt);
uint32_t attempt_left_ms(const struct attempt *attempt);
/* An exchange with the server that began at `since_us` has just ended. */
void attempt_time_round_trip(struct attempt *attempt, uint64_t since_us);

struct buffer request_new(enum request_kind kind);
void request_add_text(struct buffer *request, const char *text);
/* Fills in `call` and frees the request. The reply is still to be freed. */
hawser_code request_send(struct caller *caller, hawser_route *route, int cancel_fd,
                         struct buffer *request, struct call *call);
/* The same, with the clock stopped meanwhile. Any failure but HAWSER_E_AUTH is the attempt's. */
bool attempt_call(struct attempt *attempt, struct buffer *request, struct call *call);
void attempt_log(struct attempt *attempt, hawser_log_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Shows another program's text, a line at a time. */
void attempt_show(struct attempt *attempt, const char *text);

/* lookup.c: the list is for freeaddrinfo. */
bool lookup(struct attempt *attempt, const char *name, uint16_t port, struct addrinfo **addresses);

/* dial.c and proxy.c: each sets login->fd. */
bool dial(struct attempt *attempt);
bool proxy_start(struct attempt *attempt);
/* Shows what the ProxyCommand has written to standard error. Does not block. */
void proxy_relay_errors(struct attempt *attempt);
/* Sets login->proxy if the attempt has succeeded, and otherwise ends the process. */
void proxy_settle(struct attempt *attempt);

/* handshake.c: sets login->session. */
bool handshake(struct attempt *attempt);

/* exchange.c */

/* Waits until libssh can go on, or until `wake_ms` if that is not 0. */
bool exchange_wait(struct attempt *attempt, uint64_t wake_ms, const char *stage);
/* Shows a new banner, and meters the packets that answer nothing we sent. */
bool exchange_review(struct attempt *attempt);
bool exchange_count_prompt(struct attempt *attempt);
bool exchange_closed(const struct attempt *attempt);
/* Our banner has gone, so there is nothing to do until the server speaks. */
bool exchange_awaits_banner(const struct attempt *attempt);

/* auth.c */
bool authenticate(struct attempt *attempt);

#endif
