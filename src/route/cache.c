#include "route/cache.h"

#include <search.h>
#include <stdlib.h>

struct cache_entry {
    const char *name;
    void *value;
    void (*release)(void *value);
    struct cache_entry *next;
};

static int compare(const void *left, const void *right)
{
    return strcmp(((const struct cache_entry *)left)->name,
                  ((const struct cache_entry *)right)->name);
}

void *cache_find(const struct cache *cache, const char *name)
{
    struct cache_entry **found = tfind(&(struct cache_entry){.name = name}, &cache->tree, compare);
    return found ? (*found)->value : NULL;
}

bool cache_add(struct cache *cache, const char *name, void *value, void (*release)(void *value))
{
    size_t size = strlen(name) + 1;
    struct cache_entry *entry = malloc(sizeof *entry + size);
    if (entry)
        *entry =
            (struct cache_entry){memcpy(entry + 1, name, size), value, release, cache->entries};
    if (!entry || !tsearch(entry, &cache->tree, compare)) {
        free(entry);
        release(value);
        return false;
    }
    cache->entries = entry;
    return true;
}

void cache_clear(struct cache *cache)
{
    while (cache->entries) {
        struct cache_entry *entry = cache->entries;
        cache->entries = entry->next;
        tdelete(entry, &cache->tree, compare);
        entry->release(entry->value);
        free(entry);
    }
}
