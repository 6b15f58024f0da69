/* Between blobs and libssh's keys. */
#ifndef CONNECTION_LOGIN_KEYS_H
#define CONNECTION_LOGIN_KEYS_H

#include "base/buffer.h"
#include "route/blob.h"
#include "route/digest.h"

#define LIBSSH_LEGACY_0_4 /* leaves out old names such as buffer_free, which are ours too */
#include <libssh/libssh.h>

/* Appends the key's blob. A failure shows in `blob`. */
void blob_from_key(ssh_key key, struct buffer *blob);
/* NULL if libssh cannot use it. Also takes a certificate. */
ssh_key blob_to_key(struct reader blob);

#endif
