/* Small macros that C lacks. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <stddef.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first_index)                                                     \
    __attribute__((format(printf, format_index, first_index)))

/* Copies a public struct that begins with its `size_t size` between the caller's version of it
 * and ours. Fields that only one side has are left alone. */
static inline void sized_copy(void *to, size_t to_size, const void *from)
{
    if (from)
        memcpy(to, from, MIN(to_size, *(const size_t *)from));
    *(size_t *)to = to_size;
}

/* Fills the caller's version of such a struct with our defaults, and the rest with zeros. */
static inline void sized_init(void *to, size_t to_size, const void *defaults)
{
    memset(to, 0, to_size);
    sized_copy(to, to_size, defaults);
}

#endif
