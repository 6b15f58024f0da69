/* --group: hosts whose output and status are the same, printed once. */
#ifndef CLI_EXEC_GROUP_H
#define CLI_EXEC_GROUP_H

#include <hawser/exec.h>

/* Zero it first. */
struct groups {
    void *tree;
    struct group **items;
    size_t count;
};

/* Takes over `exec`, which keeps `result` alive. `index` is the host's. */
void groups_add(struct groups *groups, size_t index, hawser_exec *exec,
                const hawser_result *result);
/* Prints them in the order of their first hosts, and frees them. */
void groups_finish(struct groups *groups, char *const *hosts, bool json);

#endif
