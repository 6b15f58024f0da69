/* The values that have won so far for one destination. */
#ifndef ROUTE_SETTINGS_H
#define ROUTE_SETTINGS_H

#include "route/directive.h"

#include <stdint.h>

/* A zeroed one has nothing set. */
struct settings {
    struct strings values[SETTING_COUNT];
};

enum { SETTINGS_MAX_VALUES = 4096 }; /* for one keyword whose lines add up */

/* Takes what the directive adds to the values that came before it. */
hawser_code settings_apply(struct settings *settings, const struct directive *directive,
                           hawser_error *error);
/* Replaces all the values with one. False for lack of memory. */
MUST_CHECK bool settings_put(struct settings *settings, enum setting setting, const char *value);

/* The first value, or else the default, or else NULL. */
const char *settings_get(const struct settings *settings, enum setting setting);
/* The same, but NULL for "none". */
const char *settings_unless_none(const struct settings *settings, enum setting setting);
bool settings_is(const struct settings *settings, enum setting setting, const char *value);
bool settings_flag(const struct settings *settings, enum setting setting);
/* 0 if the value at `index` is no number. */
uint64_t settings_number(const struct settings *settings, enum setting setting, size_t index);
int settings_address_family(const struct settings *settings);

/* Frees the struct too. Accepts NULL. */
void settings_free(struct settings *settings);

#endif
