/* The public keys that a route's login would offer, from its files and its agent. */
#ifndef ROUTE_IDENTITY_H
#define ROUTE_IDENTITY_H

#include "route/config.h"

/* Adds bytes that differ whenever the keys or their order do. Fails as unsupported if the only keys
 * named are security keys that no agent holds. */
hawser_code identities_describe(hawser_config *config, const hawser_route *route,
                                struct buffer *out, hawser_error *error);

#endif
