/* One command or shell on our own standard streams, as `hawser exec` and `hawser shell` run it. */
#ifndef CLI_SINGLE_H
#define CLI_SINGLE_H

#include "visit.h"

/* Starts the visit's session, finds its route, runs it and reports the result. `shown` is the
 * command as results give it, or "" for a shell. Returns the exit status. */
int single_run(struct visit *visit, const char *destination, const char *shown);

#endif
