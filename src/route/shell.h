/* Running a line of ssh_config in the user's shell. */
#ifndef ROUTE_SHELL_H
#define ROUTE_SHELL_H

#include <hawser/error.h>

#include <stdbool.h>
#include <sys/types.h>

/* Starts `$SHELL -c command` with `fd` as its standard input and output, or /dev/null for -1. It
 * shares our standard error, and has no signal blocked or ignored. The caller reaps it. */
hawser_code shell_start(const char *command, int fd, pid_t *pid, hawser_error *error);

/* Runs it to the end, and tells whether it exited with 0. */
hawser_code shell_test(const char *command, int timeout_ms, bool *passed, hawser_error *error);

#endif
