/* `hawser shell`: a remote terminal in place of the local one. */
#include "command.h"
#include "exec_report.h"
#include "json.h"
#include "output.h"
#include "visit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned terminal_requests;
static bool no_terminal, forward_agent, no_agent;
static const char *escape;
static struct words local_rules, remote_rules, dynamic_rules;

static const struct option_spec options[] = {
    {'A', NULL, NULL, "forward the agent", .flag = &forward_agent},
    {'a', NULL, NULL, "do not, whatever the config says", .flag = &no_agent},
    {'e', NULL, "CHAR", "the escape character, or none; default ~", .text = &escape},
    {'t', NULL, NULL, "-tt uses a terminal even if we have none", .count = &terminal_requests},
    {'T', NULL, NULL, "use no terminal", .flag = &no_terminal},
    {'L', NULL, "SPEC", "forward a local port meanwhile", .words = &local_rules},
    {'R', NULL, "SPEC", "forward a remote port meanwhile", .words = &remote_rules},
    {'D', NULL, "SPEC", "run a SOCKS proxy meanwhile", .words = &dynamic_rules},
    {0},
};

static hawser_code configure(hawser_config *config, const char *command, hawser_error *error)
{
    /* A command given here is meant for a terminal too, unlike one given to ssh. */
    bool wants_terminal = terminal_requests || (command && isatty(STDIN_FILENO));
    const struct {
        char letter;
        size_t count;
        const char *const *values;
    } flags[] = {
        {'A', forward_agent},
        {'a', no_agent},
        {'e', escape != NULL, &escape},
        {'t', terminal_requests > 1 ? 2 : wants_terminal},
        {'T', no_terminal},
        {'L', local_rules.count, local_rules.items},
        {'R', remote_rules.count, remote_rules.items},
        {'D', dynamic_rules.count, dynamic_rules.items},
    };
    hawser_code code = hawser_config_set_command(config, command, error);
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        for (size_t j = 0; !code && j < flags[i].count; j++)
            code = hawser_config_flag(config, flags[i].letter,
                                      flags[i].values ? flags[i].values[j] : NULL, error);
    return code;
}

static void report(const struct visit *visit, const struct subject *subject)
{
    if (visit->session->settings.json)
        report_json(subject, &visit->result);
    else if (visit->hung_up)
        say("%s: disconnected", subject->host);
    else
        report_text(subject, &visit->result, true);
}

static int visit_host(struct session *session, const char *destination, int count, char **words)
{
    struct settings *settings = &session->settings;
    char *shown = show_command(count, words);
    struct visit visit = {
        .session = session,
        .command = count == 1 ? words[0] : NULL,
        .argv = count > 1 ? (const char *const *)words : NULL,
        .output_fd = settings->json ? STDERR_FILENO : STDOUT_FILENO,
        .errors_fd = STDERR_FILENO,
    };
    settings->client.spare_channel = false;
    hawser_error error;
    if (session_start(session, &error) ||
        configure(session->config, count ? shown : NULL, &error) ||
        session_route(session, destination, &visit.route, &error)) {
        visit.result = result_not_started(&error);
    } else {
        if (route_is_quiet(visit.route) && !settings->verbosity)
            output_set_verbosity(true, 0);
        visit_run(&visit);
    }
    report(&visit, &(struct subject){.host = destination, .command = shown});
    hawser_route_release(visit.route);
    free(shown);
    return session->stop_signal && visit.result.error.code == HAWSER_E_CANCELLED
               ? 128 + SIGINT
               : hawser_result_exit_code(&visit.result);
}

static int run(struct session *session, int argc, char **argv)
{
    int first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1, status;
    if (!argc)
        status = usage_error("name a host");
    else if (argc > 1 && first == 1 && *argv[1] == '-')
        status = usage_error("options such as %s come before the host", argv[1]);
    else if (argc == first + 1 && !*argv[first])
        status = usage_error("the command is empty; leave it out to get a shell");
    else
        status = visit_host(session, argv[0], argc - first, argv + first);
    free(local_rules.items);
    free(remote_rules.items);
    free(dynamic_rules.items);
    return status;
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
