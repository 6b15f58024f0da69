/* Files and child processes. Calls that return an int give 0 or an errno value. */
#ifndef BASE_SYSTEM_H
#define BASE_SYSTEM_H

#include "base/buffer.h"

#include <sys/types.h>

/* Whether the errno value tells of a lack of memory or descriptors, and not of what was asked. */
bool is_shortage(int number);

/* Closes `*fd` unless it is -1, and sets it to -1. */
void close_once(int *fd);

/* Reads to the end. EFBIG past `max_bytes`. */
int read_whole(int fd, size_t max_bytes, struct buffer *out);
/* The same for a file by name. It never waits for a pipe or a terminal. */
int read_whole_file(const char *path, size_t max_bytes, struct buffer *out);

enum { SPAWN_INHERIT = -1, SPAWN_DEV_NULL = -2 };

struct spawn {
    const char *const *arguments; /* the first is the program */
    bool searched;                /* for in PATH */
    char *const *environment;     /* NULL for ours */
    int fds[3];                   /* its standard input, output and error */
    short flags;                  /* such as POSIX_SPAWN_SETSID */
};

/* The child has no signal blocked or ignored, and no other descriptor: it may outlive us, and must
 * not keep a lock or a pipe that we inherited. */
int spawn_program(const struct spawn *spawn, pid_t *pid);

/* $SHELL, or else /bin/sh. */
const char *user_shell(void);

#endif
