#include "lines.h"

#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 32 * 1024 };

struct lines {
    const char *name;
    int fd;
    off_t origin; /* -1 unless it is a regular file */
    size_t number;
    bool begun, ended, failed, saw_newline;
    iconv_t converter; /* from UTF-16, or NULL */
    size_t raw_size, start, end;
    char raw[READ_BYTES];
    char text[MAX_LINE_BYTES + 2 * READ_BYTES];
};

struct lines *lines_open(const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        say_error("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct lines *lines = must(calloc(1, sizeof *lines));
    lines->name = is_stdin ? "standard input" : path;
    lines->fd = fd;
    lines->origin = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
    return lines;
}

static void fail(struct lines *lines, const char *cause)
{
    say_error("cannot read %s: %s", lines->name, cause);
    lines->failed = true;
}

static void choose_encoding(struct lines *lines)
{
    lines->begun = true;
    bool little = memcmp(lines->raw, "\xff\xfe", 2) == 0;
    if (lines->raw_size < 2 || (!little && memcmp(lines->raw, "\xfe\xff", 2) != 0))
        return;
    iconv_t converter = iconv_open("UTF-8", little ? "UTF-16LE" : "UTF-16BE");
    if ((intptr_t)converter == -1)
        fail(lines, "it is UTF-16, which this system cannot convert; save it as UTF-8");
    else
        lines->converter = converter;
}

static void decode(struct lines *lines)
{
    char *from = lines->raw, *to = lines->text + lines->end;
    size_t room = sizeof lines->text - 1 - lines->end;
    if (!lines->converter) {
        to = mempcpy(to, from, lines->raw_size);
        lines->raw_size = 0;
    } else if (iconv(lines->converter, &from, &lines->raw_size, &to, &room) == (size_t)-1 &&
               (errno != EINVAL || lines->ended)) {
        fail(lines, "it begins as UTF-16 but is not; save it as UTF-8");
    }
    memmove(lines->raw, from, lines->raw_size);
    lines->end = (size_t)(to - lines->text);
}

void lines_fill(struct lines *lines)
{
    if (lines->start) {
        lines->end -= lines->start;
        memmove(lines->text, lines->text + lines->start, lines->end);
        lines->start = 0;
    }
    if (lines->end > MAX_LINE_BYTES || lines->ended || lines->failed)
        return;
    ssize_t got = read(lines->fd, lines->raw + lines->raw_size, READ_BYTES - lines->raw_size);
    if (got < 0) {
        if (errno != EINTR && errno != EAGAIN)
            fail(lines, strerror(errno));
        return;
    }
    lines->raw_size += (size_t)got;
    lines->ended = got == 0;
    if (!lines->begun && (lines->raw_size >= 2 || lines->ended))
        choose_encoding(lines);
    if (lines->begun && !lines->failed)
        decode(lines);
}

static char *trim(char *line, size_t size)
{
    static const char mark[] = "\xef\xbb\xbf";
    while (size && line[size - 1] == '\r')
        size--;
    line[size] = '\0';
    /* Not only on the first line, since files get joined with cat. */
    if (strncmp(line, mark, strlen(mark)) == 0)
        line += strlen(mark);
    return line + strspn(line, " \t\f");
}

enum line_result lines_next(struct lines *lines, char **text)
{
    while (!lines->failed) {
        char *line = lines->text + lines->start;
        size_t left = lines->end - lines->start;
        char *end = memchr(line, '\n', left);
        lines->saw_newline |= end != NULL;
        if (!end && !lines->ended && left <= MAX_LINE_BYTES)
            return LINE_WAIT;
        if (!left)
            return LINE_END;
        if (!lines->saw_newline)
            end = memchr(line, '\r', left);
        size_t size = end ? (size_t)(end - line) : left;
        lines->start += size + (end != NULL);
        lines->number++;
        lines->failed = size > MAX_LINE_BYTES || memchr(line, '\0', size);
        if (lines->failed) {
            lines_complain(lines, size > MAX_LINE_BYTES ? "the line is longer than 128 KiB"
                                                        : "a NUL byte; is this a text file?");
            break;
        }
        *text = trim(line, size);
        if (**text && **text != '#')
            return LINE_READY;
    }
    return LINE_FAILED;
}

enum line_result lines_read(struct lines *lines, char **text)
{
    enum line_result result;
    while ((result = lines_next(lines, text)) == LINE_WAIT) {
        poll(&(struct pollfd){lines->fd, POLLIN, 0}, 1, -1);
        lines_fill(lines);
    }
    return result;
}

int lines_fd(const struct lines *lines)
{
    return lines->fd;
}

bool lines_rewind(struct lines *lines)
{
    if (lines->origin < 0 || lseek(lines->fd, lines->origin, SEEK_SET) < 0)
        return false;
    lines->number = lines->raw_size = lines->start = lines->end = 0;
    lines->ended = false;
    return true;
}

size_t lines_number(const struct lines *lines)
{
    return lines->number;
}

void lines_complain(const struct lines *lines, const char *fault)
{
    say_error("%s, line %zu: %s", lines->name, lines->number, fault);
}

void lines_close(struct lines *lines)
{
    if (!lines)
        return;
    if (lines->converter)
        iconv_close(lines->converter);
    if (lines->fd != STDIN_FILENO)
        close(lines->fd);
    free(lines);
}
