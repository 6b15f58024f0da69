#include "share/launch.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/system.h"
#include "base/wait.h"

#include <errno.h>
#include <fcntl.h>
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

/* The pool lets go of its standard error once it listens. False if that took too long. */
static bool read_report(int fd, char *report, size_t room)
{
    struct patience patience = {-1, now_ms() + LAUNCH_MS};
    for (size_t size = 0; size < room && wait_for(fd, POLLIN, patience) == HAWSER_OK;) {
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
    /* The program itself closes any other descriptor, before all else. */
    struct spawn spawn = {.arguments = (const char *[]){program, "pool", NULL},
                          .searched = true,
                          .environment = environment->items,
                          .fds = {SPAWN_DEV_NULL, SPAWN_DEV_NULL, ends[1]},
                          .flags = POSIX_SPAWN_SETSID};
    int number = spawn_program(&spawn, &pid);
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
