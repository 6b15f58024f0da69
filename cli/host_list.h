/* Lists of hosts as people type them: a,b,web[01-20],db[1,3,7-9].example. */
#ifndef CLI_HOST_LIST_H
#define CLI_HOST_LIST_H

#include <stdbool.h>
#include <stddef.h>

enum { MAX_HOST_BYTES = 1024, MAX_HOST_RANGES = 8, MAX_FOLDED_BYTES = MAX_HOST_BYTES + 32 };

/* Calls `add` for each name in turn, until that returns a fault. Returns NULL, or what is wrong.
 * Brackets around an IPv6 address stay as they are. */
const char *host_list_expand(const char *list, const char *(*add)(void *user, const char *name),
                             void *user);

/* Whether it is such a list, with commas or ranges, of more than one host. */
bool host_list_has_many(const char *list);

/* Writes the first of `names` to `out`, or a range if three or more begin by counting up. Returns
 * how many of them that stands for. */
size_t host_list_fold(const char *const *names, size_t count, char out[MAX_FOLDED_BYTES]);

#endif
