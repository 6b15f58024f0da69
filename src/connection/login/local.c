#include "connection/login/local.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct caller *caller_retain(struct caller *caller)
{
    refcount_retain(&caller->references);
    return caller;
}

void caller_release(struct caller *caller)
{
    if (caller && refcount_release(&caller->references))
        caller->type->destroy(caller);
}

static bool warnings_unwanted(const hawser_route *route)
{
    const char *level = hawser_route_setting(route, "LogLevel", 0);
    return level && (strcmp(level, "QUIET") == 0 || strcmp(level, "FATAL") == 0 ||
                     strcmp(level, "ERROR") == 0);
}

void local_log(struct local *local, const hawser_route *route, hawser_log_level level,
               const char *format, ...)
{
    if (level == HAWSER_LOG_WARNING && warnings_unwanted(route))
        level = HAWSER_LOG_INFO;
    if (!client_logs(local->client, level))
        return;
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    client_log(local->client, level, "%s: %s", route->name, line);
}

hawser_code local_malformed(struct call *call)
{
    return error_set(&call->error, HAWSER_E_PROTOCOL, "the login made a malformed request");
}

hawser_code local_wait_failed(struct call *call, hawser_code code)
{
    return code == HAWSER_E_CANCELLED ? error_set(&call->error, code, "the login was cancelled")
                                      : error_no_memory(&call->error);
}

static hawser_code answer_log(struct local *local, struct call *call)
{
    hawser_log_level level = reader_u8(&call->request);
    struct reader line = reader_string(&call->request);
    if (line.left)
        local_log(local, call->route, level, "%.*s", (int)line.left, line.at);
    return HAWSER_OK;
}

static hawser_code answer_password(struct local *local, struct call *call)
{
    (void)local;
    if (!call->route->password)
        return error_set(&call->error, HAWSER_E_AUTH, "no password was given");
    buffer_add_text(&call->reply, call->route->password);
    return HAWSER_OK;
}

static hawser_code answer_count_login(struct local *local, struct call *call)
{
    (void)call;
    client_count_login(local->client);
    return HAWSER_OK;
}

static hawser_code answer(struct caller *caller, struct call *call)
{
    static hawser_code (*const answers[])(struct local *, struct call *) = {
        [REQUEST_LOG] = answer_log,
        [REQUEST_START_PROXY] = answer_start_proxy,
        [REQUEST_END_PROXY] = answer_end_proxy,
        [REQUEST_KNOWN_TYPES] = answer_known_types,
        [REQUEST_TRUST] = answer_trust,
        [REQUEST_CREDENTIALS] = answer_credentials,
        [REQUEST_PRIVATE_KEY] = answer_private_key,
        [REQUEST_AGENT] = answer_agent,
        [REQUEST_PASSWORD] = answer_password,
        [REQUEST_ASK] = answer_ask,
        [REQUEST_COUNT_LOGIN] = answer_count_login,
    };
    size_t kind = reader_u8(&call->request);
    hawser_code code = kind < COUNT_OF(answers)
                           ? answers[kind](CONTAINER_OF(caller, struct local, caller), call)
                           : local_malformed(call);
    if (!code && call->reply.failed)
        code = error_no_memory(&call->error);
    if (!code && call->reply.size > CALL_MAX_BYTES)
        code = error_set(&call->error, HAWSER_E_LIMIT, "the keys to offer take more than %d KiB",
                         CALL_MAX_BYTES / 1024);
    if (code && code != HAWSER_E_AUTH && !*call->error.hop)
        error_at(&call->error, code, HAWSER_SCOPE_CONNECTION, call->route->name, "%s",
                 call->error.message);
    return code;
}

static void destroy(struct caller *caller)
{
    struct local *local = CONTAINER_OF(caller, struct local, caller);
    memos_free(local);
    pthread_mutex_destroy(&local->lock);
    free(local);
}

static const struct caller_type local_type = {answer, destroy};

bool caller_is_local(const struct caller *caller)
{
    return caller->type == &local_type;
}

static void *create_service(hawser_client *client)
{
    struct local *local = malloc(sizeof *local);
    if (!local)
        return NULL;
    *local = (struct local){{&local_type, 1}, client, PTHREAD_MUTEX_INITIALIZER};
    return &local->caller;
}

static void destroy_service(void *caller)
{
    caller_release(caller);
}

struct caller *caller_local(hawser_client *client)
{
    static const struct service_type type = {.create = create_service, .destroy = destroy_service};
    struct caller *caller = client_service(client, &type);
    return caller ? caller_retain(caller) : NULL;
}
