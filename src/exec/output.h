/* What happens to one output of a command on its way to the caller: the cap, decoding and
 * capture. */
#ifndef EXEC_OUTPUT_H
#define EXEC_OUTPUT_H

#include "base/byte_queue.h"
#include "exec/charset.h"

#include <hawser/result.h>

/* Zero it first. */
struct output {
    size_t head_bytes, tail_bytes;
    bool capped, capture;
    uint64_t seen_bytes, dropped_bytes;
    char edge[3]; /* the end of the first half, if that is UTF-8 and may split a character */
    size_t edge_size;
    struct byte_queue tail;
    struct decoder decoder;
    struct buffer raw, text; /* captured; `text` only with a decoder */
};

/* `cap_bytes` is SIZE_MAX, and `charset` NULL, for none. */
MUST_CHECK hawser_code output_open(struct output *output, size_t cap_bytes, const char *charset,
                                   bool capture, hawser_error *error);
/* A stream_filter's work. False for lack of memory. */
MUST_CHECK bool output_filter(struct output *output, struct byte_queue *bytes, bool last);
/* Points into `output`. */
hawser_capture output_capture(struct output *output);
void output_close(struct output *output);

#endif
