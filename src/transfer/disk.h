/* The system calls behind the local file system. They block, so no worker makes them. */
#ifndef TRANSFER_DISK_H
#define TRANSFER_DISK_H

#include "base/buffer.h"
#include "transfer/fs.h"

#include <dirent.h>

/* Carries out the call, and returns an errno. */
int disk_execute(struct fs_call *call);

/* Adds the next few entries, each a struct attrs and then a name with its NUL, and returns an
 * errno. `*folder` starts NULL, and is closed and NULL again after the last entry or a failure. */
int disk_list(const char *path, DIR **folder, struct buffer *entries);

#endif
