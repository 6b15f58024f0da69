#include "visit.h"

#include "exec_report.h"
#include "keyboard.h"
#include "local_terminal.h"
#include "output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* At most one of `exec`, `terminal` and `flow` is set. */
struct progress {
    struct visit *visit;
    hawser_target target;
    hawser_tunnel *tunnel;
    hawser_exec *exec;
    hawser_terminal *terminal;
    hawser_flow *flow;
    bool uses_terminal, uses_keyboard;
    bool forwarding, began, leaving, done;
    struct keyboard keyboard;
};

static const hawser_error cancelled = {.code = HAWSER_E_CANCELLED, .message = "cancelled"};

bool route_says(const hawser_route *route, const char *keyword, const char *value)
{
    const char *found = hawser_route_setting(route, keyword, 0);
    return found && strcasecmp(found, value) == 0;
}

bool route_has_forwards(const hawser_route *route)
{
    return hawser_route_setting(route, "LocalForward", 0) ||
           hawser_route_setting(route, "RemoteForward", 0) ||
           hawser_route_setting(route, "DynamicForward", 0);
}

bool route_is_quiet(const hawser_route *route)
{
    return route_says(route, "LogLevel", "QUIET") || route_says(route, "LogLevel", "FATAL") ||
           route_says(route, "LogLevel", "ERROR");
}

static void on_done(void *user, const hawser_result *result)
{
    struct progress *progress = user;
    if (progress->done)
        return;
    progress->done = true;
    hawser_result *kept = &progress->visit->result;
    *kept = *result;
    if (!progress->visit->exact)
        kept->out = kept->err = (hawser_capture){"", 0, 0, true};
    /* The work may see its connection go before it hears that we are the cause. */
    if (progress->leaving && kept->outcome == HAWSER_UNKNOWN) {
        kept->outcome = HAWSER_CANCELLED;
        kept->error = cancelled;
    }
    local_terminal_restore(result->outcome != HAWSER_EXITED);
    if (progress->forwarding)
        hawser_tunnel_drain(progress->tunnel);
}

static void fail(struct progress *progress, const hawser_error *error)
{
    hawser_result result = result_not_started(error);
    on_done(progress, &result);
}

static void on_start(void *user)
{
    struct progress *progress = user;
    if (progress->visit->on_ready)
        progress->visit->on_ready();
    if (!progress->uses_terminal)
        return;
    progress->visit->had_terminal = true;
    local_terminal_make_raw();
    hawser_stream *stream = progress->exec ? hawser_exec_stream(progress->exec)
                                           : hawser_terminal_stream(progress->terminal);
    hawser_stream_resume(stream);
    if (progress->uses_keyboard)
        progress->keyboard.stream = stream;
}

/* The wait that it ends is followed by keyboard_advance. */
static void on_writable(void *user)
{
    (void)user;
}

static void on_flow_done(void *user, const hawser_error *error)
{
    hawser_result result = {.outcome = error ? HAWSER_UNKNOWN : HAWSER_EXITED};
    if (error)
        result.error = *error;
    on_done(user, &result);
}

static bool takes_input(const hawser_route *route)
{
    return !route_says(route, "StdinNull", "yes") &&
           !route_says(route, "ForkAfterAuthentication", "yes");
}

static bool wants_terminal(const hawser_route *route, bool has_command)
{
    if (route_says(route, "RequestTTY", "no") || route_says(route, "SessionType", "none") ||
        (has_command && route_says(route, "RequestTTY", "auto")))
        return false;
    if (route_says(route, "RequestTTY", "force") || (takes_input(route) && isatty(STDIN_FILENO)))
        return true;
    if (!route_says(route, "RequestTTY", "auto"))
        say("no terminal is used, since standard input is not one; -tt forces it");
    return false;
}

static const char *terminal_type(const hawser_route *route)
{
    const char *variable;
    for (size_t i = 0; (variable = hawser_route_setting(route, "SetEnv", i)); i++)
        if (strncmp(variable, "TERM=", strlen("TERM=")) == 0)
            return variable + strlen("TERM=");
    variable = getenv("TERM");
    return variable && *variable ? variable : "dumb";
}

static hawser_terminal_program program_of(const struct visit *visit, const char *text)
{
    if (route_says(visit->route, "SessionType", "none"))
        return HAWSER_TERMINAL_NOTHING;
    if (route_says(visit->route, "SessionType", "subsystem"))
        return HAWSER_TERMINAL_SUBSYSTEM;
    return text || visit->argv ? HAWSER_TERMINAL_COMMAND : HAWSER_TERMINAL_SHELL;
}

