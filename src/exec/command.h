/* From a command's options to what is sent. */
#ifndef EXEC_COMMAND_H
#define EXEC_COMMAND_H

#include "base/buffer.h"

#include <hawser/exec.h>

/* Zero it first. */
struct command_line {
    struct buffer text;
    /* For a server that passes on no signals: the same, but it reports its process group. Empty
     * if `text` has to be sent there too. */
    struct buffer text_if_signals_ignored;
    bool reports_group;     /* `text` does */
    struct buffer preamble; /* goes ahead of the input */
    bool awaits_report;     /* the preamble would be echoed if it were sent before the report */
};

/* Whatever it returns, command_line_free must follow. */
MUST_CHECK hawser_code command_line_build(struct command_line *line,
                                          const hawser_exec_options *options, hawser_error *error);
void command_line_free(struct command_line *line);

#endif
