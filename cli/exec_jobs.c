#include "exec_jobs.h"

#include "json.h"
#include "output.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A line is held until it is whole, unless it is very long and much is held altogether. */
enum { LONG_LINE_BYTES = 1024 * 1024, MAX_PARTIAL_BYTES = 64 * 1024 * 1024 };

bool exec_jobs_begin(struct exec_jobs *jobs)
{
    struct session *session = jobs->plan->session;
    hawser_error error;
    jobs->tally.began_ms = clock_ms();
    if (session_start(session, &error)) {
        report_failure(session->settings.json, &error);
        return false;
    }
    session_catch_signals();
    progress_enable(!session->settings.json);
    return true;
}

static void print_line(struct exec_job *job, hawser_output which, const char *rest, size_t size)
{
    int fd = which == HAWSER_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    struct partial_line *partial = &job->partial[which];
    const char *label = job->subject.line ? job->line_label : job->subject.host;
    output_write(fd, label, strlen(label));
    output_write(fd, ": ", 2);
    output_write(fd, partial->bytes, partial->size);
    output_write(fd, rest, size);
    job->jobs->partial_bytes -= partial->size;
    free(partial->bytes);
    *partial = (struct partial_line){0};
}

static void hold(struct exec_job *job, hawser_output which, const char *bytes, size_t size)
{
    struct partial_line *partial = &job->partial[which];
    if (!partial->bytes || partial->size + size > partial->capacity) {
        partial->capacity = MAX(partial->size + size, 2 * partial->capacity);
        partial->bytes = must(realloc(partial->bytes, partial->capacity));
    }
    memcpy(partial->bytes + partial->size, bytes, size);
    partial->size += size;
    job->jobs->partial_bytes += size;
    if (partial->size > LONG_LINE_BYTES && job->jobs->partial_bytes > MAX_PARTIAL_BYTES)
        print_line(job, which, "\n", 1);
}

static void on_output(void *user, hawser_output which, const void *bytes, size_t size)
{
    const char *at = bytes, *end = at + size;
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1)
        print_line(user, which, at, (size_t)(newline + 1 - at));
    if (at < end)
        hold(user, which, at, (size_t)(end - at));
}

static void on_start(void *user)
{
    struct exec_job *job = user;
    job->started = true;
    job->wants_input = job->jobs->fed;
    job->jobs->running++;
}

static void on_writable(void *user)
{
    ((struct exec_job *)user)->wants_input = true;
}

/* A cause that many share is told once; the summary counts them. */
static bool is_old_news(struct exec_jobs *jobs, const hawser_result *result)
{
    if (result->outcome != HAWSER_NOT_STARTED)
        return false;
    if (jobs->interrupted)
        return true;
    if (!jobs->halt.code || strcmp(result->error.message, jobs->halt.message) != 0)
        return false;
    bool told = jobs->halt_told;
    jobs->halt_told = true;
    return told;
}

static void report(struct exec_jobs *jobs, const struct subject *subject,
                   const hawser_result *result)
{
    tally_add(&jobs->tally, result);
    if (jobs->plan->session->settings.json)
        report_json(subject, result);
    else if (!is_old_news(jobs, result) && !output_error())
        report_text(subject, result, jobs->plan->group);
}

static void on_done(void *user, const hawser_result *result)
{
    struct exec_job *job = user;
    struct exec_jobs *jobs = job->jobs;
    for (hawser_output which = HAWSER_STDOUT; which <= HAWSER_STDERR; which++) {
        if (job->partial[which].size)
            print_line(job, which, "\n", 1);
    }
    LIST_REMOVE(job, link);
    jobs->live_count--;
    jobs->running -= job->started;
    jobs->on_result(jobs, job, result);
    report(jobs, &job->subject, result);
    hawser_exec_release(job->exec);
    hawser_route_release(job->route);
    free(job);
}

bool exec_jobs_start(struct exec_jobs *jobs, const struct subject *subject, hawser_route *route,
                     hawser_error *error)
{
    hawser_exec_options options = jobs->plan->options;
    size_t command_size = subject->line ? strlen(subject->command) + 1 : 0;
    struct exec_job *job = must(malloc(sizeof *job + command_size));
    *job = (struct exec_job){.jobs = jobs, .subject = *subject};
    if (subject->line) {
        options.command = job->subject.command =
            memcpy(job->command, subject->command, command_size);
        (void)snprintf(job->line_label, sizeof job->line_label, "%zu", subject->line);
    }
    options.user = job;
    options.on_start = on_start;
    options.on_done = on_done;
    options.io.on_output = options.capture ? NULL : on_output;
    options.io.input_writes = jobs->fed;
    options.io.on_writable = on_writable;
    if (hawser_exec_start(jobs->plan->session->client, hawser_target_route(route), &options,
                          &job->exec, error)) {
        free(job);
        return false;
    }
    job->route = hawser_route_retain(route);
    LIST_INSERT_HEAD(&jobs->live, job, link);
    jobs->live_count++;
    return true;
}

void exec_jobs_skip(struct exec_jobs *jobs, const struct subject *subject,
                    const hawser_error *error)
{
    hawser_result result = result_not_started(error);
    report(jobs, subject, &result);
}

void exec_jobs_halt(struct exec_jobs *jobs, const char *reason)
{
    if (jobs->halt.code)
        return;
    jobs->halt.code = HAWSER_E_CANCELLED;
    (void)snprintf(jobs->halt.message, sizeof jobs->halt.message, "%s", reason);
}

void exec_jobs_cancel(struct exec_jobs *jobs, const char *reason)
{
    exec_jobs_halt(jobs, reason);
    jobs->interrupted = true;
    /* The newest first, so that stopping one does not admit another. */
    for (struct exec_job *job = LIST_FIRST(&jobs->live); job; job = LIST_NEXT(job, link))
        hawser_exec_cancel(job->exec);
}

static void show_progress(const struct exec_jobs *jobs)
{
    const struct tally *tally = &jobs->tally;
    char of[32] = "";
    if (jobs->expected)
        (void)snprintf(of, sizeof of, " of %zu", jobs->expected);
    progress_show("%zu%s %ss done, %zu failed, %zu running, %s%s", tally->total, of, jobs->noun,
                  tally->total - tally->succeeded, jobs->running,
                  format_duration(clock_ms() - tally->began_ms).text,
                  jobs->interrupted ? "; stopping" : "");
}

bool exec_jobs_wait(struct exec_jobs *jobs, int fd)
{
    struct session *session = jobs->plan->session;
    struct pollfd watched = {fd, POLLIN, 0};
    struct wakeup wakeup = session_wait(session, &watched, 1, -1);
    if (wakeup.stop_signal)
        exec_jobs_cancel(jobs, "not started, because the run was interrupted");
    if (wakeup.stop_again)
        exec_jobs_end(jobs);
    else if (wakeup.tick)
        show_progress(jobs);
    return watched.revents;
}

void exec_jobs_end(struct exec_jobs *jobs)
{
    struct session *session = jobs->plan->session;
    if (session->client)
        jobs->logins = hawser_client_logins(session->client);
    session_stop(session);
    progress_enable(false);
}

void exec_jobs_summarise(struct exec_jobs *jobs)
{
    output_flush();
    if (!output_error())
        tally_report(&jobs->tally, jobs->noun, jobs->logins, jobs->plan->session->settings.json);
}