/* Call it once `uses_terminal` is settled. */
static void join_streams(struct progress *progress, bool input, hawser_io *io)
{
    const struct visit *visit = progress->visit;
    progress->uses_keyboard =
        progress->uses_terminal && input && keyboard_init(&progress->keyboard, visit->route);
    io->input_fd = input && !progress->uses_keyboard ? STDIN_FILENO : -1;
    io->input_writes = progress->uses_keyboard;
    io->on_writable = on_writable;
    io->paused = progress->uses_terminal; /* until ours is raw */
    io->stdout_fd = visit->output_fd;
    io->stderr_fd = visit->errors_fd;
}

static void describe_session(struct progress *progress, hawser_terminal_options *options)
{
    const struct visit *visit = progress->visit;
    const char *text = visit->command;
    if (!text && !visit->argv && !route_says(visit->route, "RemoteCommand", "none"))
        text = hawser_route_setting(visit->route, "RemoteCommand", 0);
    progress->uses_terminal =
        !visit->relay_address && wants_terminal(visit->route, text || visit->argv);

    hawser_terminal_options_init(options, sizeof *options);
    options->program = program_of(visit, text);
    options->text = options->program == HAWSER_TERMINAL_NOTHING ? NULL : text;
    options->type = progress->uses_terminal ? terminal_type(visit->route) : NULL;
    if (progress->uses_terminal) {
        options->modes = local_terminal_modes();
        local_terminal_size(&options->columns, &options->rows);
    }
    join_streams(progress, takes_input(visit->route), &options->io);
    options->wait_ms = visit->session->settings.wait_ms;
    options->user = progress;
    options->on_start = on_start;
    options->on_done = on_done;
}

static hawser_code submit_exec(struct progress *progress, hawser_exec_options *options,
                               hawser_error *error)
{
    options->user = progress;
    options->on_start = on_start;
    options->on_done = on_done;
    return hawser_exec_start(progress->visit->session->client, progress->target, options,
                             &progress->exec, error);
}

static hawser_code start_exact(struct progress *progress, hawser_error *error)
{
    const struct visit *visit = progress->visit;
    hawser_exec_options options = *visit->exact;
    progress->uses_terminal = options.terminal && !visit->no_input;
    join_streams(progress, !visit->no_input, &options.io);
    return submit_exec(progress, &options, error);
}

static hawser_code start_exec(struct progress *progress, const hawser_terminal_options *like,
                              hawser_error *error)
{
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = like->text;
    options.argv = progress->visit->argv;
    options.terminal = like->type;
    options.columns = like->columns;
    options.rows = like->rows;
    options.modes = like->modes;
    options.io = like->io;
    options.wait_ms = like->wait_ms;
    return submit_exec(progress, &options, error);
}

static hawser_code start_flow(struct progress *progress, const hawser_terminal_options *like,
                              hawser_error *error)
{
    hawser_flow_options options;
    hawser_flow_options_init(&options, sizeof options);
    options.address = progress->visit->relay_address;
    options.io = like->io;
    options.end_with_output = true;
    options.wait_ms = like->wait_ms;
    options.user = progress;
    options.on_open = on_start;
    options.on_done = on_flow_done;
    return hawser_flow_open(progress->visit->session->client, progress->target, &options,
                            &progress->flow, error);
}

static void begin(void *user)
{
    struct progress *progress = user;
    const struct visit *visit = progress->visit;
    if (progress->leaving)
        return;
    progress->began = true;
    hawser_terminal_options options;
    describe_session(progress, &options);
    /* Closing the channel hangs up a pty. Without one, it takes an exec to stop a command. */
    bool as_exec = options.program == HAWSER_TERMINAL_COMMAND &&
                   (visit->argv || (!options.type && options.text[strspn(options.text, " \t\n")]));
    hawser_error error;
    hawser_code code;
    if (visit->relay_address)
        code = start_flow(progress, &options, &error);
    else if (as_exec)
        code = start_exec(progress, &options, &error);
    else
        code = hawser_terminal_open(visit->session->client, progress->target, &options,
                                    &progress->terminal, &error);
    if (code)
        fail(progress, &error);
}

