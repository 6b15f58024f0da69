/* Making text reach a remote program unchanged. */
#ifndef EXEC_QUOTE_H
#define EXEC_QUOTE_H

#include "base/buffer.h"

/* One word, for a shell of the Bourne, C or fish families. It needs no more than sh's rules, so a
 * newline is safe only there; see quote_script. */
void quote_word(struct buffer *out, const char *word, size_t size);

/* A line with which a shell of any of those families replaces itself by /bin/sh, running
 * `script`. */
void quote_script(struct buffer *out, const char *script, bool login);

#endif
