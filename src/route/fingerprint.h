/* Two routes with one fingerprint land on the same host as the same user, so they may share a
 * connection. Keys count by their public halves, wherever they are kept. The last hop's trust is
 * left out, since each reuse checks its host key again. */
#ifndef ROUTE_FINGERPRINT_H
#define ROUTE_FINGERPRINT_H

#include "route/config.h"

/* Sets the fingerprint of a route whose other members, and whose jump, are complete. */
hawser_code fingerprint_route(hawser_config *config, hawser_route *route, hawser_error *error);

#endif
