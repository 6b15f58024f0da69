/* Lists of hosts as people type them: a,b,web[01-20],db[1,3,7-9].example. */
#ifndef CLI_HOST_LIST_H
#define CLI_HOST_LIST_H

enum { MAX_HOST_BYTES = 1024, MAX_HOST_RANGES = 8 };

/* Calls `add` for each name in turn, until that returns a fault. Returns NULL, or what is wrong.
 * Brackets around an IPv6 address stay as they are. */
const char *host_list_expand(const char *list, const char *(*add)(void *user, const char *name),
                             void *user);

#endif
