/* Keys on their way from standard input to a remote pty, less ssh's escapes such as ~. */
#ifndef CLI_KEYBOARD_H
#define CLI_KEYBOARD_H

#include <hawser/hawser.h>

enum { KEYBOARD_READ_BYTES = 16 * 1024 };

struct keyboard {
    hawser_stream *stream; /* set it once the terminal is raw; its `io` needs input_writes */
    char escape;
    /* Private. */
    bool mid_line, escaping, ended;
    size_t size;
    char keys[2 * KEYBOARD_READ_BYTES]; /* that the stream has not yet taken */
};

/* Whether standard input is a terminal, and the route's EscapeChar is not none. If not, give the
 * library the descriptor instead. */
bool keyboard_init(struct keyboard *keyboard, const hawser_route *route);

/* The descriptor to wait on for input, or -1 for now. */
int keyboard_fd(const struct keyboard *keyboard);

/* Call it after every wait, and set an on_writable so that room ends one. True if the user asked
 * to disconnect. */
bool keyboard_advance(struct keyboard *keyboard, bool readable);

#endif
