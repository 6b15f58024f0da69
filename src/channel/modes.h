/* A terminal's modes as a pty request carries them (RFC 4254 section 8, RFC 8160). */
#ifndef CHANNEL_MODES_H
#define CHANNEL_MODES_H

#include <stddef.h>

struct termios;

enum { MODES_MAX_BYTES = 320 };

/* Returns how many bytes it wrote. NULL gives the empty list. */
size_t modes_encode(const struct termios *modes, unsigned char out[MODES_MAX_BYTES]);

#endif
