/* Standard output and error, for the main thread. Writes wait for a slow reader, even on a
 * non-blocking descriptor, unless a signal has asked the program to stop. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <hawser/error.h>

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define CLI_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum { EXIT_USAGE = 2 };

/* Puts /dev/null in the place of any standard descriptor that is closed. */
void output_init(const char *program_name);
void output_set_verbosity(bool quiet, unsigned verbosity);
/* The command that usage_error points to. */
void output_set_command(const char *name);
/* The terminal is in raw mode, so messages must end in CR LF. */
void output_set_raw(bool raw);

/* The terminal has echoed ^C, so the next message needs a line of its own. */
void output_note_interrupt(void);

/* Bytes as they are, to descriptor 1 or 2. They are buffered until the next wait or message, and
 * keep their order across the two. */
void output_write(int fd, const void *bytes, size_t size);
/* Our own text, to descriptor 1 or 2. */
void output_printf(int fd, const char *format, ...) CLI_PRINTF(2);
/* Untrusted bytes, such as a file's name, as hawser_printable shows them. */
void output_printable(int fd, const void *bytes, size_t size);
void output_flush(void);
/* The errno with which standard output failed, or 0. */
int output_error(void);
/* Set by a signal handler, so that a reader who has stalled cannot keep the program from ending. */
extern volatile sig_atomic_t output_impatient;

enum colour { COLOUR_NONE, COLOUR_RED, COLOUR_GREEN, COLOUR_YELLOW, COLOUR_BOLD, COLOUR_DIM };

/* The escape code, or "" unless `fd` is a terminal that may have colour. NONE ends a colour. */
const char *output_colour(int fd, enum colour colour);

/* One line on standard error, after "PROGRAM: ". All of it is made printable. */
void say_error(const char *format, ...) CLI_PRINTF(1);
void say(const char *format, ...) CLI_PRINTF(1);         /* not under -q */
void say_verbose(const char *format, ...) CLI_PRINTF(1); /* only under -v */
/* The error's message after `subject`, such as a DEST, unless it begins with that host already. */
void say_error_of(const char *subject, const hawser_error *error);
/* Also points to --help. Returns EXIT_USAGE. */
int usage_error(const char *format, ...) CLI_PRINTF(1);

/* Returns `pointer`, or if that is NULL ends the program for lack of memory. */
void *must(void *pointer) __attribute__((returns_nonnull));

/* Makes room for one more in an array of `count` that only this has allocated, or ends likewise. */
void *grow(void *items, size_t count, size_t item_size);

/* One line on standard error that is redrawn in place. Other output wipes it first. It is enabled
 * on request, where that is a terminal and -q was not given. */
void progress_enable(bool wanted);
bool progress_enabled(void);
void progress_show(const char *format, ...) CLI_PRINTF(1);
void progress_clear(void);

/* Returned by value, so that `format_bytes(n).text` can be an argument. */
struct short_text {
    char text[24];
};

struct short_text format_bytes(uint64_t bytes); /* "512 B", "1.5 MiB" */
struct short_text format_duration(uint64_t ms); /* "0.3 s", "2 min 05 s", "3 h 10 min" */

#endif
