/* Talking to an agent (draft-ietf-sshm-ssh-agent). Unless said otherwise, calls return 0 or an
 * errno value, which is ETIMEDOUT or ECANCELED once their patience has run out. */
#ifndef ROUTE_AGENT_H
#define ROUTE_AGENT_H

#include "base/buffer.h"
#include "base/reader.h"
#include "base/wait.h"

enum agent_message {
    AGENT_FAILURE = 5,
    AGENT_REQUEST_IDENTITIES = 11,
    AGENT_IDENTITIES_ANSWER = 12,
    AGENT_SIGN_REQUEST = 13,
    AGENT_SIGN_RESPONSE = 14,
};

/* A non-blocking socket, or -1 and errno. It does not wait. */
int agent_connect(const char *socket_path);

/* One message, which travels with its length in front. */
int agent_send(int fd, struct reader message, struct patience patience);
int agent_receive(int fd, struct buffer *message, struct patience patience);

/* One request and its answer, on a connection of their own. */
int agent_ask(const char *socket_path, struct reader request, struct buffer *answer,
              struct patience patience);

/* Adds each public key as a counted string. */
int agent_list_keys(const char *socket_path, unsigned timeout_ms, struct buffer *keys);

#endif
