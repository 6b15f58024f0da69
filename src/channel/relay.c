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
    /* Neither use half-closes, so the socket's end is the relay's: a peer that has gone silent must
     * not keep it. A closed channel ends that direction too, but may have more to deliver. */
    if (splice->port && splice_run(splice, task) == PUMP_RUNNING &&
        (splice->up.state == PUMP_RUNNING ||
         channel_facts(splice->channel).state == CHANNEL_CLOSED))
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
