/* The part that every public handle shares: it works on one worker, reports on the caller's
 * thread, can be cancelled from anywhere, and completes exactly once. Embed it in the handle. */
#ifndef CHANNEL_OPERATION_H
#define CHANNEL_OPERATION_H

#include "channel/client.h"

struct operation;

struct operation_type {
    /* On the worker: once after the start, and whenever `task` is woken, as by a cancel. */
    void (*advance)(struct operation *operation);
    /* Optional. On the caller's thread, after operation_post, and once more before `complete`.
     * It runs beside `advance`, so what the two share needs a lock. */
    void (*deliver)(struct operation *operation);
    /* On the caller's thread, once, after operation_finish. */
    void (*complete)(struct operation *operation);
    /* On any thread, when the last reference goes. Frees the handle. */
    void (*destroy)(struct operation *operation);
};

struct operation {
    hawser_client *client;
    struct task task;
    /* Private. */
    const struct operation_type *type;
    struct inbox *inbox;
    struct event event;
    struct node live;
    refcount references;
    atomic_bool cancelled;
    bool finished, completed;
};

/* Leaves one reference with the caller, to release or to hand out as the public handle. */
void operation_init(struct operation *operation, const struct operation_type *type,
                    hawser_client *client);

/* Accepts the operation, unless the client is closing. If it is refused, only `destroy` runs.
 * Store the public handle first: another thread's dispatch may complete it before this returns. */
MUST_CHECK hawser_code operation_start(struct operation *operation, struct worker *worker,
                                       hawser_error *error);
/* The blocking form: starts it, and runs its callbacks here until it is complete. Refused inside
 * a callback. */
MUST_CHECK hawser_code operation_run(struct operation *operation, struct worker *worker,
                                     hawser_error *error);
/* For a handle that outlives its blocking constructor: as operation_run, but also returns once
 * `settled`, asked after each `deliver`, is true. Later callbacks go to hawser_client_dispatch. */
MUST_CHECK hawser_code operation_run_until(struct operation *operation, struct worker *worker,
                                           bool (*settled)(struct operation *operation),
                                           hawser_error *error);

/* Any thread. Has `deliver` called soon. Posts merge. */
void operation_post(struct operation *operation);
/* On the worker, once nothing there refers to it. Stops its task and has it completed, so it may
 * be freed before this returns. */
void operation_finish(struct operation *operation);

/* Any thread, at any time while a reference is held. */
void operation_cancel(struct operation *operation);
bool operation_cancelled(const struct operation *operation);
void operation_retain(struct operation *operation);
void operation_release(struct operation *operation);

#endif
