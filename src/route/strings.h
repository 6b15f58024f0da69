/* A list of strings that it owns. A zeroed list is empty. */
#ifndef ROUTE_STRINGS_H
#define ROUTE_STRINGS_H

#include "base/util.h"

#include <stdbool.h>

/* `items` ends with NULL, and is itself NULL only if `count` is 0. */
struct strings {
    char **items;
    size_t count;
};

/* Each is false for lack of memory. */

/* Takes `text` over, whatever the result. NULL counts as a failed allocation. */
MUST_CHECK bool strings_take(struct strings *list, char *text);
MUST_CHECK bool strings_add(struct strings *list, const char *text);
MUST_CHECK bool strings_add_all(struct strings *list, const struct strings *from);
/* Adds each non-empty run of `text` between any of `separators`. */
MUST_CHECK bool strings_split(struct strings *list, const char *text, const char *separators);

bool strings_contain(const struct strings *list, const char *text);
/* Where the NAME=VALUE with the same name as `variable` is; `count` if there is none. */
size_t strings_find_variable(const struct strings *list, const char *variable);
void strings_remove(struct strings *list, size_t index);
void strings_free(struct strings *list);
/* Wipes each item first. */
void strings_free_secret(struct strings *list);

/* Wipes and frees one string. Accepts NULL. */
void secret_free(char *text);

#endif
