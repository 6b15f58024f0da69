/* One line of ssh_config, checked and in one spelling. */
#ifndef ROUTE_DIRECTIVE_H
#define ROUTE_DIRECTIVE_H

#include "route/keyword.h"
#include "route/strings.h"

#include <hawser/error.h>

enum { DIRECTIVE_MAX_LINE_BYTES = 256 * 1024 };

struct directive {
    enum setting setting;
    unsigned line;
    const char *file;      /* NULL for an option */
    struct strings values; /* for SET_UNKNOWN, the keyword */
};

/* Fills in `setting` and `values`, and may change `text`. A line that sets nothing is SET_IGNORED.
 * After a failure there is nothing to free, and the error does not say where the line was. */
hawser_code directive_parse(char *text, struct directive *directive, hawser_error *error);

/* The same for one value that needs no unquoting, as a flag gives it. */
hawser_code directive_make(enum setting setting, const char *value, struct directive *directive,
                           hawser_error *error);

/* Puts the file and line in front of the error's message, and returns `code`. */
hawser_code directive_blame(const struct directive *directive, hawser_code code,
                            hawser_error *error);

#endif
