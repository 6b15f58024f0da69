#include "jobs.h"

#include "output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void jobs_finish(struct jobs *jobs, size_t index, bool succeeded)
{
    jobs->running[index] = NULL;
    jobs->finished++;
    jobs->failed += !succeeded;
    if (jobs->many)
        hosts_finish(jobs->hosts, index, succeeded);
}

void jobs_report(const struct jobs *jobs, const char *host, const hawser_error *error)
{
    if (jobs->session->settings.json) {
        json_t *object = jsonl_new("error");
        jsonl_text(object, "host", host);
        jsonl_error(object, error);
        jsonl_print(object);
    } else if (host && jobs->many) {
        say_error_of(host, error);
    } else {
        say_error("%s", error->message);
    }
}

hawser_error jobs_error(hawser_code code, const char *host, const char *format, ...)
{
    hawser_error error = {.code = code};
    char text[sizeof error.message];
    int used = snprintf(text, sizeof text, "%.200s: ", host);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    hawser_printable(error.hop, sizeof error.hop, host, strlen(host));
    hawser_printable(error.message, sizeof error.message, text, strlen(text));
    return error;
}

static void start(struct jobs *jobs, size_t index)
{
    jobs->running[index] = jobs->start(jobs, index);
    if (!jobs->running[index])
        jobs_finish(jobs, index, false);
}

static void skip(struct jobs *jobs, size_t index)
{
    if (jobs->session->settings.json) {
        json_t *object = jsonl_new("result");
        jsonl_text(object, "host", jobs->hosts->names[index]);
        jsonl_text(object, "outcome", "not_started");
        jsonl_error(object, NULL);
        jsonl_print(object);
    }
    jobs->not_started++;
    jobs->finished++;
    hosts_finish(jobs->hosts, index, false);
}

static void wait_for_jobs(struct jobs *jobs)
{
    struct wakeup wakeup = session_wait(jobs->session, NULL, 0, -1);
    if (wakeup.stop_signal) {
        jobs->hosts->halted = true;
        for (size_t i = 0; i < jobs->count; i++)
            if (jobs->running[i])
                jobs->cancel(jobs->running[i]);
    }
    if (wakeup.stop_again)
        session_stop(jobs->session);
    else if (wakeup.tick && jobs->tick)
        jobs->tick(jobs);
}

static void run_all(struct jobs *jobs, bool many)
{
    jobs->running = must(calloc(jobs->count, sizeof *jobs->running));
    for (size_t i = 0; !many && i < jobs->count; i++)
        start(jobs, i);
    while (jobs->finished < jobs->count) {
        for (size_t index = 0; many && hosts_next(jobs->hosts, &index);)
            (jobs->hosts->halted ? skip : start)(jobs, index);
        if (jobs->finished < jobs->count)
            wait_for_jobs(jobs);
    }
    progress_clear();
    free(jobs->running);
}

int jobs_run(struct jobs *jobs)
{
    struct hosts *hosts = jobs->hosts;
    bool many = jobs->many = hosts_given(hosts);
    if (!many && (hosts->parallel || hosts->max_failures || hosts->failed_to))
        return usage_error("--parallel, --max-failures and --failed-to need -H or --hosts");
    if (many && !hosts_load(hosts, jobs->session->settings.json))
        return EXIT_USAGE;
    if (many)
        jobs->count = hosts->count;
    jobs->session->settings.takes_hosts = true;
    hawser_error error;
    if (session_start(jobs->session, &error)) {
        report_failure(jobs->session->settings.json, &error);
        jobs->not_started = jobs->count;
    } else {
        run_all(jobs, many);
    }
    int status = many ? hosts_close(hosts) : EXIT_SUCCESS;
    return status || jobs->failed || jobs->not_started ? EXIT_FAILURE : EXIT_SUCCESS;
}

void jobs_add_totals(const struct jobs *jobs, json_t *summary)
{
    if (!jobs->many)
        return;
    jsonl_integer(summary, "hosts", (int64_t)jobs->count);
    jsonl_integer(summary, "hosts_failed", (int64_t)jobs->failed);
    jsonl_integer(summary, "hosts_not_started", (int64_t)jobs->not_started);
}

void jobs_say_totals(const struct jobs *jobs)
{
    if (!jobs->many)
        return;
    char rest[48] = "";
    if (jobs->not_started)
        (void)snprintf(rest, sizeof rest, ", %zu not started", jobs->not_started);
    say("%zu host%s: %zu succeeded, %zu failed%s", jobs->count, jobs->count == 1 ? "" : "s",
        jobs->count - jobs->failed - jobs->not_started, jobs->failed, rest);
}
