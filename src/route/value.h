/* The values that each form of keyword takes. */
#ifndef ROUTE_VALUE_H
#define ROUTE_VALUE_H

#include "route/keyword.h"
#include "route/strings.h"

#include <hawser/error.h>

/* Checks a line's words and rewrites them in the one spelling that the rest of the code sees.
 * Leaves none if they mean "not set". */
hawser_code value_normalise(enum setting setting, struct strings *words, hawser_error *error);

/* "yes" or "no" for any spelling of those, else the word itself. */
const char *value_boolean(const char *word);

#endif
