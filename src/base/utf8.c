#include "base/utf8.h"

#include <hawser/error.h>

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

size_t utf8_decode(const void *bytes, size_t size, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *in = bytes;
    if (size == 0 || (in[0] >= 0x80 && in[0] < 0xc0) || in[0] >= 0xf8)
        return 0;
    size_t length = in[0] < 0x80 ? 1 : in[0] < 0xe0 ? 2 : in[0] < 0xf0 ? 3 : 4;
    if (length > size)
        return 0;
    uint32_t value = length == 1 ? in[0] : in[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (in[i] & 0x3fU);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

static bool steers_terminal(uint32_t c)
{
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool direction = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return control || direction;
}

size_t hawser_printable(char *out, size_t out_size, const void *bytes, size_t size)
{
    const unsigned char *in = bytes;
    size_t needed = 0, used = 0;
    for (size_t at = 0; at < size;) {
        uint32_t character;
        char piece[5];
        size_t length = utf8_decode(in + at, size - at, &character);
        if (length && !steers_terminal(character)) {
            memcpy(piece, in + at, length);
            at += length;
        } else {
            length = (size_t)snprintf(piece, sizeof piece, "\\x%02x", in[at++]);
        }
        if (needed + length < out_size) {
            memcpy(out + needed, piece, length);
            used = needed + length;
        }
        needed += length;
    }
    if (out_size)
        out[used] = '\0';
    return needed;
}
