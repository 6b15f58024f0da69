/* What the three forms of `hawser exec` share. */
#ifndef CLI_EXEC_H
#define CLI_EXEC_H

#include "hosts.h"
#include "session.h"

struct exec_plan {
    struct session *session;
    hawser_exec_options options; /* all but `io` and the callbacks */
    const char *shown;           /* the command, as results give it */
    bool no_input, group;
};

/* Each returns the exit status. */
int exec_one(const struct exec_plan *plan, const char *destination);
int exec_batch(const struct exec_plan *plan, const char *path, const char *destination);
int exec_hosts(const struct exec_plan *plan, struct hosts *hosts);

/* Whether a call was refused for what was typed. */
static inline bool is_usage_fault(const hawser_error *error)
{
    return error->code == HAWSER_E_INVALID || error->code == HAWSER_E_LIMIT;
}

#endif
