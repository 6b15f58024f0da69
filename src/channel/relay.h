/* A splice that looks after itself, for a jump host's bridge or a forwarded agent. */
#ifndef CHANNEL_RELAY_H
#define CHANNEL_RELAY_H

#include "channel/channel.h"

/* Any thread. Takes over both `channel` and `socket`, and closes them when either ends. False if
 * it could not start, with both closed. */
bool relay_start(struct worker *worker, struct channel *channel, int socket);

#endif
