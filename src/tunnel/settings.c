#include "tunnel/settings.h"

#include <hawser/route.h>

bool setting_is_on(const hawser_route *route, const char *keyword)
{
    const char *value = hawser_route_setting(route, keyword, 0);
    return value && strcmp(value, "yes") == 0;
}

bool settings_permit_remote_open(const hawser_route *route, const struct endpoint *target)
{
    const char *item = NULL;
    for (size_t i = 0; (item = hawser_route_setting(route, "PermitRemoteOpen", i)); i++) {
        struct endpoint allowed;
        if (strcasecmp(item, "any") == 0)
            return true;
        if (endpoint_parse(item, true, &allowed, NULL) == HAWSER_OK &&
            (strcmp(allowed.name, "*") == 0 || strcmp(allowed.name, target->name) == 0) &&
            (!allowed.port || allowed.port == target->port))
            return true;
    }
    return false;
}
