/* Waiting on the server during a login, and watching what it sends unasked. */
#include "connection/login/attempt.h"

bool exchange_closed(const struct attempt *attempt)
{
    ssh_session session = attempt->login->session;
    return !ssh_is_connected(session) ||
           (ssh_get_status(session) & (SSH_CLOSED | SSH_CLOSED_ERROR));
}

bool exchange_awaits_banner(const struct attempt *attempt)
{
    return attempt->socket_counter.out_bytes && !attempt->socket_counter.in_bytes;
}

bool exchange_wait(struct attempt *attempt, uint64_t wake_ms, const char *stage)
{
    bool sending = !exchange_awaits_banner(attempt) &&
                   ssh_get_poll_flags(attempt->login->session) & SSH_WRITE_PENDING;
    struct pollfd fds[] = {
        {.fd = attempt->login->fd, .events = POLLIN | (sending ? POLLOUT : 0)},
        {.fd = attempt->proxy_errors_fd, .events = POLLIN},
    };
    struct patience patience = attempt_patience(attempt);
    bool early = wake_ms && wake_ms < patience.until_ms;
    if (early)
        patience.until_ms = wake_ms;
    hawser_code code = wait_for_any(fds, COUNT_OF(fds), patience);
    if (code && !(early && code == HAWSER_E_TIMEOUT))
        return attempt_fail_waiting(attempt, code, stage);
    if (fds[1].revents)
        proxy_relay_errors(attempt);
    return true;
}

bool exchange_count_prompt(struct attempt *attempt)
{
    return !hawser_rate_window_hit(&attempt->prompts, now_ms()) ||
           attempt_fail_guard(attempt, HAWSER_GUARD_LOGIN_PROMPTS);
}

/* libssh keeps only the latest banner and does not say when one comes, so banners are counted
 * together with IGNORE and the like, as packets beyond the replies that we were owed. */
bool exchange_review(struct attempt *attempt)
{
    bool unexplained = attempt->packets_explained < attempt->packet_counter.in_packets;
    for (; attempt->packets_explained < attempt->packet_counter.in_packets;
         attempt->packets_explained++) {
        if (!exchange_count_prompt(attempt))
            return false;
    }
    if (attempt->banner && !unexplained)
        return true;
    char *banner = ssh_get_issue_banner(attempt->login->session);
    if (!banner)
        return true;
    if (!attempt->login->silent && (!attempt->banner || strcmp(banner, attempt->banner) != 0))
        attempt_show(attempt, banner);
    ssh_string_free_char(attempt->banner);
    attempt->banner = banner;
    return true;
}
