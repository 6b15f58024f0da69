/* Deadlines in order of time. A pairing heap, so that setting one needs no memory and cannot
 * fail. Both structs start zeroed. */
#ifndef BASE_DEADLINES_H
#define BASE_DEADLINES_H

#include <stdint.h>

struct deadline {
    uint64_t when; /* 0 while not set */
    struct deadline *child, *sibling;
    struct deadline **link; /* what points at this one */
};

struct deadlines {
    struct deadline *earliest;
};

/* Sets or moves a deadline; a `when` of 0 clears it. */
void deadlines_set(struct deadlines *deadlines, struct deadline *deadline, uint64_t when);

#endif
