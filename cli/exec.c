/* `hawser exec`: its options, and which of its three forms they ask for. */
#include "exec.h"
#include "command.h"
#include "exec_report.h"
#include "local_terminal.h"
#include "output.h"
#include "single.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { LINGER_MS = 2000 };

static struct exec_plan plan;
static struct hosts hosts;
static struct words environment;
static const char *batch_path, *cwd, *charset;
static unsigned terminal_requests;
static bool login, no_terminal;
static uint32_t timeout_ms;
static uint64_t max_output_bytes = UINT64_MAX;

static const struct option_spec options[] = {
    {'n', NULL, NULL, "give the command no input", .flag = &plan.no_input},
    {'t', NULL, NULL, "run on a terminal; -tt even if we have none", .count = &terminal_requests},
    {'T', NULL, NULL, "use none, as by default", .flag = &no_terminal},
    {'A', NULL, NULL, "forward the agent", .as_in_ssh = true},
    {0, "timeout", "SECONDS", "stop the command this long after it starts",
     .duration_ms = &timeout_ms},
    {0, "cwd", "DIR", "run in this remote directory", .text = &cwd},
    {0, "env", "K=V", "set a variable, unseen by ps; K alone passes ours", .words = &environment},
    {0, "login", NULL, "run under /bin/sh -lc", .flag = &login},
    {0, "max-output", "BYTES", "keep only each stream's first and last halves",
     .bytes = &max_output_bytes},
    {0, "charset", "NAME", "the remote character set", .text = &charset},
    {0, "batch", "FILE", "run each line of FILE, side by side", .text = &batch_path},
    HOSTS_OPTIONS(hosts),
    {0, "group", NULL, "print identical output once", .flag = &plan.group},
    {0},
};

/* Lets a secret stay off our own command line, too. */
static bool inherit_variables(void)
{
    for (size_t i = 0; i < environment.count; i++) {
        const char *name = environment.items[i];
        if (strchr(name, '='))
            continue;
        const char *value = getenv(name);
        if (!value) {
            usage_error("--env takes NAME=VALUE, or a NAME that is set here, not '%s'", name);
            return false;
        }
        environment.items[i] = value - strlen(name) - 1;
    }
    words_add(&environment, NULL);
    return true;
}

static const char *terminal_type(void)
{
    if (!terminal_requests || no_terminal)
        return NULL;
    if (terminal_requests == 1 && (plan.no_input || !isatty(STDIN_FILENO))) {
        say("no terminal is used, since standard input is not one; -tt forces it");
        return NULL;
    }
    const char *type = getenv("TERM");
    return type && *type ? type : "dumb";
}

static void make_plan(struct session *session, int count, char **words)
{
    bool json = session->settings.json;
    hawser_exec_options *exec = &plan.options;
    plan.session = session;
    session->settings.takes_hosts = !batch_path;
    hawser_exec_options_init(exec, sizeof *exec);
    exec->command = count == 1 ? words[0] : NULL;
    exec->argv = count > 1 ? (const char *const *)words : NULL;
    exec->cwd = cwd;
    exec->environment = environment.items;
    exec->login = login;
    exec->charset = charset;
    exec->terminal = terminal_type();
    if (exec->terminal) {
        exec->modes = local_terminal_modes();
        local_terminal_size(&exec->columns, &exec->rows);
    }
    exec->capture = json || plan.group;
    exec->max_output_bytes = MIN(max_output_bytes, SIZE_MAX);
    exec->wait_ms = session->settings.wait_ms;
    exec->timeout_ms = timeout_ms;
    exec->linger_ms = json || batch_path || hosts_given(&hosts) ? LINGER_MS : 0;
}

static int exec_one(const char *destination)
{
    bool captured = plan.options.capture;
    struct visit visit = {
        .session = plan.session,
        .exact = &plan.options,
        .no_input = plan.no_input,
        .output_fd = captured ? -1 : STDOUT_FILENO,
        .errors_fd = captured ? -1 : STDERR_FILENO,
    };
    return single_run(&visit, destination, plan.shown);
}

static const char *misplaced_option(void)
{
    return hosts.parallel       ? "--parallel"
           : hosts.max_failures ? "--max-failures"
           : hosts.failed_to    ? "--failed-to"
           : plan.group         ? "--group"
                                : NULL;
}

/* Leaves only the command's words. Returns an exit status, or 0 to go on. */
static int take_destination(int *argc, char ***argv, const char **destination)
{
    if (misplaced_option())
        return usage_error("%s needs -H or --hosts%s", misplaced_option(),
                           hosts.parallel && batch_path ? "; --max-sessions limits a batch" : "");
    if (!*argc)
        return usage_error("name a host%s", batch_path ? "" : " and a command");
    *destination = *(*argv)++;
    --*argc;
    if (*argc && strcmp(**argv, "--") == 0) {
        ++*argv;
        --*argc;
    } else if (*argc && ***argv == '-') {
        return usage_error("options such as %s come before the host", **argv);
    }
    return 0;
}

static int run_form(struct session *session, int argc, char **argv)
{
    const char *destination = NULL;
    if (batch_path && hosts_given(&hosts))
        return usage_error("--batch runs on one host, so it does not go with -H or --hosts");
    if (!hosts_given(&hosts) && take_destination(&argc, &argv, &destination))
        return EXIT_USAGE;
    if (batch_path && argc)
        return usage_error("--batch takes its commands from the file, so '%s' is too much", *argv);
    if (!batch_path && !argc)
        return usage_error("name a command%s", destination ? "; 'hawser shell' opens a shell" : "");
    if (!inherit_variables())
        return EXIT_USAGE;

    make_plan(session, argc, argv);
    char *shown = show_command(argc, argv);
    plan.shown = shown;
    session->settings.command = batch_path ? NULL : shown;
    int status = batch_path    ? exec_batch(&plan, batch_path, destination)
                 : destination ? exec_one(destination)
                               : exec_hosts(&plan, &hosts);
    free(shown);
    return status;
}

static int run(struct session *session, int argc, char **argv)
{
    int status = run_form(session, argc, argv);
    free(environment.items);
    return status;
}

const struct command exec_command = {
    .name = "exec",
    .summary = "Run a command, a batch of them, or one on many hosts",
    .usage = "[options] DEST [--] COMMAND [ARG...]\n"
             "[options] --batch FILE DEST\n"
             "[options] -H LIST | --hosts FILE [--] COMMAND [ARG...]",
    .examples = "hawser exec web1 'df -h | sort'           # one word is a shell line\n"
                "hawser exec web1 grep -r 'a $b' /etc      # several arrive unchanged\n"
                "hawser exec -H 'web[01-20]' --group uname -r",
    .common = COMMON_SSH,
    .options = options,
    .run = run,
};
