/* `hawser exec DEST COMMAND`: one command, on our own standard streams. */
#include "exec.h"
#include "exec_report.h"
#include "keyboard.h"
#include "local_terminal.h"
#include "output.h"

#include <unistd.h>

struct single {
    const struct exec_plan *plan;
    struct subject subject;
    hawser_exec *exec;
    bool done, interrupted;
    int status;
    bool interactive, uses_keyboard;
    struct keyboard keyboard;
};

static void on_start(void *user)
{
    struct single *single = user;
    local_terminal_make_raw();
    if (single->uses_keyboard)
        single->keyboard.stream = hawser_exec_stream(single->exec);
}

static void on_done(void *user, const hawser_result *result)
{
    struct single *single = user;
    const struct session *session = single->plan->session;
    if (single->interactive)
        local_terminal_restore(result->outcome != HAWSER_EXITED);
    if (session->settings.json)
        report_json(&single->subject, result);
    else
        report_text(&single->subject, result, true);
    single->done = true;
    single->status = hawser_result_exit_code(result);
    if (single->interrupted && result->error.code == HAWSER_E_CANCELLED)
        single->status = 128 + SIGINT;
}

static int not_started(struct single *single, const hawser_error *error)
{
    hawser_result result = result_not_started(error);
    on_done(single, &result);
    return single->status;
}

static void follow(struct single *single)
{
    struct session *session = single->plan->session;
    while (!single->done) {
        struct pollfd keys = {keyboard_fd(&single->keyboard), POLLIN, 0};
        struct wakeup wakeup = session_wait(session, &keys, 1, -1);
        if (wakeup.resized && single->plan->options.terminal) {
            uint32_t columns = single->plan->options.columns, rows = single->plan->options.rows;
            local_terminal_size(&columns, &rows);
            hawser_exec_resize(single->exec, columns, rows);
        }
        bool hung_up = !single->done && keyboard_advance(&single->keyboard, keys.revents);
        single->interrupted |= wakeup.stop_signal || hung_up;
        if (wakeup.stop_again || hung_up)
            session_stop(session);
        else if (wakeup.stop_signal)
            hawser_exec_cancel(single->exec);
    }
}

static hawser_code start(struct single *single, hawser_route *route, hawser_error *error)
{
    const struct exec_plan *plan = single->plan;
    hawser_exec_options options = plan->options;
    single->interactive = options.terminal && !plan->no_input;
    single->uses_keyboard = single->interactive && keyboard_init(&single->keyboard, route);
    options.user = single;
    options.on_start = single->interactive ? on_start : NULL;
    options.on_done = on_done;
    options.io.input_fd = plan->no_input || single->uses_keyboard ? -1 : STDIN_FILENO;
    options.io.input_writes = single->uses_keyboard;
    if (!options.capture) {
        options.io.stdout_fd = STDOUT_FILENO;
        options.io.stderr_fd = STDERR_FILENO;
    }
    return hawser_exec_start(plan->session->client, hawser_target_route(route), &options,
                             &single->exec, error);
}

int exec_one(const struct exec_plan *plan, const char *destination)
{
    struct session *session = plan->session;
    struct single single = {plan, {.host = destination, .command = plan->shown}};
    session->settings.client.spare_channel = false; /* nothing else will run in this process */
    hawser_error error;
    hawser_route *route = NULL;
    if (session_start(session, &error) ||
        hawser_config_set_command(session->config, plan->shown, &error) ||
        session_route(session, destination, &route, &error))
        return not_started(&single, &error);
    session_catch_signals();
    hawser_code code = start(&single, route, &error);
    hawser_route_release(route);
    if (code)
        return is_usage_fault(&error) ? usage_error("%s", error.message)
                                      : not_started(&single, &error);
    follow(&single);
    hawser_exec_release(single.exec);
    return single.status;
}
