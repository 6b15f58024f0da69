/* Workers and their tasks.
 *
 * A worker is a libuv loop on a thread of its own. Whatever lives on one has a task: a function
 * that looks at the object's state, does a bounded amount of work and returns. Waking a task is
 * the only kind of message. Wakes merge, and may be spurious, so a task acts on state, not on
 * having been woken. A task with more to do wakes itself, which puts it behind its peers. */
#ifndef CHANNEL_WORKER_H
#define CHANNEL_WORKER_H

#include "base/clock.h"
#include "base/deadlines.h"
#include "base/list.h"

#include <hawser/client.h>

struct worker;

struct task {
    struct worker *worker;
    void (*run)(struct task *task);
    struct node ready;
    struct deadline deadline;
    bool stopped;
};

/* Any thread. The workers run until every task has been stopped. */
void task_init(struct task *task, struct worker *worker, void (*run)(struct task *task));
/* Any thread that knows the task's memory to be valid. Does nothing once it has been stopped. */
void task_wake(struct task *task);
/* On its worker. Wakes it no later than `when_ms`, if that is not 0. Running clears the deadline,
 * so each run names again all that it still waits for. */
void task_wake_by(struct task *task, uint64_t when_ms);

/* On its worker. True once that time has come; until then the task is woken for it. */
bool task_is_due(struct task *task, uint64_t when_ms);
/* On its worker, in its own run too, or anywhere if it was never woken. It will not run again,
 * and may be freed at once. Safe to repeat, and on a zeroed task. */
void task_stop(struct task *task);

hawser_client *worker_client(const struct worker *worker);

#endif
