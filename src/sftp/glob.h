/* The shell's patterns, as text. */
#ifndef SFTP_GLOB_H
#define SFTP_GLOB_H

#include "base/buffer.h"
#include "route/strings.h"

#include <hawser/error.h>

/* Adds each pattern that the braces of this one stand for. Fails with LIMIT past `most`. */
MUST_CHECK hawser_code glob_alternatives(const char *pattern, size_t most, struct strings *out);
/* Whether the first `size` bytes hold a * ? or [ that is not quoted. */
bool glob_has_wildcard(const char *pattern, size_t size);
void glob_add_unquoted(struct buffer *out, const char *pattern, size_t size);
/* One component against one name. Characters are UTF-8, whatever the process's locale. */
bool glob_matches(const char *pattern, const char *name);

#endif