static void on_rule(void *user, const hawser_rule_info *info)
{
    const struct progress *progress = user;
    const char *spec = info->rule.spec;
    bool any_port = strncmp(spec, "0:", 2) == 0 || strstr(spec, ":0:") || strcmp(spec, "0") == 0;
    if (info->state == HAWSER_RULE_UP && any_port)
        say("Allocated port %u for %s forward to %s", info->port,
            info->rule.kind == HAWSER_RULE_REMOTE ? "remote" : "local",
            info->target ? info->target : "socks");
    else if (info->state == HAWSER_RULE_CLOSED && info->error.code &&
             info->error.code != HAWSER_E_CANCELLED &&
             info->error.scope != HAWSER_SCOPE_CONNECTION &&
             !route_says(progress->visit->route, "ExitOnForwardFailure", "yes"))
        say_error("%s", info->error.message);
}

static void on_flow_error(void *user, const hawser_rule_info *info, const hawser_error *error)
{
    (void)user;
    (void)info;
    say("%s", error->message);
}

static void on_tunnel_done(void *user, const hawser_error *error)
{
    struct progress *progress = user;
    progress->forwarding = false;
    if (error && !progress->began)
        fail(progress, error);
}

/* The session begins once the forwards are up, since a command may count on them. */
static hawser_code start_forwards(struct progress *progress, hawser_error *error)
{
    const struct visit *visit = progress->visit;
    hawser_tunnel_options options;
    hawser_tunnel_options_init(&options, sizeof options);
    options.config_rules = true;
    options.require_rules = route_says(visit->route, "ExitOnForwardFailure", "yes");
    options.heal = false;
    options.wait_ms = visit->session->settings.wait_ms;
    options.user = progress;
    options.on_ready = begin;
    options.on_rule = on_rule;
    options.on_flow_error = on_flow_error;
    options.on_done = on_tunnel_done;
    hawser_code code = hawser_tunnel_open(visit->session->client, progress->target, &options,
                                          &progress->tunnel, error);
    progress->forwarding = !code;
    return code;
}

static hawser_code start(struct progress *progress, hawser_error *error)
{
    const struct visit *visit = progress->visit;
    hawser_route *route = visit->route;
    bool forwards = route_has_forwards(route);
    progress->target = hawser_target_route(route);
    if (visit->exact)
        return start_exact(progress, error);
    /* Forwards never ride the pool's connection, and `ControlPath none` asks for a fresh login. */
    if (forwards || route_says(route, "ControlPath", "none")) {
        hawser_connection *connection = NULL;
        hawser_code code =
            hawser_connection_open(visit->session->client, route, NULL, &connection, error);
        if (code)
            return code;
        progress->target = hawser_target_connection(connection);
    }
    if (forwards)
        return start_forwards(progress, error);
    begin(progress);
    return HAWSER_OK;
}

static void resize(const struct progress *progress)
{
    uint32_t columns = 0, rows = 0;
    local_terminal_size(&columns, &rows);
    if (!columns || !progress->uses_terminal)
        return;
    if (progress->exec)
        hawser_exec_resize(progress->exec, columns, rows);
    else if (progress->terminal)
        hawser_terminal_resize(progress->terminal, columns, rows);
}

static void follow(struct progress *progress)
{
    struct visit *visit = progress->visit;
    while (!progress->done || progress->forwarding) {
        struct pollfd keys = {progress->done ? -1 : keyboard_fd(&progress->keyboard), POLLIN, 0};
        struct wakeup wakeup = session_wait(visit->session, &keys, 1, -1);
        if (wakeup.resized)
            resize(progress);
        visit->hung_up = !progress->done && keyboard_advance(&progress->keyboard, keys.revents);
        bool stoppable =
            progress->exec && !progress->done && (visit->exact || !progress->uses_terminal);
        if (wakeup.stop_signal && !wakeup.stop_again && stoppable)
            hawser_exec_cancel(progress->exec);
        else if (wakeup.stop_signal || visit->hung_up ||
                 (visit->session->stop_signal && progress->done))
            return;
    }
}

void visit_run(struct visit *visit)
{
    struct progress *progress = must(calloc(1, sizeof *progress));
    progress->visit = visit;
    session_catch_signals();
    hawser_error error;
    visit->refused = start(progress, &error) != HAWSER_OK;
    if (visit->refused)
        fail(progress, &error);
    follow(progress);
    if (progress->target.connection)
        hawser_connection_release(progress->target.connection);
    progress->leaving = true;
    session_stop(visit->session);
    fail(progress, &cancelled);
    visit->exec = progress->exec;
    hawser_terminal_release(progress->terminal);
    hawser_flow_release(progress->flow);
    hawser_tunnel_release(progress->tunnel);
    free(progress);
}

void visit_release(struct visit *visit)
{
    hawser_exec_release(visit->exec);
    visit->exec = NULL;
}
