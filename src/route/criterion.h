/* The syntax of a Match line. */
#ifndef ROUTE_CRITERION_H
#define ROUTE_CRITERION_H

#include "route/strings.h"

#include <hawser/error.h>

enum criterion_kind {
    MATCH_ALL,
    MATCH_CANONICAL,
    MATCH_FINAL,
    /* The rest take an argument. */
    MATCH_COMMAND,
    MATCH_TAGGED,
    /* For the rest it may not be empty. */
    MATCH_EXEC,
    MATCH_HOST,
    MATCH_LOCAL_NETWORK,
    MATCH_LOCAL_USER,
    MATCH_ORIGINAL_HOST,
    MATCH_SESSION_TYPE,
    MATCH_USER,
    MATCH_VERSION,
    MATCH_UNKNOWN,
};

struct criterion {
    enum criterion_kind kind;
    bool negated;
    const char *argument; /* NULL if there is none */
};

/* Reads the criterion at `*index`, and steps past it. */
struct criterion criterion_next(const struct strings *words, size_t *index);

hawser_code criteria_check(const struct strings *words, hawser_error *error);

#endif
