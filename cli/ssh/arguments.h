/* ssh's command line. */
#ifndef CLI_SSH_ARGUMENTS_H
#define CLI_SSH_ARGUMENTS_H

#include <hawser/hawser.h>

enum { EXIT_SSH_FAILURE = 255 };

struct arguments {
    const char *destination;
    char *command; /* its words joined by spaces; NULL if there is none */
    const char *control, *relay_address, *log_path; /* -O, -W and -E */
    bool dump, version;
    unsigned verbosity;
    char foreign_flag; /* one that only ssh can honour, or 0 */
    /* Private: the flags that are settings, in order. */
    struct setting_flag *flags;
    size_t flag_count;
    char *user;
};

/* False after saying what is wrong. Free them whatever the result. */
bool arguments_parse(struct arguments *arguments, int argc, char **argv);
HAWSER_CHECK hawser_code arguments_configure(const struct arguments *arguments,
                                             hawser_config *config, hawser_error *error);
void arguments_free(struct arguments *arguments);

#endif
