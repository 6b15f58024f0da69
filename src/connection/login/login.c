#include "connection/login/attempt.h"

#include "base/error.h"
#include "base/guard.h"

#include <stdlib.h>

static hawser_code ask_trust(struct caller *caller, hawser_route *route, int cancel_fd, bool silent,
                             const char *host_key, const char *address, hawser_error *error)
{
    struct buffer request = request_new(REQUEST_TRUST);
    struct call call;
    buffer_add_u8(&request, silent);
    request_add_text(&request, host_key);
    request_add_text(&request, address);
    hawser_code code = request_send(caller, route, cancel_fd, &request, &call);
    buffer_free(&call.reply);
    return code ? error_copy(error, &call.error) : HAWSER_OK;
}

hawser_code caller_check_host_key(struct caller *caller, hawser_route *route, const char *host_key,
                                  int cancel_fd, hawser_error *error)
{
    return ask_trust(caller, route, cancel_fd, false, host_key, "", error);
}

static bool take_host_key(struct attempt *attempt)
{
    ssh_key key = NULL;
    char *base64 = NULL;
    struct buffer text = {0};
    if (ssh_get_server_publickey(attempt->login->session, &key) == SSH_OK &&
        ssh_pki_export_pubkey_base64(key, &base64) == SSH_OK) {
        buffer_printf(&text, "%s %s", ssh_key_type_to_char(ssh_key_type(key)), base64);
        attempt->login->host_key = buffer_take(&text);
    }
    ssh_string_free_char(base64);
    ssh_key_free(key);
    return attempt->login->host_key || attempt_fail_memory(attempt);
}

static bool trust_host(struct attempt *attempt)
{
    struct login *login = attempt->login;
    hawser_error error;
    uint64_t since_ms = now_ms();
    if (ask_trust(login->caller, login->route, login->cancel_fd, login->silent, login->host_key,
                  attempt->address, &error))
        return attempt_fail_with(attempt, &error);
    attempt->deadline_ms += now_ms() - since_ms;
    return true;
}

static bool reach(struct attempt *attempt)
{
    struct login *login = attempt->login;
    if (login->jump_fd < 0)
        return attempt->route->proxy_command ? proxy_start(attempt) : dial(attempt);
    login->fd = login->jump_fd;
    login->jump_fd = -1;
    return true;
}

static void count_login(struct login *login)
{
    struct buffer request = request_new(REQUEST_COUNT_LOGIN);
    struct call call;
    request_send(login->caller, login->route, login->cancel_fd, &request, &call);
    buffer_free(&call.reply);
}

uint32_t login_timeout_ms(const struct login *login)
{
    uint32_t own_ms = login->route->connect_timeout_ms;
    return own_ms ? own_ms : client_options(login->client)->connect_timeout_ms;
}

hawser_code login_run(struct login *login)
{
    const hawser_client_options *options = client_options(login->client);
    struct attempt attempt = {
        .login = login,
        .route = login->route,
        .timeout_ms = login_timeout_ms(login),
        .proxy_errors_fd = -1,
        .prompts = guard_window(options, HAWSER_GUARD_LOGIN_PROMPTS),
    };
    login->session = NULL;
    login->fd = -1;
    login->proxy = NULL;
    login->host_key = NULL;
    login->dropped = login->needed_person = false;
    login->round_trip_us = 0;
    attempt_restart_clock(&attempt);

    bool in = reach(&attempt) && handshake(&attempt) && take_host_key(&attempt) &&
              trust_host(&attempt) && authenticate(&attempt);
    assert(in == !attempt.failure);
    (void)in;
    if (login->session)
        ssh_set_counters(login->session, NULL, NULL);
    proxy_settle(&attempt);
    if (!attempt.failure)
        count_login(login);
    ssh_string_free_char(attempt.banner);
    if (attempt.failure) {
        ssh_free(login->session);
        login->session = NULL;
        free(login->host_key);
        login->host_key = NULL;
        close_once(&login->fd);
    }
    return attempt.failure;
}
