#include "exec/group.h"

#include <stdlib.h>

#define SEARCH_BYTES (256 * KIB)

enum { MARK_SIZE = sizeof GROUP_MARK - 1 };

/* Whether what is held, and then `next`, could still be the report. A forced command may well print
 * the line that was to make it. */
static bool continues(const struct group_report *report, char next)
{
    size_t size = report->held_size;
    if (size < MARK_SIZE)
        return next == GROUP_MARK[size];
    return size == MARK_SIZE ? next >= '0' && next <= '9' : size < GROUP_LINE_BYTES;
}

static void parse(struct group_report *report)
{
    char *machine;
    unsigned long id = strtoul(report->held + MARK_SIZE, &machine, 10);
    if (*machine++ != '/')
        return;
    size_t size = strspn(machine, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  " .:%_-");
    /* To kill, -1 means every process and -0 its own group. */
    if (id < 2 || id > INT32_MAX || size >= sizeof report->machine ||
        (machine[size] != '\r' && machine[size] != '\n'))
        return;
    report->id = (uint32_t)id;
    memcpy(report->machine, machine, size);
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
        parse(report);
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
