/* Asking an agent which keys it holds (draft-ietf-sshm-ssh-agent, "Requesting a list of keys"). */
#ifndef ROUTE_AGENT_H
#define ROUTE_AGENT_H

#include "base/buffer.h"

/* Adds each public key as a counted string. Returns 0 or an errno value, which is ETIMEDOUT if the
 * whole answer has not come in time. */
int agent_list_keys(const char *socket_path, unsigned timeout_ms, struct buffer *keys);

#endif
