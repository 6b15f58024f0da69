/* What a client's transfers share, across workers: the file permits, and what has been learnt of
 * each host. */
#ifndef TRANSFER_HOSTS_H
#define TRANSFER_HOSTS_H

#include "channel/client.h"
#include "transfer/scheduler.h"

/* What a host would not give. It is forgotten in time, as other work may have been the cause. */
enum refusal {
    REFUSED_CHANNELS,    /* the most that one connection gave */
    REFUSED_CONNECTIONS, /* the most that it let us have */
    REFUSED_WRITERS,     /* 1 if a file must be written as one ordered stream */
    REFUSAL_KINDS,
};

struct host;

/* One transfer's share. Zero it to begin. */
struct membership {
    struct hosts *hosts;
    struct host *host[2];
    struct task *task;
    struct scheduler_job job;
    unsigned in_use; /* what the last call of hosts_permits returned */
};

/* `names` tell the origin's and the destination's host apart from others; "" is this machine, whose
 * files need a host's permit only if both are. False for lack of memory. */
MUST_CHECK bool hosts_join(struct membership *membership, struct task *task,
                           const char *const names[2]);
/* Safe on one that never joined. */
void hosts_leave(struct membership *membership);

/* Keeps the permits of `in_use` files, asks for enough to have `wanted` in all, and returns how
 * many it holds. The task is woken when it gets more. */
unsigned hosts_permits(struct membership *membership, unsigned in_use, unsigned wanted);
/* How many transfers the client has now, for dividing memory among them. */
unsigned hosts_members(const struct membership *membership);
/* An even share of all permits, so that a few stalled hosts cannot hold them all. */
unsigned hosts_fair_share(const struct membership *membership);

void host_remember(struct host *host, enum refusal kind, unsigned most);
/* UINT_MAX if nothing was refused. */
unsigned host_recall(const struct host *host, enum refusal kind);

#endif
