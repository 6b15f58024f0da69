/* The patterns of ssh_config(5): `*` and `?`, and lists of them with `!`. */
#ifndef ROUTE_PATTERN_H
#define ROUTE_PATTERN_H

#include <stdbool.h>

bool pattern_matches(const char *pattern, const char *text);

/* Whether a member of the comma-separated list matches, and no negated one does. */
bool pattern_list_matches(const char *list, const char *text, bool ignore_case);

/* ASCII only, whatever the locale. */
void lower_case(char *text);

#endif
