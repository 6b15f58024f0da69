#include "exec/group.h"

#include <stdlib.h>

#define SEARCH_BYTES (256 * KIB)

enum { PREFIX_SIZE = sizeof GROUP_REPORT - 1 };

/* Whether what is held, and then `next`, could still be the report. */
static bool continues(const struct group_report *report, char next)
{
    size_t size = report->held_size;
    if (size < PREFIX_SIZE)
        return next == GROUP_REPORT[size];
    if (report->held[size - 1] == '\r')
        return next == '\n';
    if (next == '\r' || next == '\n')
        return size > PREFIX_SIZE;
    return next >= '0' && next <= '9' && size < PREFIX_SIZE + GROUP_MAX_DIGITS;
}

static bool release(struct group_report *report, struct byte_queue *out)
{
    size_t size = report->held_size;
    report->held_size = 0;
    return byte_queue_add(out, report->held, size);
}

static bool take_byte(struct group_report *report, char next, struct byte_queue *out)
{
    if (!continues(report, next) && !release(report, out))
        return false;
    if (!continues(report, next))
        return byte_queue_add(out, &next, 1);
    report->held[report->held_size++] = next;
    if (next == '\n') {
        /* To kill, -1 means every process and -0 its own group. */
        unsigned long id = strtoul(report->held + PREFIX_SIZE, NULL, 10);
        report->id = id > 1 ? (uint32_t)id : 0;
        report->held_size = 0;
        report->over = true;
    }
    return true;
}

bool group_report_filter(struct group_report *report, struct byte_queue *bytes, bool last)
{
    struct byte_queue out = {0};
    bool kept = true;
    for (char next; kept && !report->over && byte_queue_peek(bytes, &next, 1);) {
        byte_queue_consume(bytes, 1);
        kept = take_byte(report, next, &out);
        report->over |= ++report->searched_bytes >= SEARCH_BYTES;
    }
    report->over |= last;
    if (report->over)
        kept &= release(report, &out);
    byte_queue_move(&out, bytes, bytes->size);
    *bytes = out;
    return kept;
}
