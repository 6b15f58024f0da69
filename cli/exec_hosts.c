/* `hawser exec --hosts`: one command on many hosts. */
#include "exec_group.h"
#include "exec_jobs.h"
#include "output.h"
#include "spool.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

struct fleet {
    struct exec_jobs jobs; /* first, so that a callback can find the fleet */
    struct hosts *hosts;
    struct spool *spool;
    struct groups groups;
    bool submitted, refused;
};

static void on_result(struct exec_jobs *jobs, struct exec_job *job, const hawser_result *result)
{
    struct fleet *fleet = (struct fleet *)jobs;
    hosts_finish(fleet->hosts, job->subject.index, succeeded(result));
    /* Otherwise the connections would pile up past --parallel. */
    if (fleet->hosts->count > fleet->hosts->parallel && !jobs->interrupted)
        hawser_client_retire(jobs->plan->session->client, hawser_route_name(job->route), false);
    if (jobs->plan->group && result->outcome != HAWSER_NOT_STARTED) {
        groups_add(&fleet->groups, job->subject.index, job->exec, result);
        job->exec = NULL;
    }
}

static void start_host(struct fleet *fleet, size_t index)
{
    struct exec_jobs *jobs = &fleet->jobs;
    struct subject subject = {index, 0, fleet->hosts->names[index], jobs->plan->shown};
    if (fleet->hosts->halted)
        exec_jobs_halt(jobs, "not started, nor any later host, because --max-failures was reached");
    hawser_error error = jobs->halt;
    hawser_route *route = NULL;
    if (!error.code && !session_route(jobs->plan->session, subject.host, &route, &error)) {
        bool accepted = exec_jobs_start(jobs, &subject, route, &error);
        hawser_route_release(route);
        fleet->refused = !accepted && !fleet->submitted && is_usage_fault(&error);
        fleet->submitted |= accepted;
        if (fleet->refused)
            usage_error("%s", error.message);
        if (accepted || fleet->refused)
            return;
    }
    exec_jobs_skip(jobs, &subject, &error);
    hosts_finish(fleet->hosts, index, false);
}

/* Returns what spool_read last did. */
static ssize_t feed_job(struct spool *spool, struct exec_job *job)
{
    hawser_stream *stream = hawser_exec_stream(job->exec);
    for (;;) {
        const void *bytes = NULL;
        ssize_t size = spool_read(spool, job->input_offset, &bytes);
        if (size < 0)
            return size;
        size_t taken = 0;
        if (size == 0)
            hawser_stream_end(stream);
        else if (hawser_stream_write(stream, bytes, (size_t)size, &taken, NULL) ==
                 HAWSER_E_NO_MEMORY)
            must(NULL);
        job->input_offset += taken;
        job->wants_input = size && taken == (size_t)size;
        if (!job->wants_input)
            return size;
    }
}

/* Returns whether some host waits for more than has been read. */
static bool feed(struct fleet *fleet)
{
    struct exec_jobs *jobs = &fleet->jobs;
    if (!fleet->spool || jobs->interrupted)
        return false;
    bool hungry = false;
    uint64_t slowest = UINT64_MAX;
    for (struct exec_job *job = LIST_FIRST(&jobs->live); job; job = LIST_NEXT(job, link)) {
        ssize_t last = job->wants_input ? feed_job(fleet->spool, job) : 0;
        if (last == SPOOL_FAILED) {
            /* To end the input here would pass a part off as the whole. */
            exec_jobs_cancel(jobs, "not started, because standard input failed");
            return false;
        }
        hungry |= last == SPOOL_WAIT;
        slowest = MIN(slowest, job->input_offset);
    }
    if (fleet->hosts->finished + fleet->hosts->running == fleet->hosts->count)
        spool_forget(fleet->spool, slowest);
    return hungry;
}

static void run(struct fleet *fleet)
{
    struct hosts *hosts = fleet->hosts;
    for (;;) {
        hosts->halted |= fleet->jobs.interrupted;
        for (size_t index; !fleet->refused && hosts_next(hosts, &index);)
            start_host(fleet, index);
        if (fleet->refused || hosts_done(hosts))
            return;
        if (exec_jobs_wait(&fleet->jobs, feed(fleet) ? STDIN_FILENO : -1))
            spool_fill(fleet->spool);
    }
}

int exec_hosts(const struct exec_plan *plan, struct hosts *hosts)
{
    bool fed = !plan->no_input && !hosts_use_stdin(hosts) && !isatty(STDIN_FILENO);
    if (!hosts_load(hosts, plan->session->settings.json))
        return EXIT_USAGE;
    struct fleet fleet = {
        .jobs = {plan, "host", hosts->count, fed, on_result},
        .hosts = hosts,
        .spool = fed ? spool_open() : NULL,
    };
    /* Each host gets one command, so a second session would only be opened to be closed. */
    plan->session->settings.client.spare_channel = false;
    if (exec_jobs_begin(&fleet.jobs)) {
        run(&fleet);
        exec_jobs_end(&fleet.jobs);
        groups_finish(&fleet.groups, hosts->names, plan->session->settings.json);
        if (!fleet.refused)
            exec_jobs_summarise(&fleet.jobs);
    }
    spool_close(fleet.spool);
    int status = hosts_close(hosts);
    return fleet.refused ? EXIT_USAGE : status;
}
