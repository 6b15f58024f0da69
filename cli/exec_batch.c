/* `hawser exec --batch`: many commands on one host. */
#include "exec_jobs.h"
#include "lines.h"
#include "output.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { LEAST_AHEAD = 256 };

struct batch {
    struct exec_jobs jobs; /* first, so that a callback can find the batch */
    struct lines *lines;
    enum line_result reading;
    const char *destination;
    hawser_route *route;
    size_t slots, submitted;
    bool regular, refused;
};

/* Another try would fail in the same way, and could lock the account. */
static bool is_login_failure(const hawser_result *result)
{
    hawser_code code = result->error.code;
    return result->outcome == HAWSER_NOT_STARTED &&
           ((code >= HAWSER_E_CONFIG && code <= HAWSER_E_AUTH) ||
            (result->error.scope == HAWSER_SCOPE_CONNECTION && code != HAWSER_E_CONNECTION_LOST));
}

static void on_result(struct exec_jobs *jobs, struct exec_job *job, const hawser_result *result)
{
    (void)job;
    if (is_login_failure(result) && !jobs->halt.code)
        jobs->halt = result->error;
}

static void submit(struct batch *batch, const char *command)
{
    struct exec_jobs *jobs = &batch->jobs;
    struct subject subject = {batch->submitted++, lines_number(batch->lines), batch->destination,
                              command};
    hawser_error error;
    if (jobs->halt.code) {
        exec_jobs_skip(jobs, &subject, &jobs->halt);
    } else if (exec_jobs_start(jobs, &subject, batch->route, &error)) {
        jobs->tally.queued += jobs->live_count > batch->slots;
    } else if (subject.index == 0 && is_usage_fault(&error)) {
        usage_error("%s", error.message);
        batch->refused = true;
    } else {
        exec_jobs_skip(jobs, &subject, &error);
    }
}

/* Lines that trickle in wait for the first login, since one that crossed its failure would cause
 * another. */
static bool awaits_login(const struct batch *batch)
{
    const struct exec_jobs *jobs = &batch->jobs;
    return jobs->live_count && !jobs->running && !jobs->tally.total;
}

/* Returns the descriptor to wait for, or -1. */
static int feed(struct batch *batch)
{
    const struct exec_jobs *jobs = &batch->jobs;
    if (awaits_login(batch))
        return -1;
    while (batch->reading != LINE_END && batch->reading != LINE_FAILED && !batch->refused &&
           jobs->live_count < MAX(LEAST_AHEAD, 2 * batch->slots)) {
        char *command = NULL;
        batch->reading = batch->regular ? lines_read(batch->lines, &command)
                                        : lines_next(batch->lines, &command);
        if (batch->reading == LINE_READY)
            submit(batch, command);
        else if (batch->reading == LINE_WAIT)
            return jobs->interrupted || awaits_login(batch) ? -1 : lines_fd(batch->lines);
    }
    return -1;
}

/* A file that can be read twice is checked before any of it runs. */
static bool count_lines(struct batch *batch)
{
    batch->regular = lines_rewind(batch->lines);
    if (!batch->regular)
        return true;
    enum line_result result;
    for (char *line; (result = lines_read(batch->lines, &line)) == LINE_READY;)
        batch->jobs.expected++;
    return result == LINE_END && lines_rewind(batch->lines);
}

static int run(struct batch *batch)
{
    struct exec_jobs *jobs = &batch->jobs;
    struct session *session = jobs->plan->session;
    if (!exec_jobs_begin(jobs))
        return EXIT_FAILURE;
    hawser_error error;
    if (session_route(session, batch->destination, &batch->route, &error))
        jobs->halt = error;
    if (isatty(lines_fd(batch->lines)))
        progress_enable(false);
    for (int fd; (fd = feed(batch)) >= 0 || jobs->live_count;) {
        if (exec_jobs_wait(jobs, fd))
            lines_fill(batch->lines);
    }
    exec_jobs_end(jobs);
    hawser_route_release(batch->route);
    if (batch->refused)
        return EXIT_USAGE;
    exec_jobs_summarise(jobs);
    bool whole = batch->reading == LINE_END && jobs->tally.succeeded == jobs->tally.total;
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

int exec_batch(const struct exec_plan *plan, const char *path, const char *destination)
{
    const hawser_client_options *limits = &plan->session->settings.client;
    struct batch batch = {
        .jobs = {.plan = plan, .noun = "command", .on_result = on_result},
        .lines = lines_open(path),
        .destination = destination,
        .slots = (size_t)limits->max_sessions * MAX(limits->max_connections, 1),
    };
    int status = batch.lines && count_lines(&batch) ? run(&batch) : EXIT_USAGE;
    lines_close(batch.lines);
    return status;
}
