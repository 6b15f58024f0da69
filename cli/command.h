/* A command of `hawser`. Each is defined in a file of its own and listed in main.c. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "options.h"
#include "session.h"

/* Which of the options in `struct settings` a command takes. */
enum common_options {
    COMMON_SSH,   /* all, with -p for the port */
    COMMON_FILES, /* all, with -P for the port */
    COMMON_LOCAL, /* it logs in nowhere: only --json, --wait, -v and -q */
};

struct command {
    const char *name;
    const char *summary;  /* a short phrase; NULL keeps the command out of the help */
    const char *usage;    /* a line for each form, without "hawser NAME " */
    const char *examples; /* whole command lines */
    enum common_options common;
    const struct option_spec *options; /* may be NULL */
    /* `argv` holds the words after the options. The session has its settings but has not been
     * started, and is finished for it. Returns the exit status. */
    int (*run)(struct session *session, int argc, char **argv);
};

#endif
