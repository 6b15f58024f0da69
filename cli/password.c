#include "prompt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PASSWORD_BYTES = 4096 };

static hawser_code fail(hawser_error *error, hawser_code code, const char *path, const char *reason)
{
    char shown[400];
    hawser_printable(shown, sizeof shown, path, strlen(path));
    *error = (hawser_error){.code = code};
    snprintf(error->message, sizeof error->message, "cannot use --password-file %s: %s", shown,
             reason);
    return code;
}

/* A byte at a time, so that the rest of standard input is left for the command. */
static ssize_t read_line(int fd, char *line, size_t room)
{
    size_t size = 0;
    while (size < room) {
        ssize_t got = read(fd, &line[size], 1);
        if (got < 0)
            return -1;
        if (got == 0 || line[size] == '\n')
            break;
        size++;
    }
    return (ssize_t)size;
}

static hawser_code take_line(char *line, size_t size, const char *path, char **password,
                             hawser_error *error)
{
    if (size > MAX_PASSWORD_BYTES)
        return fail(error, HAWSER_E_LIMIT, path, "its first line is longer than 4096 bytes");
    if (memchr(line, '\0', size))
        return fail(error, HAWSER_E_INVALID, path, "it holds a NUL byte; save it as UTF-8");
    line[size - (size && line[size - 1] == '\r')] = '\0';
    if (strncmp(line, "\xef\xbb\xbf", 3) == 0)
        line += 3;
    if (!*line)
        return fail(error, HAWSER_E_INVALID, path, "its first line is empty");
    *password = strdup(line);
    return *password ? HAWSER_OK : fail(error, HAWSER_E_NO_MEMORY, path, "out of memory");
}

hawser_code password_read(const char *path, char **password, hawser_error *error)
{
    char line[MAX_PASSWORD_BYTES + 1];
    bool is_input = strcmp(path, "-") == 0;
    int fd = is_input ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read_line(fd, line, sizeof line);
    hawser_code code = size >= 0 ? take_line(line, (size_t)size, path, password, error)
                                 : fail(error, errno == ENOENT ? HAWSER_E_NOT_FOUND : HAWSER_E_IO,
                                        path, strerror(errno));
    if (fd >= 0 && !is_input)
        close(fd);
    explicit_bzero(line, sizeof line);
    return code;
}

void password_free(char *password)
{
    if (password)
        explicit_bzero(password, strlen(password));
    free(password);
}
