#include "route/route.h"

#include "route/field.h"
#include "route/settings.h"

#include <stdlib.h>

hawser_route *route_new(void)
{
    static _Atomic uint64_t last_serial;
    hawser_route *route = calloc(1, sizeof *route);
    if (route) {
        atomic_init(&route->references, 1);
        route->serial = ++last_serial;
    }
    return route;
}

void route_release(hawser_route *route)
{
    while (route && refcount_release(&route->references)) {
        hawser_route *jump = route->jump;
        fields_free(route);
        settings_free(route->settings);
        free(route);
        route = jump;
    }
}

void route_encode(const hawser_route *route, bool secrets, struct buffer *out)
{
    for (; route; route = route->jump) {
        fields_encode(route, secrets ? ~0U : ~(unsigned)FIELD_SECRET, out);
        buffer_add_u8(out, route->jump != NULL);
    }
}

hawser_route *route_decode(struct reader *reader)
{
    hawser_route *first = NULL, **next = &first;
    for (unsigned jumps = 0; jumps <= ROUTE_MAX_JUMPS && (*next = route_new()); jumps++) {
        hawser_route *hop = *next;
        fields_decode(hop, reader);
        bool more = reader_u8(reader);
        if (reader->failed || !hop->name || !hop->hostname || !hop->user ||
            (unsigned)hop->host_key_policy > HOST_KEY_ACCEPT_NEW)
            break;
        if (!more)
            return first;
        next = &hop->jump;
    }
    route_release(first);
    *reader = (struct reader){.failed = true};
    return NULL;
}

hawser_route *hawser_route_retain(hawser_route *route)
{
    return route_retain(route);
}

void hawser_route_release(hawser_route *route)
{
    route_release(route);
}

const char *hawser_route_name(const hawser_route *route)
{
    return route->name;
}

const char *hawser_route_hostname(const hawser_route *route)
{
    return route->hostname;
}

const char *hawser_route_user(const hawser_route *route)
{
    return route->user;
}

uint16_t hawser_route_port(const hawser_route *route)
{
    return route->port;
}

hawser_route *hawser_route_jump(const hawser_route *route)
{
    return route->jump;
}

const char *hawser_route_setting(const hawser_route *route, const char *keyword, size_t index)
{
    enum setting setting = keyword_find(keyword);
    if (setting >= SETTING_COUNT || !route->settings)
        return NULL;
    const struct strings *values = &route->settings->values[setting];
    if (index < values->count)
        return values->items[index];
    return index ? NULL : keywords[setting].fallback;
}
