/* Paths as text. Nothing here asks a server or a disk. */
#ifndef SFTP_PATH_H
#define SFTP_PATH_H

#include <stdbool.h>

/* "folder/name" with one slash between, or `name` alone if `folder` is "". Free it. NULL for lack
 * of memory, here and below. */
char *path_join(const char *folder, const char *name);
/* The last component, without the slashes after it; "" for the root. Free it. */
char *path_name(const char *path);
/* What holds the last component: "." if the path has no other, and "/" for the root. Free it. */
char *path_folder(const char *path);
/* Whether it ends in a slash, "." or "..", as only a folder's can. */
bool path_must_be_folder(const char *path);
/* The way from `folder` to `path`, both of them absolute, as if none of their parts were a link. */
char *path_relative(const char *folder, const char *path);

#endif
