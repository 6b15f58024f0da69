/* Conversion between UTF-8 and the remote character set. */
#ifndef EXEC_CHARSET_H
#define EXEC_CHARSET_H

#include "base/buffer.h"

#include <hawser/error.h>

#include <iconv.h>

/* Adds `text`, converted; with a NULL charset, as it is. `what` names the text in an error. */
MUST_CHECK hawser_code charset_encode(const char *charset, const char *text, const char *what,
                                      struct buffer *out, hawser_error *error);

/* Decodes a stream that arrives in pieces. A zeroed one is closed. */
struct decoder {
    iconv_t converter;
    bool open;
    bool saw_invalid;
    char pending[16]; /* the start of a character */
    size_t pending_size;
};

MUST_CHECK hawser_code decoder_open(struct decoder *decoder, const char *charset,
                                    hawser_error *error);
/* Adds the text to `out`, with U+FFFD for each invalid byte. With NULL it only keeps in step. */
void decoder_feed(struct decoder *decoder, const char *bytes, size_t size, struct buffer *out);
void decoder_end(struct decoder *decoder, struct buffer *out);
void decoder_close(struct decoder *decoder);

#endif
