#include "share/tenant.h"

#include "pool/pool.h"

#include <stdlib.h>

static void watch_connections(struct operation *operation)
{
    bool cancelled = operation_cancelled(operation);
    hawser_code code =
        pool_watch_empty(operation->client, cancelled ? NULL : &operation->task, NULL);
    if (cancelled)
        operation_finish(operation);
    else if (!code)
        operation_post(operation);
}

static void complete(struct operation *operation)
{
    (void)operation;
}

static void destroy(struct operation *operation)
{
    struct tenant *tenant = CONTAINER_OF(operation, struct tenant, watcher);
    buffer_free(&tenant->key);
    free(tenant);
}

static struct tenant *tenant_new(struct reader hello)
{
    static const struct operation_type type = {watch_connections, NULL, complete, destroy};
    hawser_client_options options;
    hawser_client_options_init(&options, sizeof options);
    struct codec codec = codec_reading(hello);
    code_options(&codec, &options);
    struct tenant *tenant = codec_whole(&codec) ? calloc(1, sizeof *tenant) : NULL;
    if (!tenant || hawser_client_new(&options, &tenant->client, NULL)) {
        free(tenant);
        return NULL;
    }
    operation_init(&tenant->watcher, &type, tenant->client);
    buffer_add(&tenant->key, hello.at, hello.left);
    struct worker *worker;
    if (tenant->key.failed || pool_watch_empty(tenant->client, NULL, NULL) ||
        client_home(tenant->client, &worker, NULL) ||
        operation_start(&tenant->watcher, worker, NULL)) {
        tenant_free(tenant);
        return NULL;
    }
    return tenant;
}

struct tenant *tenant_for(struct list *tenants, struct reader hello)
{
    LIST_EACH (node, tenants) {
        const struct buffer *key = &tenant_of(node)->key;
        if (key->size == hello.left && memcmp(key->data, hello.at, key->size) == 0)
            return tenant_of(node);
    }
    struct tenant *tenant = tenants->count < MAX_TENANTS ? tenant_new(hello) : NULL;
    if (tenant)
        list_append(tenants, &tenant->node);
    return tenant;
}

void tenant_free(struct tenant *tenant)
{
    list_remove(&tenant->node);
    hawser_client_free(tenant->client);
    operation_release(&tenant->watcher);
}

struct report {
    struct tenant *tenant;
    struct wire *wire;
    hawser_pool_info *info;
    bool tripped;
};

static void report_connection(void *user, const hawser_connection_info *connection)
{
    struct report *report = user;
    report->info->connections += connection->state != HAWSER_CONNECTION_CLOSED;
    report->tripped |= connection->error.code == HAWSER_E_GUARD;
    if (!report->wire)
        return;
    hawser_connection_info info = *connection;
    LIST_EACH (node, &report->tenant->lenders) {
        if (info.state != HAWSER_CONNECTION_CLOSED)
            info.waiters += lender_waiters(lender_at(node), info.host);
    }
    struct codec codec = {0};
    code_connection_info(&codec, &info);
    wire_send(report->wire, MESSAGE_CONNECTION, 0, &codec);
}

bool tenant_report(struct tenant *tenant, struct wire *wire, hawser_pool_info *info)
{
    struct report report = {tenant, wire, info, false};
    if (hawser_client_connections(tenant->client, report_connection, &report, NULL) && wire)
        wire->broken = true;
    info->callers += (unsigned)tenant->lenders.count;
    LIST_EACH (node, &tenant->lenders)
        info->channels += lender_at(node)->channels;
    return report.tripped;
}
