#include "channel/relay.h"

#include "channel/pump.h"

#include <stdlib.h>
#include <unistd.h>

struct relay {
    struct task task;
    struct splice splice;
    int socket;
};

static void run(struct task *task)
{
    struct relay *relay = CONTAINER_OF(task, struct relay, task);
    struct splice *splice = &relay->splice;
    if (!splice->port) {
        channel_set_owner(splice->channel, task);
        splice->port = port_own(task, relay->socket);
    }
    /* Neither use half-closes, and a peer that has gone silent must not keep the relay. */
    if (splice->port && splice_run(splice, task) == PUMP_RUNNING &&
        splice->up.state == PUMP_RUNNING)
        return;
    splice_close(splice, true);
    task_stop(task);
    free(relay);
}

bool relay_start(struct worker *worker, struct channel *channel, int socket)
{
    struct relay *relay = malloc(sizeof *relay);
    if (!relay) {
        channel_close(channel);
        close(socket);
        return false;
    }
    *relay = (struct relay){.splice.channel = channel, .socket = socket};
    channel_set_owner(channel, NULL);
    task_init(&relay->task, worker, run);
    task_wake(&relay->task);
    return true;
}
