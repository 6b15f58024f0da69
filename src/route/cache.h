/* What a config has already read, by name. A zeroed cache is empty. */
#ifndef ROUTE_CACHE_H
#define ROUTE_CACHE_H

#include "base/util.h"

#include <stdbool.h>

struct cache {
    void *tree;
    struct cache_entry *entries;
};

/* NULL if there is none. */
void *cache_find(const struct cache *cache, const char *name);
/* Takes `value` over, to be given to `release`: at once, if it is false for lack of memory. */
MUST_CHECK bool cache_add(struct cache *cache, const char *name, void *value,
                          void (*release)(void *value));
void cache_clear(struct cache *cache);

#endif
