/* Turns a remote path as a user typed it into the paths that it means: ~, ~user, and the shell's
 * wildcards * ? [] {a,b}, with \ to quote. */
#ifndef SFTP_EXPAND_H
#define SFTP_EXPAND_H

#include "sftp/session.h"

enum { SFTP_MAX_MATCHES = 1000000, SFTP_MAX_ALTERNATIVES = 1024 };

/* What `path` means if the server need not be asked, or else NULL. It points into `path`, or is
 * ".": "~/a" gives "a", and "" and "~" give ".". Without `wildcards`, only ~ is special. */
const char *sftp_plain_path(const char *path, bool wildcards);

/* `paths` is sorted and, unless there is an `error`, never empty: a pattern that matches nothing
 * stands for itself. Only a wildcard that begins with a dot matches a name that does. A folder
 * that could not be searched is an `error`, which comes with the paths that were found elsewhere.
 * The callee owns `paths`, to free with sftp_paths_free. */
typedef void sftp_expanded(void *user, char **paths, size_t count, const hawser_error *error);

/* For a path of which sftp_plain_path says NULL. `done` is called once, inside sftp_session_run or
 * _free. False for lack of memory, and then it is not. */
MUST_CHECK bool sftp_expand(struct sftp_session *session, const char *path, bool wildcards,
                            sftp_expanded *done, void *user);
void sftp_paths_free(char **paths, size_t count);

#endif
