#include "prompt.h"

#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { MAX_ANSWER_BYTES = 4096 };

struct waiting {
    struct waiting *next;
    hawser_prompt *prompt;
};

static struct {
    pthread_mutex_t lock;
    struct waiting *first, **end;
    bool running; /* the thread has yet to find the queue empty */
    bool joinable;
    pthread_t thread;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .end = &queue.first};

/* Signal handlers read these. The modes are written only while `fd` is -1. */
static struct {
    atomic_int fd;
    struct termios before, asking;
} terminal = {.fd = -1};

static int open_terminal(void)
{
    return open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

static bool have_terminal(void)
{
    int fd = open_terminal();
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* The helper to use in place of the terminal, by the rules in ssh(1); or NULL. */
static const char *chosen_helper(void)
{
    const char *helper = variable("SSH_ASKPASS"), *require = variable("SSH_ASKPASS_REQUIRE");
    bool display = *variable("DISPLAY") || *variable("WAYLAND_DISPLAY");
    if (!*helper || strcasecmp(require, "never") == 0)
        return NULL;
    if (strcasecmp(require, "force") == 0)
        return helper;
    return display && (strcasecmp(require, "prefer") == 0 || !have_terminal()) ? helper : NULL;
}

bool prompts_possible(void)
{
    return chosen_helper() || have_terminal();
}

bool prompts_showing(void)
{
    return terminal.fd >= 0;
}

static void set_modes(const struct termios *modes)
{
    int fd = terminal.fd;
    if (fd >= 0)
        tcsetattr(fd, TCSANOW, modes);
}

static void restore_terminal(void)
{
    set_modes(&terminal.before);
}

/* Does what the signal would have done, with the terminal as it was. Only a stop returns. */
static void on_signal(int number)
{
    int kept_errno = errno;
    struct sigaction ours, usual = {.sa_handler = SIG_DFL};
    restore_terminal();
    sigaction(number, &usual, &ours);
    raise(number);
    sigaction(number, &ours, NULL);
    set_modes(&terminal.asking);
    errno = kept_errno;
}

/* A signal that the program catches ends in the prompt's withdrawal, or in exit. */
static void guard_terminal(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGALRM};
    struct sigaction now, ours = {.sa_handler = on_signal, .sa_flags = SA_NODEFER | SA_RESTART};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (sigaction(numbers[i], NULL, &now) == 0 && now.sa_handler == SIG_DFL)
            sigaction(numbers[i], &ours, NULL);
    }
    atexit(restore_terminal);
}

/* False once the prompt is withdrawn. */
static bool await(int fd, short events, const hawser_prompt *prompt)
{
    struct pollfd fds[] = {{fd, events, 0}, {hawser_prompt_fd(prompt), POLLIN, 0}};
    while (poll(fds, 2, -1) < 0 && errno == EINTR) {
    }
    return !fds[1].revents;
}

static bool show(int fd, const char *text, const hawser_prompt *prompt)
{
    for (size_t left = strlen(text); left;) {
        ssize_t size = write(fd, text, left);
        if (size < 0 && ((errno != EAGAIN && errno != EINTR) || !await(fd, POLLOUT, prompt)))
            return false;
        text += size > 0 ? size : 0;
        left -= size > 0 ? (size_t)size : 0;
    }
    return true;
}

/* Returns the first line's size, which ends at the end of the input too if `may_end`; or -1. */
static ssize_t read_answer(int fd, char *answer, bool may_end, const hawser_prompt *prompt)
{
    for (size_t size = 0; size < MAX_ANSWER_BYTES;) {
        if (!await(fd, POLLIN, prompt))
            return -1;
        ssize_t got = read(fd, answer + size, MAX_ANSWER_BYTES - size);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (got < 0 || (got == 0 && !may_end))
            return -1;
        size += (size_t)got;
        answer[size] = '\0';
        size_t line = strcspn(answer, "\r\n");
        if (line < size || got == 0) {
            answer[line] = '\0';
            return (ssize_t)line;
        }
    }
    return -1;
}

