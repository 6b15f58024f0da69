/* Starting the pool's process, from a library that knows nothing of the program around it. */
#ifndef SHARE_LAUNCH_H
#define SHARE_LAUNCH_H

#include "route/strings.h"
#include "share/address.h"

/* The little of this process's environment that a pool at `address` gets. */
MUST_CHECK bool launch_environment(const struct address *address, struct strings *environment);

/* Blocks until a pool listens, be it this one or another, or for a few seconds. Leaves no child. */
MUST_CHECK hawser_code launch_pool(const char *program, const struct strings *environment,
                                   hawser_error *error);

#endif
