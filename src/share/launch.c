#include "share/launch.h"

#include "base/buffer.h"
#include "base/error.h"
#include "channel/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LAUNCH_MS = 10000 };

/* What the program needs to run as it was built to. No secret is among them. */
static const char *const runtime_variables[] = {
    "PATH",         "LD_LIBRARY_PATH", "OPENSSL_CONF",  "ASAN_OPTIONS",
    "LSAN_OPTIONS", "TSAN_OPTIONS",    "UBSAN_OPTIONS", NULL};

static bool add_variable(struct strings *environment, const char *name, const char *value)
{
    if (!value)
        return true;
    struct buffer line = {0};
    buffer_printf(&line, "%s=%s", name, value);
    return strings_take(environment, buffer_take(&line));
}

bool launch_environment(const struct address *address, struct strings *environment)
{
    bool whole = add_variable(environment, ADDRESS_VARIABLE, address->folder);
    for (const char *const *name = runtime_variables; whole && *name; name++)
        whole = add_variable(environment, *name, getenv(*name));
    for (char **variable = environ; whole && variable && *variable; variable++)
        whole = !address_covers(*variable) || strings_add(environment, *variable);
    return whole;
}

/* Returns an errno. The program itself closes any other descriptor, before all else. */
static int spawn(const char *program, char **environment, int report_fd, pid_t *pid)
{
    char *arguments[] = {(char *)program, (char *)"pool", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    int number = posix_spawn_file_actions_adddup2(&actions, report_fd, STDERR_FILENO);
    for (int fd = STDIN_FILENO; !number && fd <= STDOUT_FILENO; fd++)
        number = posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    if (!number)
        number = posix_spawnp(pid, program, &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

/* The pool lets go of its standard error once it listens. False if that took too long. */
static bool read_report(int fd, char *report, size_t room)
{
    uint64_t until_ms = now_ms() + LAUNCH_MS;
    for (size_t size = 0, now; size < room && (now = now_ms()) < until_ms;) {
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(until_ms - now)) <= 0)
            continue;
        ssize_t more = read(fd, report + size, room - size);
        if (more <= 0)
            return true;
        size += (size_t)more;
    }
    return false;
}

hawser_code launch_pool(const char *program, const struct strings *environment, hawser_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(error, errno, "cannot start %s", program);
    pid_t pid = 0;
    int number = spawn(program, environment->items, ends[1], &pid);
    close(ends[1]);
    char report[sizeof error->message] = "";
    bool ended = number || read_report(ends[0], report, sizeof report - 1);
    close(ends[0]);
    if (number)
        return error_system(error, number, "cannot start %s", program);
    /* The application may reap every child, so the id is ours only while waitpid knows it. */
    if (!ended && waitpid(pid, NULL, WNOHANG) == 0)
        kill(pid, SIGKILL);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR) {
    }
    report[strcspn(report, "\n")] = '\0';
    if (*report || !ended)
        return error_set(error, HAWSER_E_SYSTEM, "%s", *report ? report : "the pool did not start");
    return HAWSER_OK;
}
