/* Carries events to the caller's threads. */
#include "base/error.h"
#include "base/linux.h"
#include "channel/engine.h"
#include "channel/operation.h"

#include <errno.h>
#include <unistd.h>

static _Thread_local bool in_callback;

bool inside_callback(void)
{
    return in_callback;
}

hawser_code events_init(hawser_client *client, hawser_error *error)
{
    client->events.bell = linux_bell_new();
    if (client->events.bell < 0)
        return error_system(error, errno, "cannot make the client's descriptor");
    pthread_mutex_init(&client->events.lock, NULL);
    condition_init(&client->events.main.filled);
    list_append(&client->events.inboxes, &client->events.main.listed);
    return HAWSER_OK;
}

void events_free(hawser_client *client)
{
    close(client->events.bell);
    pthread_cond_destroy(&client->events.main.filled);
    pthread_mutex_destroy(&client->events.lock);
}

static size_t waiting_for(const hawser_client *client, const struct inbox *inbox)
{
    return client->events.announcements.count + inbox->events.count;
}

static void update_bell(hawser_client *client)
{
    bool due = waiting_for(client, &client->events.main) != 0;
    if (!client->events.polled || due == client->events.signalled)
        return;
    client->events.signalled = due;
    if (due)
        linux_bell_ring(client->events.bell);
    else
        linux_bell_silence(client->events.bell);
}

int hawser_client_fd(hawser_client *client)
{
    pthread_mutex_lock(&client->events.lock);
    client->events.polled = true;
    update_bell(client);
    pthread_mutex_unlock(&client->events.lock);
    return client->events.bell;
}

void inbox_add(hawser_client *client, struct inbox *inbox, struct event *event)
{
    list_enqueue(&inbox->events, &event->node);
    pthread_cond_signal(&inbox->filled);
    update_bell(client);
}

bool client_announce(hawser_client *client, struct event *event)
{
    pthread_mutex_lock(&client->events.lock);
    bool accepted = !client_closing(client);
    if (accepted) {
        list_append(&client->events.announcements, &event->node);
        LIST_EACH (node, &client->events.inboxes)
            pthread_cond_signal(&CONTAINER_OF(node, struct inbox, listed)->filled);
        update_bell(client);
    }
    pthread_mutex_unlock(&client->events.lock);
    return accepted;
}

unsigned inbox_run(hawser_client *client, struct inbox *inbox, uint64_t until_ms)
{
    if (!waiting_for(client, inbox))
        condition_wait(&inbox->filled, &client->events.lock, until_ms);
    /* Only those that are here now, so that a busy stream cannot keep the caller from its loop. */
    size_t due = waiting_for(client, inbox);
    unsigned ran = 0;
    for (; ran < due && waiting_for(client, inbox); ran++) {
        struct list *list = &client->events.announcements;
        struct event *event =
            CONTAINER_OF(list_pop(list->first ? list : &inbox->events), struct event, node);
        pthread_mutex_unlock(&client->events.lock);
        in_callback = true;
        event->run(event);
        in_callback = false;
        pthread_mutex_lock(&client->events.lock);
    }
    update_bell(client);
    return ran;
}

unsigned hawser_client_dispatch(hawser_client *client, int timeout_ms)
{
    if (in_callback)
        return 0;
    /* The clock is read in whole milliseconds, so a wait is rounded up, never down. */
    uint64_t until_ms = timeout_ms < 0 ? 0 : now_ms() + (uint64_t)timeout_ms + (timeout_ms > 0);
    unsigned ran;
    pthread_mutex_lock(&client->events.lock);
    do
        ran = inbox_run(client, &client->events.main, until_ms);
    while (!ran && (!until_ms || now_ms() < until_ms));
    pthread_mutex_unlock(&client->events.lock);
    return ran;
}

void events_drain(hawser_client *client)
{
    pthread_mutex_lock(&client->events.lock);
    LIST_EACH (node, &client->events.operations)
        operation_cancel(CONTAINER_OF(node, struct operation, live));
    while (client->events.operations.first || waiting_for(client, &client->events.main))
        inbox_run(client, &client->events.main, 0);
    pthread_mutex_unlock(&client->events.lock);
}
