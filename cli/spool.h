/* Standard input for many readers, each at its own pace. A regular file is read where it is.
 * Anything else is kept until all have passed it: in memory at first, then in unnamed files. */
#ifndef CLI_SPOOL_H
#define CLI_SPOOL_H

#include <stdint.h>
#include <sys/types.h>

struct spool;

struct spool *spool_open(void);
/* Takes in more, once standard input is readable. */
void spool_fill(struct spool *spool);

enum { SPOOL_FAILED = -1, SPOOL_WAIT = -2 };

/* Points to bytes at `offset`, valid until the next call, and returns how many; 0 at the end.
 * SPOOL_WAIT asks for spool_fill. SPOOL_FAILED has been reported. */
ssize_t spool_read(struct spool *spool, uint64_t offset, const void **bytes);
/* Nothing before `offset` will be read again. */
void spool_forget(struct spool *spool, uint64_t offset);
/* Accepts NULL. */
void spool_close(struct spool *spool);

/* A new file without a name, under TMPDIR or else /var/tmp, since /tmp is often memory. Returns -1
 * with errno set if there is none to be had. */
int open_unnamed(void);

#endif
