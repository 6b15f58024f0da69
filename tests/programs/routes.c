/* usage: routes [-FLAG ARGUMENT]... DESTINATION...
 * Prints what each destination resolves to as a line of JSON, without connecting. */
#include "route/route.h"

#include <jansson.h>
#include <stdio.h>

static json_t *list_of(const struct strings *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_string(list->items[i]));
    return array;
}

static json_t *describe(const hawser_route *route)
{
    if (!route)
        return NULL;
    char fingerprint[2 * ROUTE_FINGERPRINT_BYTES + 1];
    for (size_t i = 0; i < ROUTE_FINGERPRINT_BYTES; i++)
        snprintf(fingerprint + 2 * i, 3, "%02x", route->fingerprint[i]);
    return json_pack("{ss ss si ss ss? ss? ss? so so so so so?}", "fingerprint", fingerprint,
                     "hostname", route->hostname, "port", route->port, "user", route->user, "proxy",
                     route->proxy_command, "agent", route->agent_socket, "forwarded",
                     route->forward_agent_socket, "keys", list_of(&route->identity_files),
                     "known_hosts", list_of(&route->user_known_hosts), "methods",
                     list_of(&route->auth_methods), "environment", list_of(&route->environment),
                     "jump", describe(route->jump));
}

static void print(const hawser_route *route, const hawser_error *error)
{
    json_t *object = route ? describe(route)
                           : json_pack("{ss ss}", "error", hawser_code_name(error->code), "message",
                                       error->message);
    json_dumpf(object, stdout, 0);
    putchar('\n');
    json_decref(object);
}

int main(int argc, char **argv)
{
    hawser_error error;
    hawser_config *config;
    hawser_code code = hawser_config_new(&config, &error);
    int next = 1;
    for (; !code && next + 1 < argc && *argv[next] == '-'; next += 2)
        code = hawser_config_flag(config, argv[next][1], argv[next + 1], &error);
    if (code)
        print(NULL, &error);
    for (; !code && next < argc; next++) {
        hawser_route *route = NULL;
        print(hawser_config_resolve(config, argv[next], &route, &error) ? NULL : route, &error);
        hawser_route_release(route);
    }
    hawser_config_free(config);
    return 0;
}
