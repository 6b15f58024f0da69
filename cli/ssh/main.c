/* `hawser-ssh`: ssh's arguments and exit status, over the pool's connections. */
#include "../background.h"
#include "../output.h"
#include "../visit.h"
#include "arguments.h"
#include "handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct call {
    char **argv;
    struct arguments arguments;
    struct session session;
    hawser_route *route;
    int errors_fd; /* for the remote side's; ours go to descriptor 2, which -E replaces */
};

static int hand_over(struct call *call, const char *reason)
{
    session_stop(&call->session);
    dup2(call->errors_fd, STDERR_FILENO);
    handover(call->argv, reason);
    return EXIT_SSH_FAILURE;
}

static int fail(const struct call *call, const hawser_error *error)
{
    if (!call->route || call->arguments.verbosity || !route_says(call->route, "LogLevel", "QUIET"))
        say_error("%s", error->message);
    return EXIT_SSH_FAILURE;
}

static int fail_unstarted(struct call *call, const hawser_error *error)
{
    return handover_might_help(call->route, error) ? hand_over(call, error->message)
                                                   : fail(call, error);
}

static int dump(struct call *call)
{
    char *text = NULL;
    hawser_error error;
    if (hawser_config_dump(call->session.config, call->arguments.destination, &text, &error))
        return fail_unstarted(call, &error);
    output_write(STDOUT_FILENO, text, strlen(text));
    free(text);
    return 0;
}

/* The replies are ssh's own, since scripts look for them. */
static int control(const struct call *call)
{
    const char *request = call->arguments.control, *host = hawser_route_name(call->route);
    bool check = strcmp(request, "check") == 0, force = strcmp(request, "exit") == 0;
    if (!check && !force && strcmp(request, "stop") != 0) {
        say_error("-O takes check, stop or exit, not '%s'; 'hawser tunnel' forwards ports",
                  request);
        return EXIT_SSH_FAILURE;
    }
    int pid = 0;
    hawser_error error;
    unsigned hosts = 0;
    if (check ? hawser_pool_check(host, 0, &pid, &error)
              : hawser_pool_stop(host, force, 0, &hosts, &error))
        return fail(call, &error);
    if (check)
        output_printf(STDERR_FILENO, "Master running (pid=%d)\r\n", pid);
    else if (!hosts)
        say_error("%s: the pool has no connection to it", host);
    else if (!route_is_quiet(call->route))
        output_printf(STDERR_FILENO, "%s request sent.\r\n", force ? "Exit" : "Stop listening");
    return check || hosts ? 0 : EXIT_SSH_FAILURE;
}

static const char *conflict(const struct call *call)
{
    const hawser_route *route = call->route;
    bool configured = hawser_route_setting(route, "RemoteCommand", 0) &&
                      !route_says(route, "RemoteCommand", "none");
    if (call->arguments.command && configured)
        return "a command was given, but the config sets RemoteCommand; add -o RemoteCommand=none";
    if (call->arguments.command || configured || call->arguments.relay_address)
        return NULL;
    if (route_says(route, "SessionType", "subsystem"))
        return "-s needs the name of a subsystem";
    if (route_says(route, "ForkAfterAuthentication", "yes") &&
        !route_says(route, "SessionType", "none"))
        return "-f needs a command, or -N";
    return NULL;
}

static int conclude(struct call *call, const struct visit *visit)
{
    const hawser_result *result = &visit->result;
    if (result->outcome == HAWSER_NOT_STARTED && !call->session.stop_signal)
        return fail_unstarted(call, &result->error);
    if (result->terminal_refused)
        say("%s: the server refused a terminal", hawser_route_name(call->route));
    if (result->error.code && result->error.code != HAWSER_E_CANCELLED && !result->reader_gone)
        return fail(call, &result->error);
    if (visit->had_terminal && !route_is_quiet(call->route))
        output_printf(STDERR_FILENO, "Connection to %s closed.\r\n",
                      hawser_route_hostname(call->route));
    if (call->session.stop_signal == SIGTERM && route_says(call->route, "SessionType", "none"))
        return 0;
    return result->outcome == HAWSER_EXITED ? hawser_result_exit_code(result) : EXIT_SSH_FAILURE;
}

static int visit_host(struct call *call)
{
    const char *need = handover_need(call->route), *fault = conflict(call);
    if (need)
        return hand_over(call, need);
    if (!fault && route_says(call->route, "ForkAfterAuthentication", "yes") && !background_begin())
        fault = strerror(errno);
    if (fault) {
        say_error("%s: %s", hawser_route_name(call->route), fault);
        return EXIT_SSH_FAILURE;
    }
    struct visit visit = {
        .session = &call->session,
        .route = call->route,
        .command = call->arguments.command,
        .relay_address = call->arguments.relay_address,
        .output_fd = STDOUT_FILENO,
        .errors_fd = call->errors_fd,
        .on_ready = background_detach,
    };
    visit_run(&visit);
    visit_release(&visit);
    return conclude(call, &visit);
}

static bool open_log(struct call *call)
{
    const char *path = call->arguments.log_path;
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int errors = log < 0 ? -1 : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (errors < 0) {
        say_error("cannot open the log %s: %s", path, strerror(errno));
        return false;
    }
    call->errors_fd = errors;
    dup2(log, STDERR_FILENO);
    close(log);
    return true;
}

static int show_version(void)
{
    char libraries[256];
    hawser_library_versions(libraries, sizeof libraries);
    output_printf(STDERR_FILENO, "hawser-ssh %s, a stand-in for OpenSSH's ssh; %s\n",
                  hawser_version(), libraries);
    return 0;
}

static int run(struct call *call)
{
    const struct arguments *arguments = &call->arguments;
    struct session *session = &call->session;
    if (arguments->version)
        return show_version();
    if (arguments->foreign_flag) {
        char reason[32];
        (void)snprintf(reason, sizeof reason, "only ssh has -%c", arguments->foreign_flag);
        return hand_over(call, reason);
    }
    if (arguments->log_path && !open_log(call))
        return EXIT_SSH_FAILURE;
    session->settings.verbosity = arguments->verbosity;
    session->settings.command = arguments->command;
    session->settings.client.spare_channel = false;
    hawser_error error;
    if (session_start(session, &error))
        return fail_unstarted(call, &error);
    if (arguments->dump)
        return dump(call);
    if (session_route(session, arguments->destination, &call->route, &error))
        return fail_unstarted(call, &error);
    if (route_is_quiet(call->route) && !arguments->verbosity)
        output_set_verbosity(true, 0);
    return arguments->control ? control(call) : visit_host(call);
}

int main(int argc, char **argv)
{
    struct call call = {.argv = argv, .errors_fd = STDERR_FILENO};
    session_init(&call.session, "hawser-ssh");
    bool parsed = arguments_parse(&call.arguments, &call.session.settings.ssh_flags, argc, argv);
    int status = parsed ? run(&call) : EXIT_SSH_FAILURE;
    arguments_free(&call.arguments);
    hawser_route_release(call.route);
    return session_finish(&call.session, status);
}
