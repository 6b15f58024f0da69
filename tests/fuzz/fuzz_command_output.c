/* A server's output, through the search for the group report, the cap and the decoder. The first
 * three bytes choose the character set, the cap and the size of a packet. */
#include "exec/group.h"
#include "exec/output.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const charsets[] = {NULL, "UTF-8", "CP932", "GB18030", "ISO-2022-JP"};
    if (size < 3)
        return 0;
    const char *charset = charsets[data[0] % COUNT_OF(charsets)];
    size_t cap = data[1], step = data[2] + 1U, passed = 0;
    struct group_report report = {0};
    struct output output = {0};
    bool kept = !output_open(&output, cap, charset, true, NULL);
    for (size_t at = 3; at <= size; at += step) {
        struct byte_queue piece = {0};
        bool last = at + step > size;
        kept &= byte_queue_add(&piece, data + at, MIN(step, size - at));
        kept &= group_report_filter(&report, &piece, last);
        passed += piece.size;
        kept &= output_filter(&output, &piece, last);
        byte_queue_clear(&piece);
    }
    assert(kept && report.id != 1 && !strpbrk(report.machine, "'\"\\$`!\n"));
    assert(output.raw.size <= cap && output.raw.size + output.dropped_bytes == passed);
    output_close(&output);
    return 0;
}
