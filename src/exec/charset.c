#include "exec/charset.h"

#include "base/error.h"

#include <errno.h>

static hawser_code open_converter(iconv_t *converter, const char *charset, bool encoding,
                                  hawser_error *error)
{
    errno = EINVAL;
    /* To iconv, no name means the locale's, and a slash begins options that lose characters. */
    if (*charset && !strchr(charset, '/')) {
        *converter = encoding ? iconv_open(charset, "UTF-8") : iconv_open("UTF-8", charset);
        if ((intptr_t)*converter != -1)
            return HAWSER_OK;
    }
    if (errno != EINVAL)
        return error_system(error, errno, "cannot convert to %s", charset);
    return error_set(error, HAWSER_E_INVALID,
                     "unknown character set \"%s\"; `iconv -l` lists the names", charset);
}

/* Converts as far as it can, or with NULL `bytes` returns to the initial state. Returns an errno.
 */
static int convert(iconv_t converter, const char **bytes, size_t *size, struct buffer *out)
{
    int number;
    do {
        char piece[4096], *at = piece;
        size_t room = sizeof piece;
        number = iconv(converter, (char **)bytes, size, &at, &room) == (size_t)-1 ? errno : 0;
        if (out)
            buffer_add(out, piece, sizeof piece - room);
        if (out && out->secret)
            explicit_bzero(piece, sizeof piece);
    } while (number == E2BIG);
    return number;
}

hawser_code charset_encode(const char *charset, const char *text, const char *what,
                           struct buffer *out, hawser_error *error)
{
    size_t size = strlen(text);
    buffer_add(out, text, charset ? 0 : size);
    int number = 0;
    if (charset) {
        iconv_t converter = NULL;
        hawser_code code = open_converter(&converter, charset, true, error);
        if (code)
            return code;
        number = convert(converter, &text, &size, out);
        convert(converter, NULL, NULL, out);
        iconv_close(converter);
    }
    if (out->failed)
        return error_no_memory(error);
    if (number)
        return error_set(error, HAWSER_E_INVALID,
                         "%s has a character that %s lacks, or is not UTF-8", what, charset);
    if (out->size && memchr(out->data, '\0', out->size))
        return error_set(error, HAWSER_E_INVALID,
                         "a command line cannot be written in %s, which uses NUL bytes", charset);
    return HAWSER_OK;
}

hawser_code decoder_open(struct decoder *decoder, const char *charset, hawser_error *error)
{
    hawser_code code = open_converter(&decoder->converter, charset, false, error);
    decoder->open = !code;
    return code;
}

static void add_invalid(struct decoder *decoder, struct buffer *out)
{
    if (!out)
        return;
    decoder->saw_invalid = true;
    buffer_add_text(out, "\xef\xbf\xbd");
}

/* Leaves only the start of a character, in `pending`. */
static void decode(struct decoder *decoder, const char *bytes, size_t size, struct buffer *out)
{
    while (size) {
        int number = convert(decoder->converter, &bytes, &size, out);
        if (!number || (number == EINVAL && size < sizeof decoder->pending))
            break;
        add_invalid(decoder, out);
        if (size) {
            bytes++;
            size--;
        }
    }
    memmove(decoder->pending, bytes, size);
    decoder->pending_size = size;
}

void decoder_feed(struct decoder *decoder, const char *bytes, size_t size, struct buffer *out)
{
    for (; size && decoder->pending_size; bytes++, size--) {
        decoder->pending[decoder->pending_size] = *bytes;
        decode(decoder, decoder->pending, decoder->pending_size + 1, out);
    }
    if (size)
        decode(decoder, bytes, size, out);
}

void decoder_end(struct decoder *decoder, struct buffer *out)
{
    while (decoder->pending_size) {
        add_invalid(decoder, out);
        decode(decoder, decoder->pending + 1, decoder->pending_size - 1, out);
    }
    convert(decoder->converter, NULL, NULL, out);
}

void decoder_close(struct decoder *decoder)
{
    if (decoder->open)
        iconv_close(decoder->converter);
    decoder->open = false;
}