static bool ask_on_terminal(const hawser_prompt *prompt, char *answer)
{
    int fd = open_terminal();
    if (fd < 0 || tcgetattr(fd, &terminal.before) != 0) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    bool echo = hawser_prompt_echo(prompt);
    terminal.asking = terminal.before;
    terminal.asking.c_iflag |= ICRNL;
    terminal.asking.c_oflag |= OPOST;
    terminal.asking.c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
    terminal.asking.c_lflag |= ICANON | ISIG | (echo ? ECHO : 0);
    terminal.fd = fd;
    /* What was typed ahead was not meant for this question, or has been seen. */
    bool answered = tcsetattr(fd, TCSAFLUSH, &terminal.asking) == 0 && show(fd, "\r", prompt) &&
                    show(fd, hawser_prompt_text(prompt), prompt) &&
                    read_answer(fd, answer, false, prompt) >= 0;
    if (!answered || !echo)
        show(fd, "\n", prompt);
    /* Half a password must not be left for the shell. */
    if (!answered)
        tcflush(fd, TCIFLUSH);
    restore_terminal();
    terminal.fd = -1;
    close(fd);
    return answered;
}

static int start_helper(const char *helper, const char *text, int output_fd, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const char *words[] = {helper, text, NULL};
    int number = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    /* Our standard input belongs to the remote command. */
    if (!number)
        number = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!number)
        number = posix_spawnp(pid, helper, &actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return number;
}

static bool ask_helper(const char *helper, const hawser_prompt *prompt, char *answer)
{
    int output[2], status = -1;
    pid_t pid = 0;
    if (pipe2(output, O_CLOEXEC) != 0)
        return false;
    int number = start_helper(helper, hawser_prompt_text(prompt), output[1], &pid);
    close(output[1]);
    bool answered = !number && read_answer(output[0], answer, true, prompt) >= 0;
    if (number) {
        char shown[256];
        hawser_printable(shown, sizeof shown, helper, strlen(helper));
        dprintf(STDERR_FILENO, "cannot run SSH_ASKPASS %s: %s\n", shown, strerror(number));
    } else {
        char rest[256];
        while (answered && await(output[0], POLLIN, prompt) &&
               read(output[0], rest, sizeof rest) > 0) {
        }
        if (!answered || hawser_prompt_withdrawn(prompt))
            kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
    }
    close(output[0]);
    return answered && status == 0;
}

static void put_question(hawser_prompt *prompt)
{
    char answer[MAX_ANSWER_BYTES + 1];
    const char *helper = chosen_helper();
    bool answered = !hawser_prompt_withdrawn(prompt) &&
                    (helper ? ask_helper(helper, prompt, answer) : ask_on_terminal(prompt, answer));
    hawser_prompt_answer(prompt, answered ? answer : NULL);
    explicit_bzero(answer, sizeof answer);
}

static void *put_questions(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&queue.lock);
        struct waiting *next = queue.first;
        if (next && !(queue.first = next->next))
            queue.end = &queue.first;
        queue.running = next != NULL;
        pthread_mutex_unlock(&queue.lock);
        if (!next)
            return unused;
        put_question(next->prompt);
        free(next);
    }
}

/* Signals go to the main thread, but a background job must stop when it needs its terminal. */
static bool start_thread(void)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGTTIN);
    sigdelset(&blocked, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    queue.joinable = pthread_create(&queue.thread, NULL, put_questions, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return queue.joinable;
}

void prompts_ask(void *user, hawser_prompt *prompt)
{
    static pthread_once_t guarded = PTHREAD_ONCE_INIT;
    (void)user;
    pthread_once(&guarded, guard_terminal);
    struct waiting *waiting = must(malloc(sizeof *waiting));
    *waiting = (struct waiting){.prompt = prompt};
    pthread_mutex_lock(&queue.lock);
    *queue.end = waiting;
    queue.end = &waiting->next;
    bool idle = !queue.running;
    queue.running = true;
    pthread_mutex_unlock(&queue.lock);
    if (!idle)
        return;
    prompts_finish();
    if (!start_thread())
        put_questions(NULL);
}

void prompts_finish(void)
{
    if (queue.joinable)
        pthread_join(queue.thread, NULL);
    queue.joinable = false;
}
