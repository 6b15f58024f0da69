/* Files with an entry on each line, as people save them: CRLF, a byte-order mark, UTF-16, blank
 * lines, "#" comment lines and no final newline are all fine. */
#ifndef CLI_LINES_H
#define CLI_LINES_H

#include <stdbool.h>
#include <stddef.h>

enum { MAX_LINE_BYTES = 128 * 1024 };

enum line_result {
    LINE_READY,
    LINE_WAIT, /* call lines_fill when lines_fd is readable */
    LINE_END,
    LINE_FAILED, /* it has been reported */
};

struct lines;

/* "-" is standard input. NULL, once reported, if it cannot be opened. */
struct lines *lines_open(const char *path);
/* The next entry, without its line end and leading blanks, valid until the next call. */
enum line_result lines_next(struct lines *lines, char **text);
/* The same, but it blocks in place of LINE_WAIT. */
enum line_result lines_read(struct lines *lines, char **text);
/* Reads once. */
void lines_fill(struct lines *lines);
int lines_fd(const struct lines *lines);
/* Starts again from the first line; false if the file is a pipe or a terminal. */
bool lines_rewind(struct lines *lines);
/* Of the last entry, counted from 1. */
size_t lines_number(const struct lines *lines);
/* Reports a fault in the last entry, naming the file and the line. */
void lines_complain(const struct lines *lines, const char *fault);
void lines_close(struct lines *lines);

#endif
