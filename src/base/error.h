/* Filling in a hawser_error. Each accepts NULL for `error`, returns the code, and makes the
 * message printable, so a peer's or user's text may be passed as it is. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/util.h"

#include <hawser/error.h>

#include <stdarg.h>

/* A failure of one request, with no hop. Arguments may point into `error` itself. */
hawser_code error_set(hawser_error *error, hawser_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A failure on a host. The message begins "HOP: ". */
hawser_code error_at(hawser_error *error, hawser_code code, hawser_scope scope, const char *hop,
                     const char *format, ...) PRINTF_LIKE(5, 6);
hawser_code error_at_va(hawser_error *error, hawser_code code, hawser_scope scope, const char *hop,
                        const char *format, va_list arguments) PRINTF_LIKE(5, 0);

/* A failed system call. The code follows from `number`, and the message ends with its text. */
hawser_code error_system(hawser_error *error, int number, const char *format, ...)
    PRINTF_LIKE(3, 4);

static inline hawser_code error_no_memory(hawser_error *error)
{
    error_set(error, HAWSER_E_NO_MEMORY, "out of memory");
    return HAWSER_E_NO_MEMORY;
}

static inline hawser_code error_closing(hawser_error *error)
{
    error_set(error, HAWSER_E_CANCELLED, "the client is closing");
    return HAWSER_E_CANCELLED;
}

hawser_code error_copy(hawser_error *error, const hawser_error *from);

#endif
