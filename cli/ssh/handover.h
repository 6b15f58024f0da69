/* Giving a whole call to the system's ssh, when it needs what Hawser lacks. */
#ifndef CLI_SSH_HANDOVER_H
#define CLI_SSH_HANDOVER_H

#include <hawser/hawser.h>

/* What the route asks of a session that only ssh can do; NULL if there is nothing. */
const char *handover_need(const hawser_route *route);

/* Whether ssh might get past this failure. */
bool handover_might_help(const hawser_route *route, const hawser_error *error);

/* Becomes ssh, with the same arguments. Nothing may have started, or been read from standard input.
 * Returns only after saying why it cannot. */
void handover(char **argv, const char *reason);

#endif
