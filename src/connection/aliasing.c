/* libssh copies each packet's data to a new string, and from there to the channel's buffer. malloc
 * tends to put that buffer just behind the string, and to give the same place to every later one.
 * The copy then goes a few bytes ahead within the page, where glibc 2.36's `rep movsb` takes 17
 * times as long on an AMD EPYC: a fifth of the worker's time. So we occupy such a place. */
#include "connection/wire.h"

#include <stdlib.h>

enum { LENGTH_BYTES = 4, PAGE_BYTES = 4096, SLOW_LEAD_BYTES = 32, LARGE_BYTES = 16 * KIB };

void aliasing_avoid(struct strand *strand, const void *buffer, size_t size)
{
    void *string = size >= LARGE_BYTES ? malloc(LENGTH_BYTES + size) : NULL;
    uintptr_t lead = ((uintptr_t)buffer - (uintptr_t)string - LENGTH_BYTES) % PAGE_BYTES;
    if (string && lead < SLOW_LEAD_BYTES) {
        free(strand->occupied);
        strand->occupied = string;
    } else {
        free(string);
    }
}
