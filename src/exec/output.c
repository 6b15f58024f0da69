#include "exec/output.h"

#include "base/utf8.h"

hawser_code output_open(struct output *output, size_t cap_bytes, const char *charset, bool capture,
                        hawser_error *error)
{
    output->capped = cap_bytes != SIZE_MAX;
    output->head_bytes = cap_bytes / 2;
    output->tail_bytes = cap_bytes - output->head_bytes;
    output->capture = capture;
    return charset ? decoder_open(&output->decoder, charset, error) : HAWSER_OK;
}

static bool add_text(struct output *output, struct buffer *text, struct byte_queue *out)
{
    if (output->capture)
        buffer_add(&output->text, text->data, text->size);
    bool kept =
        !text->failed && !output->text.failed && byte_queue_add(out, text->data, text->size);
    buffer_free(text);
    return kept;
}

/* Passes on all of `bytes`. */
static bool keep(struct output *output, struct byte_queue *bytes, struct byte_queue *out)
{
    struct buffer text = {0};
    while (bytes->size) {
        size_t size;
        const char *run = byte_queue_front(bytes, &size);
        if (output->capture)
            buffer_add(&output->raw, run, size);
        if (output->decoder.open) {
            decoder_feed(&output->decoder, run, size, &text);
            byte_queue_consume(bytes, size);
        } else {
            byte_queue_move(out, bytes, size);
        }
    }
    return (!output->decoder.open || add_text(output, &text, out)) && !output->raw.failed;
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The first byte is about to be dropped, so the first half loses a character that it only began. */
static void close_head(struct output *output)
{
    output->dropped_bytes += output->decoder.pending_size;
    if (output->capture && !output->raw.failed)
        buffer_truncate(&output->raw, output->raw.size - output->decoder.pending_size);
    size_t lead = output->edge_size;
    while (lead && is_continuation(output->edge[lead - 1]))
        lead--;
    if (!lead--)
        return;
    unsigned char first = output->edge[lead];
    size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1;
    if (lead + length > output->edge_size) {
        output->dropped_bytes += output->edge_size - lead;
        output->edge_size = lead;
    }
}

/* The decoder sees these too: in many character sets, only reading from the start shows where a
 * character begins. */
static void drop_from_tail(struct output *output, size_t size)
{
    if (!output->dropped_bytes)
        close_head(output);
    output->dropped_bytes += size;
    for (size_t run_size; size; size -= run_size) {
        const char *run = byte_queue_front(&output->tail, &run_size);
        run_size = MIN(run_size, size);
        if (output->decoder.open)
            decoder_feed(&output->decoder, run, run_size, NULL);
        byte_queue_consume(&output->tail, run_size);
    }
}

static bool apply_cap(struct output *output, struct byte_queue *bytes, struct byte_queue *out)
{
    uint64_t seen = output->seen_bytes;
    output->seen_bytes += bytes->size;
    size_t edge_bytes = output->decoder.open ? 0 : MIN(sizeof output->edge, output->head_bytes);
    size_t sure_bytes = output->head_bytes - edge_bytes;
    struct byte_queue head = {0};
    if (seen < sure_bytes &&
        !(byte_queue_split(&head, bytes, MIN(bytes->size, sure_bytes - seen)) &&
          keep(output, &head, out)))
        return false;
    if (seen < output->head_bytes) {
        size_t size = byte_queue_peek(bytes, output->edge + output->edge_size,
                                      edge_bytes - output->edge_size);
        output->edge_size += size;
        byte_queue_consume(bytes, size);
    }
    byte_queue_move(&output->tail, bytes, bytes->size);
    if (output->tail.size > output->tail_bytes)
        drop_from_tail(output, output->tail.size - output->tail_bytes);
    return true;
}

static void align_tail(struct output *output)
{
    char next;
    for (size_t skipped = 0; byte_queue_peek(&output->tail, &next, 1); skipped++) {
        bool inside = output->decoder.open ? output->decoder.pending_size > 0
                                           : is_continuation(next) && skipped < 3;
        if (!inside)
            return;
        drop_from_tail(output, 1);
    }
    output->decoder.pending_size = 0;
}

static bool keep_rest(struct output *output, struct byte_queue *out)
{
    if (output->dropped_bytes)
        align_tail(output);
    struct byte_queue edge = {0};
    if (!byte_queue_add(&edge, output->edge, output->edge_size) || !keep(output, &edge, out) ||
        !keep(output, &output->tail, out))
        return false;
    if (!output->decoder.open)
        return true;
    struct buffer text = {0};
    decoder_end(&output->decoder, &text);
    return add_text(output, &text, out);
}

bool output_filter(struct output *output, struct byte_queue *bytes, bool last)
{
    if (!output->capped && !output->capture && !output->decoder.open)
        return true;
    struct byte_queue out = {0};
    bool kept = output->capped ? apply_cap(output, bytes, &out) : keep(output, bytes, &out);
    if (kept && last)
        kept = keep_rest(output, &out);
    byte_queue_clear(bytes);
    *bytes = out;
    return kept;
}

static bool is_utf8(const char *bytes, size_t size)
{
    for (size_t at = 0, length = 1; at < size; at += length) {
        uint32_t character;
        length = bytes[at] & 0x80 ? utf8_decode(bytes + at, size - at, &character) : 1;
        if (!length)
            return false;
    }
    return true;
}

hawser_capture output_capture(struct output *output)
{
    bool decoded = output->decoder.open && !output->decoder.saw_invalid;
    const struct buffer *kept = decoded ? &output->text : &output->raw;
    buffer_free(decoded ? &output->raw : &output->text);
    return (hawser_capture){
        .bytes = kept->data ? kept->data : "",
        .size = kept->size,
        .dropped_bytes = output->dropped_bytes,
        .is_text = decoded || !kept->data || !kept->size ||
                   (!output->decoder.open && is_utf8(kept->data, kept->size)),
    };
}

void output_close(struct output *output)
{
    byte_queue_clear(&output->tail);
    decoder_close(&output->decoder);
    buffer_free(&output->raw);
    buffer_free(&output->text);
}
