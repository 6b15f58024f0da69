/* What a unit test needs: cmocka, and seeded random numbers for property tests. */
#ifndef SUPPORT_UNIT_H
#define SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* From 0 to `bound` - 1. */
static inline size_t draw(unsigned *seed, size_t bound)
{
    return (size_t)rand_r(seed) % bound;
}

#endif
