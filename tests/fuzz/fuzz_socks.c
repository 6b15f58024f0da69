/* A greeting means the same however it is cut up, and an unfinished one holds little. */
#include "tunnel/socks.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct outcome {
    enum socks_step step;
    struct endpoint target;
    uint8_t replies[16];
    size_t used;
};

static struct outcome greet(const uint8_t *data, size_t size, size_t piece)
{
    struct outcome outcome = {.step = SOCKS_MORE};
    struct socks socks = {0};
    struct byte_queue input = {0};
    struct byte_queue output = {0};
    for (size_t at = 0; at < size && outcome.step == SOCKS_MORE; at += piece) {
        assert(input.size < SOCKS_MAX_MESSAGE_BYTES);
        if (!byte_queue_add(&input, data + at, MIN(piece, size - at)))
            abort();
        outcome.step = socks_read(&socks, &input, &output, &outcome.target);
        outcome.used = MIN(at + piece, size) - input.size;
    }
    assert((outcome.step == SOCKS_FAILED) == (socks.fault != NULL));
    assert(output.size < sizeof outcome.replies);
    byte_queue_peek(&output, outcome.replies, sizeof outcome.replies);
    byte_queue_clear(&input);
    byte_queue_clear(&output);
    return outcome;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct outcome whole = greet(data, size, size);
    struct outcome split = greet(data, size, 1);
    assert(whole.step == split.step);
    assert(memcmp(whole.replies, split.replies, sizeof whole.replies) == 0);
    if (whole.step == SOCKS_DONE) {
        assert(whole.used == split.used && endpoint_equals(&whole.target, &split.target));
        assert(whole.target.name[0] && whole.target.port);
    }
    return 0;
}
