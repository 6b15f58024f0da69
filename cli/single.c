#include "single.h"

#include "exec_report.h"
#include "output.h"

static int conclude(const struct visit *visit, const struct subject *subject)
{
    const hawser_result *result = &visit->result;
    if (visit->refused && is_usage_fault(&result->error))
        return usage_error("%s", result->error.message);
    if (visit->session->settings.json)
        report_json(subject, result);
    else if (visit->hung_up)
        say("%s: disconnected", subject->host);
    else
        report_text(subject, result, true);
    return visit->session->stop_signal && result->error.code == HAWSER_E_CANCELLED
               ? 128 + SIGINT
               : hawser_result_exit_code(result);
}

int single_run(struct visit *visit, const char *destination, const char *shown)
{
    struct session *session = visit->session;
    session->settings.client.spare_channel = false; /* nothing else will run in this process */
    session->settings.command = *shown ? shown : NULL;
    hawser_error error;
    if (session_start(session, &error) ||
        session_route(session, destination, &visit->route, &error)) {
        visit->result = result_not_started(&error);
        visit->refused = !visit->exact && error.code == HAWSER_E_INVALID; /* a bad forward */
    } else {
        if (!visit->exact && route_is_quiet(visit->route) && !session->settings.verbosity)
            output_set_verbosity(true, 0);
        visit_run(visit);
    }
    int status = conclude(visit, &(struct subject){.host = destination, .command = shown});
    visit_release(visit);
    hawser_route_release(visit->route);
    return status;
}
