#include "transfer/hash_set.h"

#include <stdlib.h>

/* The slot that holds `hash`, or the empty one where it belongs. */
static uint64_t *find(const struct hash_set *set, uint64_t hash)
{
    size_t at = (hash * 0x9e3779b97f4a7c15 >> 32) % set->capacity;
    while (set->slots[at] && set->slots[at] != hash)
        at = (at + 1) % set->capacity;
    return &set->slots[at];
}

static bool grow(struct hash_set *set)
{
    struct hash_set larger = {.count = set->count, .capacity = 2 * set->capacity + 31};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->slots[i])
            *find(&larger, set->slots[i]) = set->slots[i];
    free(set->slots);
    *set = larger;
    return true;
}

bool hash_set_add(struct hash_set *set, uint64_t hash)
{
    if (set->failed || (set->count >= set->capacity / 4 * 3 && !grow(set))) {
        set->failed = true;
        return true;
    }
    hash += !hash; /* 0 marks an empty slot */
    uint64_t *slot = find(set, hash);
    bool is_new = !*slot;
    *slot = hash;
    set->count += is_new;
    return is_new;
}

bool hash_set_has(const struct hash_set *set, uint64_t hash)
{
    return set->capacity && *find(set, hash + !hash);
}

void hash_set_clear(struct hash_set *set)
{
    free(set->slots);
    *set = (struct hash_set){0};
}
