/* File permits: who may begin copying another file. No I/O, and no lock of its own.
 *
 * Permits are given one at a time, to each host in turn and to each job of a host in turn. A job
 * with two hosts gets a permit of both at once or of neither, so jobs cannot deadlock; while it
 * waits, those behind it leave a permit free on each, so it cannot starve. */
#ifndef TRANSFER_SCHEDULER_H
#define TRANSFER_SCHEDULER_H

#include "base/list.h"

/* Each of these starts zeroed, but for the limits and a job's hosts. */
struct scheduler {
    unsigned limit, host_limit;
    unsigned in_use;
    struct list hosts; /* those with a job that wants a permit */
};

struct scheduler_host {
    unsigned in_use;
    struct list places;
    struct node turn;
};

struct scheduler_job {
    struct scheduler_place {
        struct scheduler_host *host; /* the second is NULL, or differs from the first */
        struct scheduler_job *job;
        struct node node;
    } places[2];
    unsigned wanted, held;
};

/* Sets how many more the job wants. If it was waiting already, it keeps its place. */
void scheduler_want(struct scheduler *scheduler, struct scheduler_job *job, unsigned count);
void scheduler_release(struct scheduler *scheduler, struct scheduler_job *job, unsigned count);
/* Gives out one permit and returns who got it, or NULL if nobody can have one. */
struct scheduler_job *scheduler_grant(struct scheduler *scheduler);

#endif
