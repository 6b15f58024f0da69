/* Every call that only Linux has. */
#ifndef BASE_LINUX_H
#define BASE_LINUX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

/* As readv and writev, but they fail with EAGAIN rather than block, whatever the descriptor's
 * flags, and with EOPNOTSUPP if its kind cannot promise that. */
ssize_t linux_read_now(int fd, const struct iovec *runs, int count);
ssize_t linux_write_now(int fd, const struct iovec *runs, int count);

/* A new descriptor that is readable while `fd` is readable, or writable; -1 on failure. */
int linux_readiness_fd(int fd, bool writable);

/* A new descriptor that is readable once the child has ended; -1 on failure. */
int linux_process_fd(pid_t pid);

/* Who is at the other end of a local socket. `pid` is 0 if it has no id in our namespace. */
bool linux_peer(int fd, uid_t *user, pid_t *pid);
/* What tells this thread's namespace of that kind, such as "net", from others; 0 if unknown. */
uint64_t linux_namespace(const char *kind);
/* A short path to `name` in an open folder, for a socket's address. */
void linux_path_within(char *path, size_t size, int folder_fd, const char *name);

/* A descriptor that is readable from a ring until it is silenced; -1 on failure. */
int linux_bell_new(void);
void linux_bell_ring(int bell);
void linux_bell_silence(int bell);

/* A descriptor of zeroed memory, whose size can never change; -1 on failure. */
int linux_shared_memory(size_t size);

/* These only tune, so they ignore a descriptor of the wrong kind. */
void linux_widen_pipe(int fd, size_t bytes);
void linux_limit_unsent(int fd, size_t bytes);
void linux_acknowledge_now(int fd);

/* Whether the processor has the instructions that make AES-GCM fast and constant in time. */
bool linux_has_fast_aes(void);

#endif
