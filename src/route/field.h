/* The members of a route as a table, so that freeing, sending and fingerprinting cannot disagree
 * about what a route holds. */
#ifndef ROUTE_FIELD_H
#define ROUTE_FIELD_H

#include "route/route.h"

enum field_group {
    FIELD_WAY = 1,    /* decides where we land, as whom, and what the connection is like */
    FIELD_TRUST = 2,  /* decides which host keys are accepted */
    FIELD_SECRET = 4, /* likewise as whom */
    FIELD_OTHER = 8,
};

/* Adds the members in those groups. Each of the others is added as if it were not set. */
void fields_encode(const hawser_route *route, unsigned groups, struct buffer *out);
void fields_decode(hawser_route *route, struct reader *reader);
void fields_free(hawser_route *route);

#endif
