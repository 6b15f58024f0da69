#include "background.h"

#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static int ready_fd = -1;
static pid_t child;

static void pass_on(int number)
{
    kill(child, number);
}

static int wait_for_child(int fd)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESTART},
                  NULL);
    char byte;
    int status;
    if (read(fd, &byte, 1) == 1)
        return 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 255;
}

bool background_begin(void)
{
    int ends[2];
    output_flush();
    if (pipe2(ends, O_CLOEXEC) != 0 || (child = fork()) < 0)
        return false;
    close(ends[child ? 1 : 0]);
    if (child)
        _exit(wait_for_child(ends[0]));
    ready_fd = ends[1];
    return true;
}

void background_detach(void)
{
    if (ready_fd < 0)
        return;
    output_flush();
    setsid();
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0) {
        dup2(nothing, STDIN_FILENO);
        close(nothing);
    }
    ssize_t ignored = write(ready_fd, "", 1);
    (void)ignored;
    close(ready_fd);
    ready_fd = -1;
}
