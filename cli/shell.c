/* `hawser shell`: a remote terminal in place of the local one. */
#include "command.h"
#include "exec_report.h"
#include "output.h"
#include "single.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned terminal_requests;
static bool no_terminal;

static const struct option_spec options[] = {
    {'A', NULL, NULL, "forward the agent", .as_in_ssh = true},
    {'a', NULL, NULL, "do not, whatever the config says", .as_in_ssh = true},
    {'e', NULL, "CHAR", "the escape character, or none; default ~", .as_in_ssh = true},
    {'t', NULL, NULL, "-tt uses a terminal even if we have none", .count = &terminal_requests},
    {'T', NULL, NULL, "use no terminal", .flag = &no_terminal},
    {'L', NULL, "SPEC", "forward a local port meanwhile", .as_in_ssh = true},
    {'R', NULL, "SPEC", "forward a remote port meanwhile", .as_in_ssh = true},
    {'D', NULL, "SPEC", "run a SOCKS proxy meanwhile", .as_in_ssh = true},
    {0},
};

static int visit_host(struct session *session, const char *destination, int count, char **words)
{
    struct settings *settings = &session->settings;
    /* A command given here is meant for a terminal too, unlike one given to ssh. */
    if (terminal_requests || (count && isatty(STDIN_FILENO)))
        ssh_flags_add(&settings->ssh_flags, 't', NULL);
    if (terminal_requests > 1)
        ssh_flags_add(&settings->ssh_flags, 't', NULL);
    if (no_terminal)
        ssh_flags_add(&settings->ssh_flags, 'T', NULL);
    struct visit visit = {
        .session = session,
        .command = count == 1 ? words[0] : NULL,
        .argv = count > 1 ? (const char *const *)words : NULL,
        .output_fd = settings->json ? STDERR_FILENO : STDOUT_FILENO,
        .errors_fd = STDERR_FILENO,
    };
    char *shown = show_command(count, words);
    int status = single_run(&visit, destination, shown);
    free(shown);
    return status;
}

static int run(struct session *session, int argc, char **argv)
{
    int first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1;
    if (!argc)
        return usage_error("name a host");
    if (argc > 1 && first == 1 && *argv[1] == '-')
        return usage_error("options such as %s come before the host", argv[1]);
    if (argc == first + 1 && !*argv[first])
        return usage_error("the command is empty; leave it out to get a shell");
    return visit_host(session, argv[0], argc - first, argv + first);
}

const struct command shell_command = {
    .name = "shell",
    .summary = "Open a terminal",
    .usage = "[options] DEST [COMMAND [ARG...]]",
    .examples = "hawser shell web1               # Enter, then ~? lists the escapes\n"
                "hawser shell web1 vim notes     # one program, on a terminal\n"
                "hawser shell -A -J gate db1",
    .common = COMMON_SSH,
    .options = options,
    .run = run,
};
