/* How `hawser ls` shows one file. */
#ifndef CLI_LS_LINE_H
#define CLI_LS_LINE_H

#include "remote.h"

struct ls_line {
    const char *shown; /* its name, or its path where the name would not tell */
    const char *path;
    const hawser_entry *entry;
    const char *link_target; /* or NULL */
};

struct ls_style {
    bool details, short_sizes;
    bool raw; /* names are exact bytes, and a NUL ends the line */
};

void ls_print_json(const struct remote *remote, const struct ls_line *line);
void ls_print_text(const struct remote *remote, const struct ls_line *line, struct ls_style style);

#endif
