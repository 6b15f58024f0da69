/* What a route's ssh_config says about forwarding. */
#ifndef TUNNEL_SETTINGS_H
#define TUNNEL_SETTINGS_H

#include "tunnel/spec.h"

bool setting_is_on(const hawser_route *route, const char *keyword);

/* Whether PermitRemoteOpen lets a SOCKS client on the server reach `target` through us. */
bool settings_permit_remote_open(const hawser_route *route, const struct endpoint *target);

#endif
