#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

bool is_shortage(int number)
{
    return number == ENOMEM || number == EMFILE || number == ENFILE;
}

void close_once(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

int read_whole(int fd, size_t max_bytes, struct buffer *out)
{
    for (;;) {
        size_t before = out->size, room = MAX(4 * KIB - 1, before);
        char *added = buffer_extend(out, room);
        if (!added)
            return ENOMEM;
        ssize_t got = read(fd, added, room);
        int number = got < 0 ? errno : 0;
        buffer_truncate(out, before + (size_t)MAX(got, 0));
        if (out->size > max_bytes)
            return EFBIG;
        if (got <= 0 && number != EINTR)
            return number;
    }
}

int read_whole_file(const char *path, size_t max_bytes, struct buffer *out)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    int number = fd < 0 ? errno : read_whole(fd, max_bytes, out);
    close_once(&fd);
    return number;
}

/* Ours are copied first, since one of them may be among the three. */
static int place_fds(posix_spawn_file_actions_t *actions, const int fds[3])
{
    int number = 0;
    for (int fd = 0; !number && fd < 3; fd++) {
        if (fds[fd] >= 0)
            number = posix_spawn_file_actions_adddup2(actions, fds[fd], fd);
    }
    for (int fd = 0; !number && fd < 3; fd++) {
        if (fds[fd] == SPAWN_DEV_NULL)
            number = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    }
    return number ? number : posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
}

static int launch(const struct spawn *spawn, const posix_spawn_file_actions_t *actions, pid_t *pid)
{
    posix_spawnattr_t attributes;
    int number = posix_spawnattr_init(&attributes);
    if (number)
        return number;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(
        &attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | spawn->flags));
    number = (spawn->searched ? posix_spawnp : posix_spawn)(
        pid, spawn->arguments[0], actions, &attributes, (char *const *)spawn->arguments,
        spawn->environment ? spawn->environment : environ);
    posix_spawnattr_destroy(&attributes);
    return number;
}

int spawn_program(const struct spawn *spawn, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    int number = posix_spawn_file_actions_init(&actions);
    if (number)
        return number;
    number = place_fds(&actions, spawn->fds);
    if (!number)
        number = launch(spawn, &actions, pid);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

const char *user_shell(void)
{
    const char *shell = getenv("SHELL");
    return shell && *shell ? shell : "/bin/sh";
}
