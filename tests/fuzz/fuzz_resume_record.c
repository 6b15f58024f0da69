/* Resume records: whatever is accepted has sound ranges, and is written back as it was. */
#include "route/digest.h"
#include "transfer/record_format.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const void *bytes, size_t size)
{
    struct record_body body;
    if (!record_decode(bytes, size, &body))
        return;
    assert(ranges_bytes(&body.confirmed) <= ranges_end(&body.confirmed));
    struct buffer again = {0};
    record_encode(&body, &again);
    assert(again.size <= size && memcmp(again.data, bytes, again.size) == 0);
    buffer_free(&again);

    char *temporary = record_temporary(body.token, body.target);
    assert(temporary && strcmp(temporary, body.target) != 0);
    free(temporary);
    record_body_clear(&body);
}

/* The fuzzer cannot guess a digest, so each input is also tried with its own. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check(data, size);
    if (size < DIGEST_SHA256_BYTES)
        return 0;
    struct buffer sealed = {0};
    buffer_add(&sealed, data, size);
    size_t covered = size - DIGEST_SHA256_BYTES;
    digest_sha256(data, covered, (unsigned char *)sealed.data + covered);
    check(sealed.data, size);
    buffer_free(&sealed);
    return 0;
}
