#include "keyboard.h"

#include "output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { CONTROL_Z = 'Z' & 0x1f };

bool keyboard_init(struct keyboard *keyboard, const hawser_route *route)
{
    const char *escape = hawser_route_setting(route, "EscapeChar", 0);
    keyboard->escape = *escape;
    return strcmp(escape, "none") != 0 && isatty(STDIN_FILENO);
}

/* It reads on while the stream is full, so that ~. still works on a link that has stalled. */
int keyboard_fd(const struct keyboard *keyboard)
{
    bool has_room = keyboard->size < sizeof keyboard->keys - KEYBOARD_READ_BYTES;
    return keyboard->stream && !keyboard->ended && has_room ? STDIN_FILENO : -1;
}

static void show_help(char escape)
{
    char shown[3] = {escape};
    if ((unsigned char)escape < ' ')
        memcpy(shown, (char[]){'^', (char)(escape + '@')}, 2);
    output_printf(STDERR_FILENO,
                  "%s?\r\nSupported escape sequences, at the start of a line:\r\n"
                  " %s.   disconnect\r\n %s^Z  suspend\r\n %s?   show this help\r\n"
                  " %s%s   send the escape character itself\r\n",
                  shown, shown, shown, shown, shown, shown);
}

/* True to disconnect. */
static bool take_key(struct keyboard *keyboard, char key)
{
    bool escaped = keyboard->escaping;
    keyboard->escaping = !escaped && !keyboard->mid_line && key == keyboard->escape;
    if (keyboard->escaping)
        return false;
    if (escaped && key == '.')
        return true;
    if (escaped && key == '?') {
        show_help(keyboard->escape);
    } else if (escaped && key == CONTROL_Z) {
        (void)raise(SIGTSTP);
    } else {
        if (escaped && key != keyboard->escape)
            keyboard->keys[keyboard->size++] = keyboard->escape;
        keyboard->keys[keyboard->size++] = key;
        keyboard->mid_line = key != '\r' && key != '\n';
    }
    return false;
}

static bool read_keys(struct keyboard *keyboard)
{
    char typed[KEYBOARD_READ_BYTES];
    ssize_t got = read(STDIN_FILENO, typed, sizeof typed);
    keyboard->ended = got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN);
    bool disconnect = false;
    for (ssize_t i = 0; i < got && !disconnect; i++)
        disconnect = take_key(keyboard, typed[i]);
    explicit_bzero(typed, got > 0 ? (size_t)got : 0);
    return disconnect;
}

bool keyboard_advance(struct keyboard *keyboard, bool readable)
{
    if (!keyboard->stream)
        return false;
    bool disconnect = readable && read_keys(keyboard);
    size_t size = keyboard->size, taken = 0;
    /* It fails only when the work is over, which its result will tell. */
    if (size && hawser_stream_write(keyboard->stream, keyboard->keys, size, &taken, NULL))
        taken = size;
    keyboard->size -= taken;
    memmove(keyboard->keys, keyboard->keys + taken, keyboard->size);
    explicit_bzero(keyboard->keys + keyboard->size, taken);
    if (keyboard->ended && !keyboard->size) {
        hawser_stream_end(keyboard->stream);
        keyboard->stream = NULL;
    }
    return disconnect;
}
