/* A growing run of bytes, for building text and wire messages. A zeroed buffer is empty. A failed
 * allocation sets `failed` and makes later additions do nothing, so check once, at the end. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/util.h"

#include <stdbool.h>
#include <stdint.h>

struct buffer {
    char *data; /* NULL, or followed by a NUL that `size` leaves out */
    size_t size, capacity;
    bool failed;
    bool secret; /* wipe memory before giving it up */
};

/* Adds `size` bytes for the caller to fill; NULL on failure. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Big-endian numbers and counted strings, as in RFC 4251 section 5. */
void buffer_add_u8(struct buffer *buffer, uint8_t value);
void buffer_add_u32(struct buffer *buffer, uint32_t value);
void buffer_add_u64(struct buffer *buffer, uint64_t value);
void buffer_add_string(struct buffer *buffer, const void *bytes, size_t size);

void buffer_truncate(struct buffer *buffer, size_t size);
/* Hands the bytes to the caller to free, and empties the buffer. NULL only if it had failed. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

#endif
