/* A command can report its process group, so that `kill` can reach what a signal request cannot.
 * This finds that line among what start-up files print, and takes it out of the output. */
#ifndef EXEC_GROUP_H
#define EXEC_GROUP_H

#include "base/byte_queue.h"

#include <stdint.h>

/* The number and a line end follow. Its first character occurs in it only once. */
#define GROUP_REPORT "@hawser-group="

enum { GROUP_MAX_DIGITS = 9 };

/* Zero it first. */
struct group_report {
    bool over;   /* it was found, or will not come: a forced command makes none */
    uint32_t id; /* 0 until found */
    /* Private. */
    size_t searched_bytes;
    char held[sizeof GROUP_REPORT + GROUP_MAX_DIGITS + 2];
    size_t held_size;
};

/* A stream_filter's work. False for lack of memory. */
MUST_CHECK bool group_report_filter(struct group_report *report, struct byte_queue *bytes,
                                    bool last);

#endif
