#include "route/shell.h"

#include "base/error.h"
#include "base/linux.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn(char *const *arguments, posix_spawn_file_actions_t *actions, pid_t *pid)
{
    posix_spawnattr_t attributes;
    int number = posix_spawnattr_init(&attributes);
    if (number)
        return number;
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    number = posix_spawn(pid, arguments[0], actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return number;
}

static hawser_code start(const char *command, pid_t *pid, hawser_error *error)
{
    const char *shell = getenv("SHELL");
    if (!shell || !*shell)
        shell = "/bin/sh";
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return error_no_memory(error);
    int number = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDWR, 0);
    if (!number)
        number = posix_spawn_file_actions_adddup2(&actions, 0, 1);
    if (!number)
        number = spawn((char *const[]){(char *)shell, (char *)"-c", (char *)command, NULL},
                       &actions, pid);
    posix_spawn_file_actions_destroy(&actions);
    return number ? error_system(error, number, "cannot start the shell %s", shell) : HAWSER_OK;
}

static bool outlasts(pid_t pid, int timeout_ms)
{
    struct pollfd process = {.fd = linux_process_fd(pid), .events = POLLIN};
    if (process.fd < 0)
        return false;
    int ready;
    while ((ready = poll(&process, 1, timeout_ms)) < 0 && errno == EINTR)
        continue;
    close(process.fd);
    return ready == 0;
}

hawser_code shell_test(const char *command, int timeout_ms, bool *passed, hawser_error *error)
{
    pid_t pid = 0;
    hawser_code code = start(command, &pid, error);
    if (code)
        return code;
    bool late = outlasts(pid, timeout_ms);
    if (late)
        kill(pid, SIGKILL);
    int status;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return error_system(error, errno, "cannot learn how \"%s\" ended", command);
    if (late)
        return error_set(error, HAWSER_E_TIMEOUT, "\"%s\" did not end within %d s", command,
                         timeout_ms / 1000);
    if (!WIFEXITED(status))
        return error_set(error, HAWSER_E_CONFIG, "\"%s\" was ended by signal %d", command,
                         WTERMSIG(status));
    *passed = WEXITSTATUS(status) == 0;
    return HAWSER_OK;
}
