/* Every call that only Linux has. */
#ifndef BASE_LINUX_H
#define BASE_LINUX_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

/* As readv and writev, but they fail with EAGAIN rather than block, whatever the descriptor's
 * flags, and with EOPNOTSUPP if its kind cannot promise that. */
ssize_t linux_read_now(int fd, const struct iovec *runs, int count);
ssize_t linux_write_now(int fd, const struct iovec *runs, int count);

/* A new descriptor that is readable while `fd` is readable, or writable; -1 on failure. */
int linux_readiness_fd(int fd, bool writable);

/* A new descriptor that is readable once the child has ended; -1 on failure. */
int linux_process_fd(pid_t pid);

/* These only tune, so they ignore a descriptor of the wrong kind. */
void linux_widen_pipe(int fd, size_t bytes);
void linux_limit_unsent(int fd, size_t bytes);
void linux_acknowledge_now(int fd);

/* Whether the processor has the instructions that make AES-GCM fast and constant in time. */
bool linux_has_fast_aes(void);

#endif
