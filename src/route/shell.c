#include "route/shell.h"

#include "base/error.h"
#include "base/linux.h"
#include "base/system.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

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
    const char *arguments[] = {user_shell(), "-c", command, NULL};
    struct spawn spawn = {arguments, .fds = {SPAWN_DEV_NULL, SPAWN_DEV_NULL, SPAWN_INHERIT}};
    int number = spawn_program(&spawn, &pid);
    if (number)
        return error_system(error, number, "cannot start the shell %s", arguments[0]);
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
