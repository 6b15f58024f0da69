/* Commands that run side by side, for a batch or for many hosts: their labelled output, their
 * results, progress and interruption. */
#ifndef CLI_EXEC_JOBS_H
#define CLI_EXEC_JOBS_H

#include "exec.h"
#include "exec_report.h"

#include <sys/queue.h>

struct partial_line {
    char *bytes;
    size_t size, capacity;
};

struct exec_job {
    struct exec_jobs *jobs;
    struct subject subject;
    hawser_route *route;
    hawser_exec *exec;
    bool started;
    LIST_ENTRY(exec_job) link;
    /* For whoever supplies the input. */
    uint64_t input_offset;
    bool wants_input;
    /* Private. */
    struct partial_line partial[2];
    char line_label[24];
    char command[];
};

struct exec_jobs {
    const struct exec_plan *plan;
    const char *noun;
    size_t expected; /* 0 if not known */
    bool fed;        /* their input comes by write calls */
    /* Before a result is reported. It may take `job->exec`, leaving NULL. */
    void (*on_result)(struct exec_jobs *jobs, struct exec_job *job, const hawser_result *result);

    LIST_HEAD(, exec_job) live;
    size_t live_count, running;
    struct tally tally;
    bool interrupted;
    hawser_error halt; /* if set, why no more are started */
    /* Private. */
    bool halt_told;
    uint64_t logins;
    size_t partial_bytes;
};

/* Makes the client. False once reported. */
bool exec_jobs_begin(struct exec_jobs *jobs);
/* A batch's command is `subject->command`, and is copied. False, with nothing reported, if the
 * library refused it. */
bool exec_jobs_start(struct exec_jobs *jobs, const struct subject *subject, hawser_route *route,
                     hawser_error *error);
/* Reports a command that was never submitted. */
void exec_jobs_skip(struct exec_jobs *jobs, const struct subject *subject,
                    const hawser_error *error);
/* Starts no more, for that reason, unless there already is one. */
void exec_jobs_halt(struct exec_jobs *jobs, const char *reason);
/* Halts, and stops those that are live. */
void exec_jobs_cancel(struct exec_jobs *jobs, const char *reason);
/* Waits for anything to happen. True if `fd`, unless it is -1, is readable. */
bool exec_jobs_wait(struct exec_jobs *jobs, int fd);
/* Frees the client, which completes any that are live. Safe to repeat. */
void exec_jobs_end(struct exec_jobs *jobs);
/* After exec_jobs_end. */
void exec_jobs_summarise(struct exec_jobs *jobs);

#endif
