/* Runs what may block on a thread of its own, so that it waits behind nothing else. Threads are
 * reused, and end when unused. */
#ifndef CHANNEL_OFFLOAD_H
#define CHANNEL_OFFLOAD_H

#include "channel/worker.h"

#include <pthread.h>

/* Zero it before its first use. It may be started again once it has ended. */
struct offload {
    void (*work)(struct offload *job);
    struct task *task;
    struct node waiting;
    bool busy;
};

/* Calls `work` on another thread, then wakes `task`. The job and the task must stay valid until
 * offload_busy is false; nothing interrupts `work`. Fails only if no thread can be had. */
MUST_CHECK hawser_code offload_start(struct offload *job, void (*work)(struct offload *job),
                                     struct task *task, hawser_error *error);
/* Once false, all that `work` wrote can be read. */
bool offload_busy(struct offload *job);

/* Starts a thread that takes none of the process's signals, SIGPIPE included. Returns an errno. */
int thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);
/* The same, for one that nobody joins. */
int thread_start_detached(void *(*run)(void *argument), void *argument);

#endif
