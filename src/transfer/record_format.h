/* The bytes of a resume record: see docs/resume-format.md. */
#ifndef TRANSFER_RECORD_FORMAT_H
#define TRANSFER_RECORD_FORMAT_H

#include "base/buffer.h"
#include "transfer/ranges.h"

enum { RECORD_MAX_RANGES = 1024, RECORD_MAX_BYTES = 128 * KIB, RECORD_NAME_BYTES = 33 };

struct record_body {
    uint64_t token; /* from which the names of temporaries follow */
    bool in_place;
    char *source, *target; /* each with its host */
    uint64_t source_bytes, source_mtime;
    uint32_t source_mtime_ns;
    struct ranges confirmed;
};

/* Ranges past the limit are left out, which is safe. Failure shows in the buffer. */
void record_encode(const struct record_body *body, struct buffer *out);
/* False, with `body` empty, unless it is a whole record of a known version. */
MUST_CHECK bool record_decode(const void *bytes, size_t size, struct record_body *body);
void record_body_clear(struct record_body *body);

/* The name of the file that holds the record for `target`. */
void record_name(const char *target, char name[RECORD_NAME_BYTES]);
/* The path of the temporary for the target at `path`, to free. NULL for lack of memory. */
char *record_temporary(uint64_t token, const char *path);

#endif
