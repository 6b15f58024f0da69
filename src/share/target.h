/* From a public target to a source of channels. */
#ifndef SHARE_TARGET_H
#define SHARE_TARGET_H

#include "channel/source.h"

/* Any thread; never blocks. The target's connection, or else the background pool if the client
 * uses one, or else this process's pool. */
MUST_CHECK hawser_code target_source(hawser_client *client, hawser_target target,
                                     struct source **source, hawser_error *error);

#endif
