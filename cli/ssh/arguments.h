/* ssh's command line. */
#ifndef CLI_SSH_ARGUMENTS_H
#define CLI_SSH_ARGUMENTS_H

#include "../options.h"

enum { EXIT_SSH_FAILURE = 255 };

struct arguments {
    const char *destination;
    char *command; /* its words joined by spaces; NULL if there is none */
    const char *control, *relay_address, *log_path; /* -O, -W and -E */
    bool dump, version;
    unsigned verbosity;
    char foreign_flag; /* one that only ssh can honour, or 0 */
    /* Private. */
    struct ssh_flags *flags;
    char *user;
};

/* Those that are settings go to `flags`. False after saying what is wrong. Free them whatever the
 * result. */
bool arguments_parse(struct arguments *arguments, struct ssh_flags *flags, int argc, char **argv);
void arguments_free(struct arguments *arguments);

#endif
