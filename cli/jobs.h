/* The loop of a file command: one job for each host, under the options for many hosts. */
#ifndef CLI_JOBS_H
#define CLI_JOBS_H

#include "hosts.h"
#include "json.h"
#include "session.h"

struct jobs {
    struct session *session;
    struct hosts *hosts; /* if none were given, `count` jobs run at once */
    size_t count;
    /* Returns the job, for `cancel`; or NULL, once reported, if it could not start. One that has
     * started calls jobs_finish from a callback. */
    void *(*start)(struct jobs *jobs, size_t index);
    void (*cancel)(void *job);
    void (*tick)(struct jobs *jobs); /* may be NULL */

    bool many; /* set by jobs_run */
    size_t finished, failed, not_started;
    void **running; /* by index; NULL where none is */
};

/* Loads the hosts, starts the session and runs every job. Returns the exit status. */
int jobs_run(struct jobs *jobs);
void jobs_finish(struct jobs *jobs, size_t index, bool succeeded);

/* Reports what ended all work on a host, which may be NULL. */
void jobs_report(const struct jobs *jobs, const char *host, const hawser_error *error);
/* A failure that the command line itself finds, worded as the library words its own. */
hawser_error jobs_error(hawser_code code, const char *host, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* With many hosts, each adds how they fared to a summary. */
void jobs_add_totals(const struct jobs *jobs, json_t *summary);
void jobs_say_totals(const struct jobs *jobs);

#endif
