/* Wakes a task while a descriptor is ready. All calls are made on the task's worker. */
#ifndef CHANNEL_WATCH_H
#define CHANNEL_WATCH_H

#include "channel/worker.h"

enum { WATCH_READ = 1, WATCH_WRITE = 2 };

struct watch;

/* Takes over `fd`, which must be ours alone since it is made non-blocking. On failure it closes
 * `fd`, sets errno and returns NULL. */
struct watch *watch_new(struct task *task, int fd);
int watch_fd(const struct watch *watch);
/* Costs nothing if `events` is what it was. */
void watch_want(struct watch *watch, unsigned events);
/* What has been seen since the last call. An error or hang-up shows as both events. */
unsigned watch_take(struct watch *watch);
/* For an owner who may not come back to an event. watch_expect adds it to those wanted, until it
 * has been seen twice without a watch_came, which takes that event alone. */
void watch_expect(struct watch *watch, unsigned event);
bool watch_came(struct watch *watch, unsigned event);
/* Retires the watcher, then closes the descriptor. Accepts NULL. */
void watch_close(struct watch *watch);

#endif
