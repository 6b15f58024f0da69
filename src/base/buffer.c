#include "base/buffer.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool grow(struct buffer *buffer, size_t needed)
{
    size_t capacity = MAX(MAX(needed, 64), buffer->capacity * 2);
    char *data = buffer->secret ? malloc(capacity) : realloc(buffer->data, capacity);
    if (!data)
        return false;
    if (buffer->secret && buffer->data) {
        memcpy(data, buffer->data, buffer->size);
        explicit_bzero(buffer->data, buffer->capacity);
        free(buffer->data);
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (buffer->failed || size > SIZE_MAX / 4 ||
        (buffer->size + size >= buffer->capacity && !grow(buffer, buffer->size + size + 1))) {
        buffer->failed = true;
        return NULL;
    }
    char *added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = '\0';
    return added;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    void *added = buffer_extend(buffer, size);
    if (added && size)
        memcpy(added, bytes, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *added = buffer_extend(buffer, size);
    if (!added)
        return;
    va_start(arguments, format);
    vsnprintf(added, size + 1, format, arguments);
    va_end(arguments);
}

void buffer_add_u8(struct buffer *buffer, uint8_t value)
{
    buffer_add(buffer, &value, sizeof value);
}

void buffer_add_u32(struct buffer *buffer, uint32_t value)
{
    value = htonl(value);
    buffer_add(buffer, &value, sizeof value);
}

void buffer_add_u64(struct buffer *buffer, uint64_t value)
{
    buffer_add_u32(buffer, (uint32_t)(value >> 32));
    buffer_add_u32(buffer, (uint32_t)value);
}

void buffer_add_string(struct buffer *buffer, const void *bytes, size_t size)
{
    buffer_add_u32(buffer, (uint32_t)size);
    buffer_add(buffer, bytes, size);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size >= buffer->size)
        return;
    buffer->size = size;
    buffer->data[size] = '\0';
}

char *buffer_take(struct buffer *buffer)
{
    char *data = NULL;
    if (buffer_extend(buffer, 0)) {
        data = buffer->data;
        buffer->data = NULL;
    }
    buffer_free(buffer);
    return data;
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->secret && buffer->data)
        explicit_bzero(buffer->data, buffer->capacity);
    free(buffer->data);
    *buffer = (struct buffer){.secret = buffer->secret};
}
