/* The arguments of -L, -R, -D and -W, taken apart. */
#ifndef TUNNEL_SPEC_H
#define TUNNEL_SPEC_H

#include "base/util.h"

#include <hawser/tunnel.h>

enum { ENDPOINT_NAME_BYTES = 256, SPEC_MAX_BYTES = 1024 };

enum endpoint_kind {
    ENDPOINT_NONE, /* a target that each flow names by SOCKS */
    ENDPOINT_PORT, /* a listener that was given no address */
    ENDPOINT_HOST,
    ENDPOINT_PATH,
};

struct endpoint {
    enum endpoint_kind kind;
    uint16_t port;
    char name[ENDPOINT_NAME_BYTES]; /* a listener's is "*" for every address */
};

struct spec {
    struct endpoint listen, target;
};

MUST_CHECK hawser_code spec_parse(hawser_rule rule, struct spec *spec, hawser_error *error);
/* "HOST:PORT" or a path. With `wild`, the port may be "*", which gives 0. */
MUST_CHECK hawser_code endpoint_parse(const char *text, bool wild, struct endpoint *endpoint,
                                      hawser_error *error);
bool endpoint_equals(const struct endpoint *a, const struct endpoint *b);

/* Returned by value, so that `endpoint_text(e).text` can be an argument. */
struct endpoint_text {
    char text[ENDPOINT_NAME_BYTES + sizeof "[]:65535"];
};

struct endpoint_text endpoint_text(const struct endpoint *endpoint);

#endif
