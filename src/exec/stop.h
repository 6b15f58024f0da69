/* Stopping a remote process: TERM, then KILL, and only the server's word as proof. */
#ifndef EXEC_STOP_H
#define EXEC_STOP_H

#include "channel/session.h"
#include "exec/group.h"

enum stop_state { STOP_NEW, STOP_TERMINATING, STOP_KILLING };

/* Zero it first. */
struct stop {
    enum stop_state state;
    uint64_t until_ms;
    struct channel *rescue; /* runs `kill` */
    bool rescue_tried, rescue_awaited, in_doubt;
};

/* A session_type's `stop`. `report` is NULL if the command makes none. */
bool stop_advance(struct stop *stop, struct session *session, const struct channel_facts *facts,
                  const struct group_report *report);
void stop_close(struct stop *stop);

/* Tells the background pool how to stop the group, should this process die. NULL revokes that. */
void stop_update_will(struct channel *channel, const struct group_report *report);

#endif
