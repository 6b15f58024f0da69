/* What the words of `hawser cp` ask for. */
#ifndef CLI_CP_PLAN_H
#define CLI_CP_PLAN_H

#include "place.h"

#include <hawser/transfer.h>

/* The sources that share an origin, and so one transfer. */
struct cp_group {
    const struct place *first;
    const char **paths; /* ended by NULL */
};

struct cp_plan {
    struct place *places;
    size_t source_count;
    const struct place *target;
    struct cp_group *groups; /* copied one after another */
    size_t group_count;
    bool from_stdin, to_stdout;
    bool folder_per_host; /* many hosts send to one place */
    bool may_collide;     /* patterns on several hosts could match one name */
    hawser_placement placement;
};

struct cp_wishes {
    bool many_hosts, exact_target, json, stdin_taken;
};

/* Returns 0, or EXIT_USAGE once reported. Free it either way. */
int cp_plan_make(struct cp_plan *plan, int argc, char **argv, struct cp_wishes wishes);
void cp_plan_free(struct cp_plan *plan);

/* The target for one of many hosts, to free. */
char *cp_plan_target(const struct cp_plan *plan, const char *host);

/* Notes that a group has written `target`, in a tree that begins as NULL. True if another group
 * had. */
bool cp_plan_collides(void **written, size_t group, const char *target);
void cp_plan_forget(void *written);

#endif
