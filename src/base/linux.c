#include "base/linux.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t linux_read_now(int fd, const struct iovec *runs, int count)
{
    return preadv2(fd, runs, count, -1, RWF_NOWAIT);
}

ssize_t linux_write_now(int fd, const struct iovec *runs, int count)
{
    return pwritev2(fd, runs, count, -1, RWF_NOWAIT);
}

int linux_readiness_fd(int fd, bool writable)
{
    struct epoll_event event = {.events = writable ? EPOLLOUT : EPOLLIN};
    int readiness = epoll_create1(EPOLL_CLOEXEC);
    if (readiness >= 0 && epoll_ctl(readiness, EPOLL_CTL_ADD, fd, &event) != 0) {
        close(readiness);
        return -1;
    }
    return readiness;
}

int linux_bell_new(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void linux_bell_ring(int bell)
{
    eventfd_write(bell, 1);
}

void linux_bell_silence(int bell)
{
    eventfd_t rings;
    eventfd_read(bell, &rings);
}

int linux_shared_memory(size_t size)
{
    /* Past the limit on a file's size, ftruncate would raise SIGXFSZ; our threads block that. */
    int fd = memfd_create("hawser", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (ftruncate(fd, (off_t)size) != 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

void linux_widen_pipe(int fd, size_t bytes)
{
    int size = fcntl(fd, F_GETPIPE_SZ);
    if (size > 0 && (size_t)size < bytes)
        fcntl(fd, F_SETPIPE_SZ, (int)bytes);
}

void linux_limit_unsent(int fd, size_t bytes)
{
    int value = (int)bytes;
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &value, sizeof value);
}

void linux_acknowledge_now(int fd)
{
    int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

int linux_process_fd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

bool linux_has_fast_aes(void)
{
#if defined(__x86_64__) || defined(__i386__)
    return __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul");
#elif defined(__aarch64__)
    return (getauxval(AT_HWCAP) & HWCAP_AES) && (getauxval(AT_HWCAP) & HWCAP_PMULL);
#else
    return false;
#endif
}

bool linux_peer(int fd, uid_t *user, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *user = peer.uid;
    *pid = peer.pid;
    return true;
}

uint64_t linux_namespace(const char *kind)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/thread-self/ns/%s", kind);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

void linux_path_within(char *path, size_t size, int folder_fd, const char *name)
{
    snprintf(path, size, "/proc/self/fd/%d/%s", folder_fd, name);
}
