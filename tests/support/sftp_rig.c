#include "support/sftp_rig.h"

#include "channel/carrier.h"
#include "channel/client.h"

#include <stdlib.h>

static void leave_waiting(struct source *source, struct channel *channel)
{
    (void)source, (void)channel;
}

void rig_open(struct rig *rig, hawser_client *client)
{
    static const struct source_type type = {.open = leave_waiting};
    static char name[] = "box";
    *rig = (struct rig){.route = {.references = 1, .name = name}};
    rig->source = (struct source){.type = &type, .references = 1, .route = &rig->route};
    if (client_home(client, &rig->source.worker, NULL))
        abort();
    /* Stopped, so that waking it does nothing. */
    task_init(&rig->task, rig->source.worker, NULL);
    task_stop(&rig->task);
    rig->session = sftp_session_new(&rig->source, &(struct channel_spec){0}, NULL, &rig->task);
    if (!rig->session)
        abort();
}

void rig_close(struct rig *rig)
{
    sftp_session_free(rig->session);
    rig->session = NULL;
}

bool rig_feed(struct rig *rig, const void *bytes, size_t size)
{
    struct channel *channel = sftp_session_channel(rig->session);
    if (size && !channel_receive(channel, CHANNEL_OUTPUT, bytes, size))
        abort();
    bool alive;
    do
        alive = sftp_session_run(rig->session);
    while (alive && channel_buffered(channel));
    return alive;
}
