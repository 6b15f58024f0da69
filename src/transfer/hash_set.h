/* A set of 64-bit hashes, to tell which names have been met without keeping them. A zeroed one is
 * empty. A failed allocation sets `failed`. */
#ifndef TRANSFER_HASH_SET_H
#define TRANSFER_HASH_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_set {
    uint64_t *slots;
    size_t count, capacity;
    bool failed;
};

/* Returns whether it is new. */
bool hash_set_add(struct hash_set *set, uint64_t hash);
bool hash_set_has(const struct hash_set *set, uint64_t hash);
void hash_set_clear(struct hash_set *set);

#endif
