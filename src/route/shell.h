/* Running a line of ssh_config in the user's shell. */
#ifndef ROUTE_SHELL_H
#define ROUTE_SHELL_H

#include <hawser/error.h>

#include <stdbool.h>

/* Runs `$SHELL -c command` to its end, and tells whether it exited with 0. It has only our standard
 * error, and no signal blocked or ignored. */
hawser_code shell_test(const char *command, int timeout_ms, bool *passed, hawser_error *error);

#endif
