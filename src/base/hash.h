/* FNV-1a, for names and tables. It is not cryptographic. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* Begins from the offset basis XOR `seed`, which may be an earlier hash. */
static inline uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

static inline uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text));
}

#endif
