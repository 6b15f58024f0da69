#include "local_terminal.h"

#include "output.h"

#include <hawser/terminal.h>

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ttydefaults.h>
#include <unistd.h>

static struct termios original, raw;
static volatile sig_atomic_t is_raw;

const struct termios *local_terminal_modes(void)
{
    return is_raw || tcgetattr(STDIN_FILENO, &original) == 0 ? &original : NULL;
}

void local_terminal_size(uint32_t *columns, uint32_t *rows)
{
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row) {
        *columns = size.ws_col;
        *rows = size.ws_row;
    }
}

static void put_back(void)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
}

/* Lets the signal do what it would have done, with the terminal as the user had it. */
static void on_signal(int number)
{
    int saved = errno;
    struct sigaction ours;
    put_back();
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    (void)raise(number);
    sigaction(number, &ours, NULL);
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    errno = saved;
}

/* A shell resets the terminal when its job stops, and the window may have changed since. */
static void on_continue(int number)
{
    (void)number;
    int saved = errno;
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    (void)raise(SIGWINCH);
    errno = saved;
}

static void catch_if_default(int number, void (*handler)(int number))
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(number,
                  &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER | SA_RESTART},
                  NULL);
}

static void guard_every_way_out(void)
{
    static const int numbers[] = {SIGABRT, SIGALRM, SIGBUS,  SIGFPE,  SIGILL,  SIGQUIT, SIGSEGV,
                                  SIGSYS,  SIGTRAP, SIGTSTP, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        catch_if_default(numbers[i], on_signal);
    catch_if_default(SIGCONT, on_continue);
    (void)atexit(put_back);
}

/* A server's pty starts with the usual keys. If ours differ and cannot be sent, say how to mend
 * that. Typing `stty` for the user would be wrong for a router or a forced command. */
static void mention_unsent_keys(void)
{
    static const struct {
        const char *name;
        int index;
        cc_t usual;
    } keys[] = {{"erase", VERASE, CERASE}, {"intr", VINTR, CINTR}, {"kill", VKILL, CKILL},
                {"eof", VEOF, CEOF},       {"quit", VQUIT, CQUIT}, {"susp", VSUSP, CSUSP}};
    char arguments[128] = "";
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        cc_t key = original.c_cc[keys[i].index];
        size_t used = strlen(arguments);
        if (key != keys[i].usual && key != _POSIX_VDISABLE)
            (void)snprintf(arguments + used, sizeof arguments - used, " %s 0x%02x", keys[i].name,
                           key);
    }
    if (*arguments)
        say("this libssh cannot send terminal modes; to get your keys there, run: stty%s",
            arguments);
}

void local_terminal_make_raw(void)
{
    if (is_raw || !local_terminal_modes())
        return;
    if (!hawser_terminal_sends_modes())
        mention_unsent_keys();
    raw = original;
    cfmakeraw(&raw);
    raw.c_cflag = original.c_cflag; /* a serial line keeps its framing */
    raw.c_iflag &= ~(tcflag_t)(IXANY | IXOFF);
    guard_every_way_out();
    is_raw = true;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    output_set_raw(true);
}

/* xterm's control sequences, which other terminals follow or ignore. */
static void reset_screen(void)
{
    static const char sequences[] = "\030" /* abandon a sequence that was cut short */
                                    /* The normal screen, with the cursor where it was left. To
                                       enter the other first saves the cursor if nothing had. */
                                    "\033[?1049h\033[?1049l"
                                    "\0337\033[r\0338" /* scroll all of it */
                                    "\033[m\033[?25h"  /* plain text and a cursor */
                                    "\033[?1l\033>"    /* ordinary arrows and keypad */
                                    "\033[?1000l\033[?1002l\033[?1003l\033[?1006l" /* no mouse */
                                    "\033[?1004l\033[?2004l" /* no focus or paste marks */
                                    "\r\n";
    const char *type = getenv("TERM");
    struct pollfd screen = {STDOUT_FILENO, POLLOUT, 0};
    /* A terminal that has been flooded needs a moment to take more. */
    if (type && strcmp(type, "dumb") != 0 && isatty(screen.fd) && poll(&screen, 1, 500) == 1 &&
        screen.revents == POLLOUT) {
        ssize_t ignored = write(screen.fd, sequences, sizeof sequences - 1);
        (void)ignored;
    }
}

void local_terminal_restore(bool cut_off)
{
    if (!is_raw)
        return;
    if (cut_off)
        reset_screen();
    is_raw = false;
    tcsetattr(STDIN_FILENO, TCSANOW, &original);
    output_set_raw(false);
}
