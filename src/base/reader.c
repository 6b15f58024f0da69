#include "base/reader.h"

#include <string.h>

const void *reader_bytes(struct reader *reader, size_t size)
{
    if (reader->failed || size > reader->left) {
        *reader = (struct reader){.failed = true};
        return NULL;
    }
    const void *bytes = reader->at;
    if (size)
        reader->at += size;
    reader->left -= size;
    return bytes;
}

static uint64_t number(struct reader *reader, size_t size)
{
    const unsigned char *bytes = reader_bytes(reader, size);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

uint8_t reader_u8(struct reader *reader)
{
    return (uint8_t)number(reader, 1);
}

uint16_t reader_u16(struct reader *reader)
{
    return (uint16_t)number(reader, 2);
}

uint32_t reader_u32(struct reader *reader)
{
    return (uint32_t)number(reader, 4);
}

uint64_t reader_u64(struct reader *reader)
{
    return number(reader, 8);
}

struct reader reader_string(struct reader *reader)
{
    size_t size = reader_u32(reader);
    const void *bytes = reader_bytes(reader, size);
    return reader->failed ? *reader : reader_of(bytes, size);
}

char *reader_text(struct reader *reader)
{
    struct reader string = reader_string(reader);
    char *text = NULL;
    if (string.at && !memchr(string.at, '\0', string.left))
        text = strndup((const char *)string.at, string.left);
    if (!text)
        *reader = (struct reader){.failed = true};
    return text;
}

bool reader_equals(struct reader reader, const char *text)
{
    return reader.at && reader.left == strlen(text) && memcmp(reader.at, text, reader.left) == 0;
}
