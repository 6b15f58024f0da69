/* Runs a ProxyCommand. The library may not handle SIGCHLD, so a thread reaps each one. */
#include "connection/login/local.h"

#include "base/error.h"
#include "channel/offload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct child {
    struct node node;
    pid_t pid;
    bool leads_group;
};

/* A child is listed only until it is reaped, so a signal cannot reach a reused id. */
static struct list children;
static pthread_mutex_t children_lock = PTHREAD_MUTEX_INITIALIZER;

static void signal_child(const struct child *child, int number)
{
    kill(child->leads_group ? -child->pid : child->pid, number);
}

void spawned_end(pid_t pid)
{
    pthread_mutex_lock(&children_lock);
    LIST_EACH (node, &children) {
        struct child *child = CONTAINER_OF(node, struct child, node);
        if (child->pid == pid)
            signal_child(child, SIGTERM);
    }
    pthread_mutex_unlock(&children_lock);
}

static void *reap(void *argument)
{
    struct child *child = argument;
    siginfo_t info;
    while (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
    pthread_mutex_lock(&children_lock);
    list_remove(&child->node);
    waitpid(child->pid, NULL, WNOHANG);
    free(child);
    pthread_mutex_unlock(&children_lock);
    return NULL;
}

static bool has_terminal(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Ctrl-C must not cut the connection that is needed to stop the remote work. Yet the command may
 * want to ask something on the terminal, so there it stays in our group and ignores those keys. */
static int spawn(struct child *child, const char *line, int socket_fd, int errors_fd)
{
    static const char script[] = "trap '' INT QUIT TSTP; exec \"$0\" -c \"exec $1\"";
    child->leads_group = !has_terminal();
    struct spawn shell = {
        .arguments = (const char *[]){"/bin/sh", "-c", script, user_shell(), line, NULL},
        .fds = {socket_fd, socket_fd, errors_fd},
        .flags = child->leads_group ? POSIX_SPAWN_SETPGROUP : 0,
    };
    return spawn_program(&shell, &child->pid);
}

static int start_child(const char *line, int socket_fd, int errors_fd, pid_t *pid)
{
    struct child *child = calloc(1, sizeof *child);
    int number = child ? spawn(child, line, socket_fd, errors_fd) : ENOMEM;
    if (number) {
        free(child);
        return number;
    }
    *pid = child->pid;
    pthread_mutex_lock(&children_lock);
    list_append(&children, &child->node);
    pthread_mutex_unlock(&children_lock);
    if ((number = thread_start_detached(reap, child))) {
        signal_child(child, SIGKILL);
        reap(child);
    }
    return number;
}

hawser_code answer_start_proxy(struct local *local, struct call *call)
{
    int sockets[2] = {-1, -1}, errors[2] = {-1, -1}, number;
    pid_t pid = 0;
    if (!call->route->proxy_command)
        return local_malformed(call);
    local_log(local, call->route, HAWSER_LOG_INFO, "running ProxyCommand %s",
              call->route->proxy_command);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        pipe2(errors, O_CLOEXEC) != 0 || fcntl(errors[0], F_SETFL, O_NONBLOCK) != 0)
        number = errno;
    else
        number = start_child(call->route->proxy_command, sockets[1], errors[1], &pid);
    close_once(&sockets[1]);
    close_once(&errors[1]);
    buffer_add_u32(&call->reply, (uint32_t)pid);
    if (number || call->reply.failed) {
        spawned_end(pid);
        close_once(&sockets[0]);
        close_once(&errors[0]);
        return error_system(&call->error, number ? number : ENOMEM, "cannot run ProxyCommand");
    }
    call->fds[call->fd_count++] = sockets[0];
    call->fds[call->fd_count++] = errors[0];
    return HAWSER_OK;
}

hawser_code answer_end_proxy(struct local *local, struct call *call)
{
    (void)local;
    spawned_end((pid_t)reader_u32(&call->request));
    return HAWSER_OK;
}
