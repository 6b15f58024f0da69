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
int exec_batch(const struct exec_plan *plan, const char *path, const char *destination);
int exec_hosts(const struct exec_plan *plan, struct hosts *hosts);

#endif
