/* The TOKENS and ENVIRONMENT VARIABLES of ssh_config(5). */
#ifndef ROUTE_EXPAND_H
#define ROUTE_EXPAND_H

#include "route/config.h"

enum {
    EXPAND_TOKENS = 1,
    EXPAND_VARIABLES = 2,
    EXPAND_TILDE = 4,
    EXPAND_ABSOLUTE = 8, /* put the working directory before a relative path */
    EXPAND_SHELL = 16,   /* a shell will run it, so refuse a name that would not stay a word */
    EXPAND_PATH = EXPAND_TOKENS | EXPAND_VARIABLES | EXPAND_TILDE,
};

/* `*out` is for the caller to free, and is set only on success. */
hawser_code expand(const struct lookup *lookup, const char *text, unsigned how, char **out);

/* Expands each of the keyword's values in place. */
hawser_code expand_setting(const struct lookup *lookup, enum setting setting, unsigned how);

/* The host as far as it is known yet, which is what %h stands for. */
void expand_host(const struct lookup *lookup, struct buffer *out);
/* Likewise %r; NULL if no user is known. */
const char *expand_user(const struct lookup *lookup);

#endif
