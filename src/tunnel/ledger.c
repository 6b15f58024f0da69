#include "tunnel/ledger.h"

#include "channel/client.h"

#include <pthread.h>
#include <stdlib.h>

struct ledger {
    pthread_mutex_t lock;
    size_t bytes, cap_bytes;
    struct list holders; /* the longest stalled first */
    struct list waiters;
    struct account *warned; /* the first holder, once it has been woken for the cap */
};

static void *create(hawser_client *client)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (ledger) {
        pthread_mutex_init(&ledger->lock, NULL);
        ledger->cap_bytes = MAX(client_options(client)->flow_buffer_bytes, 1);
    }
    return ledger;
}

static void destroy(void *service)
{
    struct ledger *ledger = service;
    pthread_mutex_destroy(&ledger->lock);
    free(ledger);
}

struct ledger *ledger_of(hawser_client *client)
{
    static const struct service_type type = {.create = create, .destroy = destroy};
    return client_service(client, &type);
}

bool ledger_admit(struct ledger *ledger, struct account *account)
{
    pthread_mutex_lock(&ledger->lock);
    bool admitted = ledger->bytes < ledger->cap_bytes;
    if (admitted)
        list_remove(&account->node);
    else
        list_enqueue(&ledger->waiters, &account->node);
    pthread_mutex_unlock(&ledger->lock);
    return admitted;
}

static void wake_those_concerned(struct ledger *ledger)
{
    bool full = ledger->bytes >= ledger->cap_bytes;
    struct account *first = full ? CONTAINER_OF(ledger->holders.first, struct account, node) : NULL;
    if (first && first != ledger->warned)
        task_wake(first->task);
    ledger->warned = first;
    for (struct node *node; !full && (node = list_pop(&ledger->waiters));)
        task_wake(CONTAINER_OF(node, struct account, node)->task);
}

uint64_t ledger_record(struct ledger *ledger, struct account *account, size_t bytes, bool moved,
                       uint64_t now_ms)
{
    pthread_mutex_lock(&ledger->lock);
    if (moved || bytes < account->bytes || !account->bytes) {
        list_remove(&account->node);
        account->moved_ms = now_ms;
    }
    if (bytes)
        list_enqueue(&ledger->holders, &account->node);
    ledger->bytes += bytes - account->bytes;
    account->bytes = bytes;
    wake_those_concerned(ledger);
    bool warned = ledger->warned == account;
    pthread_mutex_unlock(&ledger->lock);
    return warned ? account->moved_ms + LEDGER_GRACE_MS : 0;
}

void ledger_leave(struct ledger *ledger, struct account *account)
{
    ledger_record(ledger, account, 0, false, 0);
}
