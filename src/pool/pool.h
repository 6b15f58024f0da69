/* Sources whose connections are in this process. Any thread may make one. */
#ifndef POOL_POOL_H
#define POOL_POOL_H

#include "channel/source.h"
#include "connection/login.h"

/* The connections that are shared by all who name the same host with the same fingerprint. They
 * are dialled on demand and expire when idle. Logins and host key checks that this source's
 * channels cause are done for `caller`, or for this process if that is NULL. */
MUST_CHECK hawser_code pool_source(hawser_client *client, hawser_route *route,
                                   struct caller *caller, struct source **source,
                                   hawser_error *error);

/* Connections shared with nobody, though their jump hosts are. They are dialled on demand, again
 * after a loss, and close once the source is released and their channels have ended. */
MUST_CHECK hawser_code pool_private_source(hawser_client *client, hawser_route *route,
                                           struct source **source, hawser_error *error);

/* A new reference to the source of a public connection. */
struct source *pool_connection_source(hawser_connection *connection);

/* Has `task` woken, until NULL is set in its place, whenever the client's last connection goes. */
MUST_CHECK hawser_code pool_watch_empty(hawser_client *client, struct task *task,
                                        hawser_error *error);
/* No connection is up or being dialled. */
bool pool_is_empty(hawser_client *client);

#endif
