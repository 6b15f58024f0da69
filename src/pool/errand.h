/* An offloaded job that can be told to give up, as logins and host key checks can. */
#ifndef POOL_ERRAND_H
#define POOL_ERRAND_H

#include "channel/offload.h"

/* Starts zeroed. */
struct errand {
    struct offload job;
    int cancel_fd; /* for `work` to watch */
    bool out;
};

MUST_CHECK hawser_code errand_start(struct errand *errand, void (*work)(struct offload *job),
                                    struct task *task, hawser_error *error);
void errand_cancel(struct errand *errand);
/* True unless it is under way. */
bool errand_over(struct errand *errand);

#endif
