#include "channel/session.h"

#include <signal.h>

enum { EXIT_TIMED_OUT = 124, EXIT_SIGNAL_BASE = 128, EXIT_NO_STATUS = 255 };

const char *hawser_outcome_name(hawser_outcome outcome)
{
    static const char *const names[] = {
        [HAWSER_NOT_STARTED] = "not_started", [HAWSER_UNKNOWN] = "unknown",
        [HAWSER_EXITED] = "exited",           [HAWSER_SIGNALLED] = "signalled",
        [HAWSER_TIMED_OUT] = "timed_out",     [HAWSER_CANCELLED] = "cancelled",
    };
    return names[(size_t)outcome < COUNT_OF(names) ? outcome : HAWSER_UNKNOWN];
}

static int exit_code_of_signal(const char *name)
{
    /* RFC 4254 section 6.10, and the other fatal signals of POSIX. */
    static const struct {
        const char *name;
        int number;
    } signals[] = {
        {"ABRT", SIGABRT}, {"ALRM", SIGALRM}, {"FPE", SIGFPE},   {"HUP", SIGHUP},
        {"ILL", SIGILL},   {"INT", SIGINT},   {"KILL", SIGKILL}, {"PIPE", SIGPIPE},
        {"QUIT", SIGQUIT}, {"SEGV", SIGSEGV}, {"TERM", SIGTERM}, {"USR1", SIGUSR1},
        {"USR2", SIGUSR2}, {"BUS", SIGBUS},   {"SYS", SIGSYS},   {"TRAP", SIGTRAP},
        {"XCPU", SIGXCPU}, {"XFSZ", SIGXFSZ},
    };
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (strcmp(signals[i].name, name) == 0)
            return EXIT_SIGNAL_BASE + signals[i].number;
    }
    return EXIT_NO_STATUS;
}

int hawser_result_exit_code(const hawser_result *result)
{
    switch (result->outcome) {
    case HAWSER_EXITED:
        /* A Windows status such as 256 would otherwise be cut down to a success. */
        return MIN(result->exit_code, EXIT_NO_STATUS);
    case HAWSER_SIGNALLED:
        return exit_code_of_signal(result->signal);
    case HAWSER_TIMED_OUT:
        return EXIT_TIMED_OUT;
    case HAWSER_CANCELLED:
        if (result->reader_gone)
            return EXIT_SIGNAL_BASE + SIGPIPE;
        return result->error.code == HAWSER_E_CANCELLED ? EXIT_SIGNAL_BASE + SIGINT
                                                        : EXIT_NO_STATUS;
    default:
        return EXIT_NO_STATUS;
    }
}

void hawser_result_free(hawser_result *result)
{
    if (result)
        operation_release(&CONTAINER_OF(result, struct session, result)->operation);
}
