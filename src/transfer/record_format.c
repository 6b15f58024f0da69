#include "transfer/record_format.h"

#include "base/hash.h"
#include "base/reader.h"
#include "route/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { VERSION = 1, FLAG_IN_PLACE = 1, MAX_NAME_BYTES_SHOWN = 64 };

static const char magic[8] = "HAWSERRR";

void record_encode(const struct record_body *body, struct buffer *out)
{
    size_t count = MIN(body->confirmed.count, RECORD_MAX_RANGES);
    buffer_add(out, magic, sizeof magic);
    buffer_add_u32(out, VERSION);
    buffer_add_u32(out, body->in_place ? FLAG_IN_PLACE : 0);
    buffer_add_u64(out, body->token);
    buffer_add_string(out, body->source, strlen(body->source));
    buffer_add_string(out, body->target, strlen(body->target));
    buffer_add_u64(out, body->source_bytes);
    buffer_add_u64(out, body->source_mtime);
    buffer_add_u32(out, body->source_mtime_ns);
    buffer_add_u32(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        buffer_add_u64(out, body->confirmed.items[i].start);
        buffer_add_u64(out, body->confirmed.items[i].end);
    }
    size_t size = out->size;
    unsigned char *digest = buffer_extend(out, DIGEST_SHA256_BYTES);
    if (digest)
        digest_sha256(out->data, size, digest);
}

static bool decode_ranges(struct reader *reader, struct ranges *ranges)
{
    uint32_t count = reader_u32(reader);
    if (count > RECORD_MAX_RANGES)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t start = reader_u64(reader);
        uint64_t end = reader_u64(reader);
        if (start >= end || end > INT64_MAX || (i && start <= ranges_end(ranges)) ||
            !ranges_add(ranges, start, end))
            return false;
    }
    return true;
}

static bool decode(const unsigned char *bytes, size_t size, struct record_body *body)
{
    struct reader reader = reader_of(bytes, size);
    const void *start = reader_bytes(&reader, sizeof magic);
    if (!start || memcmp(start, magic, sizeof magic) != 0 || reader_u32(&reader) != VERSION)
        return false;
    uint32_t flags = reader_u32(&reader);
    body->in_place = flags & FLAG_IN_PLACE;
    body->token = reader_u64(&reader);
    body->source = reader_text(&reader);
    body->target = reader_text(&reader);
    body->source_bytes = reader_u64(&reader);
    body->source_mtime = reader_u64(&reader);
    body->source_mtime_ns = reader_u32(&reader);
    if (flags > FLAG_IN_PLACE || !decode_ranges(&reader, &body->confirmed))
        return false;

    unsigned char digest[DIGEST_SHA256_BYTES];
    digest_sha256(bytes, size - reader.left, digest);
    const void *stored = reader_bytes(&reader, sizeof digest);
    return !reader.failed && memcmp(stored, digest, sizeof digest) == 0;
}

bool record_decode(const void *bytes, size_t size, struct record_body *body)
{
    *body = (struct record_body){0};
    bool whole = decode(bytes, size, body);
    if (!whole)
        record_body_clear(body);
    return whole;
}

void record_body_clear(struct record_body *body)
{
    free(body->source);
    free(body->target);
    ranges_clear(&body->confirmed);
    *body = (struct record_body){0};
}

void record_name(const char *target, char name[RECORD_NAME_BYTES])
{
    unsigned char digest[DIGEST_SHA256_BYTES];
    digest_sha256(target, strlen(target), digest);
    for (size_t i = 0; i < RECORD_NAME_BYTES / 2; i++)
        snprintf(name + 2 * i, 3, "%02x", digest[i]);
}

char *record_temporary(uint64_t token, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    /* Some file systems refuse a name that ends in half a character. */
    size_t shown = strnlen(name, MAX_NAME_BYTES_SHOWN);
    while (shown && (name[shown] & 0xc0) == 0x80)
        shown--;
    char suffix[32];
    snprintf(suffix, sizeof suffix, ".hawser-%016" PRIx64, hash_text(token, name));

    struct buffer temporary = {0};
    buffer_add(&temporary, path, (size_t)(name - path));
    buffer_add_u8(&temporary, '.');
    buffer_add(&temporary, name, shown);
    buffer_add_text(&temporary, suffix);
    return buffer_take(&temporary);
}
