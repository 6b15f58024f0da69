#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { PATIENCE_MS = 1000, LINE_BYTES = 2048, ESCAPED_BYTES = 4 * LINE_BYTES };

volatile sig_atomic_t output_impatient;

static const char *program = "hawser";
static const char *command;
static bool be_quiet, be_verbose, is_raw, after_echo;
static bool progress_on, progress_drawn;
static bool mid_line; /* the last output did not end its line, which progress would overwrite */
static int errors[3];
static bool is_terminal[3];

static struct {
    int fd;
    size_t size;
    char bytes[64 * 1024];
} pending;

void output_init(const char *program_name)
{
    program = program_name;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        is_terminal[fd] = isatty(fd);
        /* Otherwise a socket would get that number, and our messages with it. */
        if (!is_terminal[fd] && errno == EBADF && open("/dev/null", O_RDWR) != fd)
            exit(EXIT_FAILURE);
    }
}

void output_set_verbosity(bool quiet, unsigned verbosity)
{
    be_quiet = quiet;
    be_verbose = verbosity > 0;
}

void output_set_command(const char *name)
{
    command = name;
}

void output_set_raw(bool raw)
{
    is_raw = raw;
}

void output_note_interrupt(void)
{
    after_echo = is_terminal[STDERR_FILENO] && !progress_drawn;
}

int output_error(void)
{
    return errors[STDOUT_FILENO];
}

static void write_all(int fd, const char *bytes, size_t size)
{
    bool full = false;
    while (size && !errors[fd]) {
        bool impatient = output_impatient;
        if (full || impatient) {
            int ready = poll(&(struct pollfd){fd, POLLOUT, 0}, 1, impatient ? PATIENCE_MS : -1);
            if (ready == 0)
                errors[fd] = EINTR;
            if (ready <= 0)
                continue;
        }
        ssize_t written = write(fd, bytes, impatient ? MIN(size, PIPE_BUF) : size);
        full = written < 0 && errno == EAGAIN;
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (!full && errno != EINTR) {
            errors[fd] = errno;
        }
    }
}

void output_flush(void)
{
    write_all(pending.fd, pending.bytes, pending.size);
    pending.size = 0;
}

void output_write(int fd, const void *bytes, size_t size)
{
    if (!size)
        return;
    if (is_terminal[fd]) {
        progress_clear();
        after_echo = false;
        mid_line = ((const char *)bytes)[size - 1] != '\n';
    }
    if (fd != pending.fd || size > sizeof pending.bytes - pending.size)
        output_flush();
    pending.fd = fd;
    if (size >= sizeof pending.bytes) {
        write_all(fd, bytes, size);
    } else {
        memcpy(pending.bytes + pending.size, bytes, size);
        pending.size += size;
    }
}

void output_printf(int fd, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    output_write(fd, must(size < 0 ? NULL : text), (size_t)size);
    free(text);
}

void output_printable(int fd, const void *bytes, size_t size)
{
    size_t room = hawser_printable(NULL, 0, bytes, size) + 1;
    char *text = must(malloc(room));
    output_write(fd, text, hawser_printable(text, room, bytes, size));
    free(text);
}

static bool understands_escapes(int fd)
{
    const char *terminal = getenv("TERM");
    return is_terminal[fd] && terminal && strcmp(terminal, "dumb") != 0;
}

const char *output_colour(int fd, enum colour colour)
{
    static const char *const codes[] = {
        [COLOUR_NONE] = "\033[0m",    [COLOUR_RED] = "\033[31m", [COLOUR_GREEN] = "\033[32m",
        [COLOUR_YELLOW] = "\033[33m", [COLOUR_BOLD] = "\033[1m", [COLOUR_DIM] = "\033[2m",
    };
    const char *no_colour = getenv("NO_COLOR");
    return understands_escapes(fd) && !(no_colour && *no_colour) ? codes[colour] : "";
}

static __attribute__((format(printf, 2, 0))) void
format_printable(char text[ESCAPED_BYTES], const char *format, va_list arguments)
{
    char line[LINE_BYTES];
    (void)vsnprintf(line, sizeof line, format, arguments);
    hawser_printable(text, ESCAPED_BYTES, line, strlen(line));
}

