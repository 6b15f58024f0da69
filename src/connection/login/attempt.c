#include "connection/login/attempt.h"

#include "base/error.h"
#include "base/guard.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_MESSAGE_BYTES = 2048, MAX_SHOWN_LINES = 200 };

bool attempt_fail_with(struct attempt *attempt, const hawser_error *error)
{
    hawser_error *kept = &attempt->login->error;
    if (attempt->failure)
        return false;
    attempt->failure = *error->hop ? error_copy(kept, error)
                                   : error_at(kept, error->code, HAWSER_SCOPE_CONNECTION,
                                              attempt->route->name, "%s", error->message);
    return false;
}

bool attempt_fail(struct attempt *attempt, hawser_code code, const char *format, ...)
{
    hawser_error error;
    va_list arguments;
    va_start(arguments, format);
    error_at_va(&error, code, HAWSER_SCOPE_CONNECTION, attempt->route->name, format, arguments);
    va_end(arguments);
    return attempt_fail_with(attempt, &error);
}

bool attempt_fail_system(struct attempt *attempt, int number, const char *action)
{
    hawser_error error;
    error_system(&error, number, "cannot %s", action);
    return attempt_fail_with(attempt, &error);
}

bool attempt_fail_memory(struct attempt *attempt)
{
    return attempt_fail(attempt, HAWSER_E_NO_MEMORY, "out of memory");
}

bool attempt_fail_guard(struct attempt *attempt, hawser_guard guard)
{
    hawser_error error;
    guard_error(&error, client_options(attempt->login->client), guard, HAWSER_SCOPE_CONNECTION,
                attempt->route->name);
    return attempt_fail_with(attempt, &error);
}

bool attempt_fail_waiting(struct attempt *attempt, hawser_code code, const char *stage)
{
    if (code == HAWSER_E_CANCELLED)
        return attempt_fail(attempt, code, "the login was cancelled");
    if (code != HAWSER_E_TIMEOUT)
        return attempt_fail_memory(attempt);
    return attempt_fail(attempt, code,
                        "timed out after %g s %s; check that %s port %u can be reached, or raise "
                        "ConnectTimeout",
                        attempt->timeout_ms / 1000.0, stage, attempt->route->hostname,
                        attempt->route->port);
}

void attempt_restart_clock(struct attempt *attempt)
{
    attempt->deadline_ms = attempt->timeout_ms ? now_ms() + attempt->timeout_ms : UINT64_MAX / 2;
}

struct patience attempt_patience(const struct attempt *attempt)
{
    return (struct patience){attempt->login->cancel_fd, attempt->deadline_ms};
}

uint32_t attempt_left_ms(const struct attempt *attempt)
{
    uint64_t now = now_ms();
    return (uint32_t)MIN(MAX(attempt->deadline_ms, now + 1) - now, UINT32_MAX);
}

void attempt_time_round_trip(struct attempt *attempt, uint64_t since_us)
{
    uint64_t taken_us = now_us() - since_us;
    uint32_t *least_us = &attempt->login->round_trip_us;
    if (!*least_us || taken_us < *least_us)
        *least_us = (uint32_t)CLAMP(taken_us, 1, UINT32_MAX);
}

struct buffer request_new(enum request_kind kind)
{
    struct buffer request = {0};
    buffer_add_u8(&request, kind);
    return request;
}

void request_add_text(struct buffer *request, const char *text)
{
    buffer_add_string(request, text, strlen(text));
}

hawser_code request_send(struct caller *caller, hawser_route *route, int cancel_fd,
                         struct buffer *request, struct call *call)
{
    *call = (struct call){.route = route,
                          .request = reader_of_buffer(request),
                          .cancel_fd = cancel_fd,
                          .reply.secret = true};
    hawser_code code =
        request->failed ? error_no_memory(&call->error) : caller->type->call(caller, call);
    buffer_free(request);
    /* So that even an empty reply is a string. */
    if (!code && !call->reply.data && !buffer_extend(&call->reply, 0))
        code = error_no_memory(&call->error);
    return code;
}

bool attempt_call(struct attempt *attempt, struct buffer *request, struct call *call)
{
    struct login *login = attempt->login;
    uint64_t since_ms = now_ms();
    hawser_code code = request_send(login->caller, attempt->route, login->cancel_fd, request, call);
    attempt->deadline_ms += now_ms() - since_ms;
    if (code && code != HAWSER_E_AUTH)
        attempt_fail_with(attempt, &call->error);
    return !code;
}

void attempt_log(struct attempt *attempt, hawser_log_level level, const char *format, ...)
{
    char line[MAX_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    struct buffer request = request_new(REQUEST_LOG);
    struct call call;
    buffer_add_u8(&request, level);
    request_add_text(&request, line);
    request_send(attempt->login->caller, attempt->route, attempt->login->cancel_fd, &request,
                 &call);
    buffer_free(&call.reply);
}

void attempt_show(struct attempt *attempt, const char *text)
{
    for (unsigned shown = 0; shown < MAX_SHOWN_LINES; shown++) {
        text += strspn(text, "\r\n");
        size_t size = strcspn(text, "\r\n");
        if (!size)
            return;
        attempt_log(attempt, HAWSER_LOG_WARNING, "%.*s", (int)size, text);
        text += size;
    }
}
