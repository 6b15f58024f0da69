/* The one bounds-checked reader for wire data (RFC 4251 section 5). Reading past the end sets
 * `failed` and yields zeros and NULLs from then on, so check once, before using the values. */
#ifndef BASE_READER_H
#define BASE_READER_H

#include <stdbool.h>

#include "base/buffer.h"
#include <stddef.h>
#include <stdint.h>

struct reader {
    const unsigned char *at;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(const void *bytes, size_t size)
{
    return (struct reader){bytes, size, false};
}

static inline struct reader reader_of_buffer(const struct buffer *buffer)
{
    return reader_of(buffer->data, buffer->size);
}

static inline bool same_bytes(struct reader a, struct reader b)
{
    return a.left == b.left && (!a.left || memcmp(a.at, b.at, a.left) == 0);
}

const void *reader_bytes(struct reader *reader, size_t size);
uint8_t reader_u8(struct reader *reader);
uint16_t reader_u16(struct reader *reader);
uint32_t reader_u32(struct reader *reader);
uint64_t reader_u64(struct reader *reader);
/* A counted string, as a reader over its bytes. */
struct reader reader_string(struct reader *reader);
/* A counted string as a copy to free. Fails if it holds a NUL, or for lack of memory. */
char *reader_text(struct reader *reader);
/* Whether what is left is exactly `text`. */
bool reader_equals(struct reader reader, const char *text);

#endif