/* Needs no memory, so that it can report the lack of it. */
static __attribute__((format(printf, 2, 0))) void say_line(bool failure, const char *format,
                                                           va_list arguments)
{
    char text[ESCAPED_BYTES];
    format_printable(text, format, arguments);
    output_write(STDERR_FILENO, "\n", after_echo);
    const char *parts[] = {failure ? output_colour(STDERR_FILENO, COLOUR_RED) : "",  program, ":",
                           failure ? output_colour(STDERR_FILENO, COLOUR_NONE) : "", " ",     text,
                           is_raw && is_terminal[STDERR_FILENO] ? "\r\n" : "\n"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        output_write(STDERR_FILENO, parts[i], strlen(parts[i]));
    output_flush();
}

#define SAY_ARGUMENTS(failure, format)                                                             \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        say_line(failure, format, arguments);                                                      \
        va_end(arguments);                                                                         \
    } while (0)

void say_error(const char *format, ...)
{
    SAY_ARGUMENTS(true, format);
}

void say_error_of(const char *subject, const hawser_error *error)
{
    const char *user_end = strrchr(subject, '@');
    const char *name = user_end ? user_end + 1 : subject;
    size_t size = strlen(name);
    if (strncmp(error->message, name, size) == 0 && error->message[size] == ':')
        say_error("%s%s", subject, error->message + size);
    else
        say_error("%s%s%s", subject, *subject ? ": " : "", error->message);
}

void say(const char *format, ...)
{
    if (!be_quiet)
        SAY_ARGUMENTS(false, format);
}

void say_verbose(const char *format, ...)
{
    if (be_verbose)
        SAY_ARGUMENTS(false, format);
}

int usage_error(const char *format, ...)
{
    SAY_ARGUMENTS(true, format);
    output_printf(STDERR_FILENO, "See '%s %s%s--help'.\n", program, command ? command : "",
                  command ? " " : "");
    output_flush();
    return EXIT_USAGE;
}

void *must(void *pointer)
{
    if (pointer)
        return pointer;
    say_error("out of memory");
    _exit(EXIT_FAILURE); /* exit would tear libcrypto down under the threads that still use it */
}

void *grow(void *items, size_t count, size_t item_size)
{
    /* The capacity is the next power of two. */
    return count & (count - 1) ? items
                               : must(reallocarray(items, count ? 2 * count : 1, item_size));
}

void progress_enable(bool wanted)
{
    progress_clear();
    progress_on = wanted && !be_quiet && understands_escapes(STDERR_FILENO);
}

bool progress_enabled(void)
{
    return progress_on;
}

void progress_show(const char *format, ...)
{
    /* A job in the background leaves the terminal to the one in front. */
    if (!progress_on || mid_line || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    char text[ESCAPED_BYTES];
    va_list arguments;
    va_start(arguments, format);
    format_printable(text, format, arguments);
    va_end(arguments);

    /* With wrapping off the terminal cuts the line, whatever its characters' widths. */
    char line[ESCAPED_BYTES + 32];
    int size = snprintf(line, sizeof line, "\r\033[K\033[?7l%s\033[?7h", text);
    output_flush();
    write_all(STDERR_FILENO, line, (size_t)size);
    progress_drawn = true;
    after_echo = false;
}

void progress_clear(void)
{
    static const char wipe[] = "\r\033[K";
    if (progress_drawn)
        write_all(STDERR_FILENO, wipe, sizeof wipe - 1);
    progress_drawn = false;
}

struct short_text format_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1023.95; unit++)
        value /= 1024;
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%.*f %s", unit ? 1 : 0, value, units[unit]);
    return out;
}

struct short_text format_duration(uint64_t ms)
{
    struct short_text out;
    unsigned seconds = (unsigned)MIN(ms / 1000, UINT_MAX);
    if (seconds < 60)
        (void)snprintf(out.text, sizeof out.text, "%u.%u s", seconds, (unsigned)(ms / 100 % 10));
    else if (seconds < 3600)
        (void)snprintf(out.text, sizeof out.text, "%u min %02u s", seconds / 60, seconds % 60);
    else
        (void)snprintf(out.text, sizeof out.text, "%u h %02u min", seconds / 3600,
                       seconds / 60 % 60);
    return out;
}
