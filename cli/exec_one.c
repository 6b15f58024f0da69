/* `hawser exec DEST COMMAND`: one command, on our own standard streams. */
#include "exec.h"
#include "exec_report.h"
#include "output.h"

#include <unistd.h>

struct single {
    const struct exec_plan *plan;
    struct subject subject;
    bool done;
    int status;
};

static void on_done(void *user, const hawser_result *result)
{
    struct single *single = user;
    const struct session *session = single->plan->session;
    if (session->settings.json)
        report_json(&single->subject, result);
    else
        report_text(&single->subject, result, true);
    single->done = true;
    single->status = hawser_result_exit_code(result);
    if (session->stop_signal && result->error.code == HAWSER_E_CANCELLED)
        single->status = 128 + SIGINT;
}

static int not_started(struct single *single, const hawser_error *error)
{
    hawser_result result = result_not_started(error);
    on_done(single, &result);
    return single->status;
}

static void follow(struct single *single, hawser_exec *exec)
{
    struct session *session = single->plan->session;
    while (!single->done) {
        struct wakeup wakeup = session_wait(session, NULL, 0, -1);
        if (wakeup.stop_signal)
            hawser_exec_cancel(exec);
        if (wakeup.stop_again)
            session_stop(session);
    }
}

int exec_one(const struct exec_plan *plan, const char *destination)
{
    struct session *session = plan->session;
    struct single single = {plan, {.host = destination, .command = plan->shown}};
    hawser_exec_options options = plan->options;
    options.user = &single;
    options.on_done = on_done;
    options.io.input_fd = plan->no_input ? -1 : STDIN_FILENO;
    if (!options.capture) {
        options.io.stdout_fd = STDOUT_FILENO;
        options.io.stderr_fd = STDERR_FILENO;
    }

    session->settings.client.spare_channel = false; /* nothing else will run in this process */
    hawser_error error;
    hawser_route *route = NULL;
    if (session_start(session, &error) ||
        hawser_config_set_command(session->config, plan->shown, &error) ||
        session_route(session, destination, &route, &error))
        return not_started(&single, &error);
    session_catch_signals();
    hawser_exec *exec = NULL;
    hawser_code code =
        hawser_exec_start(session->client, hawser_target_route(route), &options, &exec, &error);
    hawser_route_release(route);
    if (code)
        return is_usage_fault(&error) ? usage_error("%s", error.message)
                                      : not_started(&single, &error);
    follow(&single, exec);
    hawser_exec_release(exec);
    return single.status;
}
