#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static const char *const code_names[] = {
    [HAWSER_OK] = "ok",
    [HAWSER_E_INVALID] = "invalid",
    [HAWSER_E_NO_MEMORY] = "no_memory",
    [HAWSER_E_SYSTEM] = "system",
    [HAWSER_E_CANCELLED] = "cancelled",
    [HAWSER_E_TIMEOUT] = "timeout",
    [HAWSER_E_LIMIT] = "limit",
    [HAWSER_E_CONFIG] = "config",
    [HAWSER_E_UNSUPPORTED] = "unsupported",
    [HAWSER_E_RESOLVE] = "resolve",
    [HAWSER_E_CONNECT] = "connect",
    [HAWSER_E_HOST_KEY_UNKNOWN] = "host_key_unknown",
    [HAWSER_E_HOST_KEY_CHANGED] = "host_key_changed",
    [HAWSER_E_HOST_KEY_REVOKED] = "host_key_revoked",
    [HAWSER_E_AUTH] = "auth",
    [HAWSER_E_CONNECTION_LOST] = "connection_lost",
    [HAWSER_E_PROTOCOL] = "protocol",
    [HAWSER_E_GUARD] = "guard",
    [HAWSER_E_REFUSED] = "refused",
    [HAWSER_E_NO_STATUS] = "no_status",
    [HAWSER_E_BIND] = "bind",
    [HAWSER_E_NOT_FOUND] = "not_found",
    [HAWSER_E_PERMISSION] = "permission",
    [HAWSER_E_EXISTS] = "exists",
    [HAWSER_E_NO_SPACE] = "no_space",
    [HAWSER_E_CHANGED] = "changed",
    [HAWSER_E_IO] = "io",
};

const char *hawser_code_name(hawser_code code)
{
    return (size_t)code < COUNT_OF(code_names) ? code_names[code] : "unknown";
}

/* The cause tends to come last, after a path of any length, so a long message loses its middle. */
static void put_message(hawser_error *error, const char *raw)
{
    static const char gap[] = " ... ";
    size_t room = sizeof error->message, size = strlen(raw);
    if (hawser_printable(error->message, room, raw, size) < room)
        return;
    hawser_printable(error->message, room / 2, raw, size);
    size_t used = strlen(error->message);
    memcpy(error->message + used, gap, sizeof gap);
    used += strlen(gap);
    size_t from = size - MIN(size, room - used);
    while ((raw[from] & 0xc0) == 0x80 || hawser_printable(error->message + used, room - used,
                                                          raw + from, size - from) >= room - used)
        from++;
}

PRINTF_LIKE(5, 0)
static void fill(hawser_error *error, hawser_code code, const char *hop, int number,
                 const char *format, va_list arguments)
{
    char cause[9000], raw[sizeof cause + 512], reason[128];
    vsnprintf(cause, sizeof cause, format, arguments);
    snprintf(raw, sizeof raw, "%.255s%s%s%s%s", hop, *hop ? ": " : "", cause, number ? ": " : "",
             number ? strerror_r(number, reason, sizeof reason) : "");
    hawser_error filled = {.code = code};
    hawser_printable(filled.hop, sizeof filled.hop, hop, strlen(hop));
    put_message(&filled, raw);
    *error = filled;
}

hawser_code error_set(hawser_error *error, hawser_code code, const char *format, ...)
{
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        fill(error, code, "", 0, format, arguments);
        va_end(arguments);
    }
    return code;
}

hawser_code error_at_va(hawser_error *error, hawser_code code, hawser_scope scope, const char *hop,
                        const char *format, va_list arguments)
{
    if (error) {
        fill(error, code, hop, 0, format, arguments);
        error->scope = scope;
    }
    return code;
}

hawser_code error_at(hawser_error *error, hawser_code code, hawser_scope scope, const char *hop,
                     const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_at_va(error, code, scope, hop, format, arguments);
    va_end(arguments);
    return code;
}

static hawser_code code_of_errno(int number)
{
    switch (number) {
    case ENOMEM:
        return HAWSER_E_NO_MEMORY;
    case ENOENT:
    case ENOTDIR:
        return HAWSER_E_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return HAWSER_E_PERMISSION;
    case EEXIST:
    case ENOTEMPTY:
        return HAWSER_E_EXISTS;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return HAWSER_E_NO_SPACE;
    case EIO:
    case EPIPE:
    case EISDIR:
    case ECONNRESET:
        return HAWSER_E_IO;
    default:
        return HAWSER_E_SYSTEM;
    }
}

hawser_code error_system(hawser_error *error, int number, const char *format, ...)
{
    hawser_code code = code_of_errno(number);
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        fill(error, code, "", number, format, arguments);
        va_end(arguments);
    }
    return code;
}

hawser_code error_copy(hawser_error *error, const hawser_error *from)
{
    if (error && error != from)
        *error = *from;
    return from->code;
}
