#include "transfer/hosts.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

enum { DEFAULT_FILES = 4096, DEFAULT_FILES_PER_HOST = 2048, MEMORY_MS = 120000 };

struct host {
    struct node node;
    struct scheduler_host permits;
    unsigned members;
    struct {
        atomic_uint most;
        _Atomic uint64_t until_ms;
    } refusals[REFUSAL_KINDS];
    char name[];
};

struct hosts {
    pthread_mutex_t lock;
    struct scheduler scheduler;
    struct list all;
    atomic_uint members;
};

static void *create(hawser_client *client)
{
    const hawser_client_options *options = client_options(client);
    struct hosts *hosts = calloc(1, sizeof *hosts);
    if (!hosts)
        return NULL;
    pthread_mutex_init(&hosts->lock, NULL);
    hosts->scheduler.limit = options->max_files ? options->max_files : DEFAULT_FILES;
    hosts->scheduler.host_limit =
        options->max_files_per_host ? options->max_files_per_host : DEFAULT_FILES_PER_HOST;
    return hosts;
}

static void destroy(void *service)
{
    struct hosts *hosts = service;
    LIST_EACH (node, &hosts->all)
        free(CONTAINER_OF(node, struct host, node));
    pthread_mutex_destroy(&hosts->lock);
    free(hosts);
}

void host_remember(struct host *host, enum refusal kind, unsigned most)
{
    host->refusals[kind].most = most;
    host->refusals[kind].until_ms = now_ms() + MEMORY_MS;
}

unsigned host_recall(const struct host *host, enum refusal kind)
{
    uint64_t until_ms = host->refusals[kind].until_ms;
    return until_ms && now_ms() < until_ms ? host->refusals[kind].most : UINT_MAX;
}

static bool worth_keeping(const struct host *host)
{
    for (enum refusal kind = 0; kind < REFUSAL_KINDS; kind++)
        if (host_recall(host, kind) != UINT_MAX)
            return true;
    return host->members;
}

static struct host *enter(struct hosts *hosts, const char *name)
{
    LIST_EACH (node, &hosts->all) {
        struct host *host = CONTAINER_OF(node, struct host, node);
        if (strcmp(host->name, name) == 0) {
            host->members++;
            return host;
        }
        if (!worth_keeping(host)) {
            list_remove(node);
            free(host);
        }
    }
    size_t size = strlen(name) + 1;
    struct host *host = calloc(1, sizeof *host + size);
    if (!host)
        return NULL;
    memcpy(host->name, name, size);
    host->members = 1;
    list_append(&hosts->all, &host->node);
    return host;
}

bool hosts_join(struct membership *membership, struct task *task, const char *const names[2])
{
    static const struct service_type type = {create, NULL, destroy};
    struct hosts *hosts = client_service(worker_client(task->worker), &type);
    if (!hosts)
        return false;
    membership->hosts = hosts;
    membership->task = task;
    hosts->members++;
    pthread_mutex_lock(&hosts->lock);
    struct host *from = membership->host[0] = enter(hosts, names[0]);
    struct host *to = membership->host[1] = enter(hosts, names[1]);
    pthread_mutex_unlock(&hosts->lock);
    if (!from || !to)
        return false;

    membership->job.places[0].host = *names[0] ? &from->permits : &to->permits;
    if (*names[0] && *names[1] && from != to)
        membership->job.places[1].host = &to->permits;
    return true;
}

void hosts_leave(struct membership *membership)
{
    struct hosts *hosts = membership->hosts;
    if (!hosts)
        return;
    if (membership->job.places[0].host)
        hosts_permits(membership, 0, 0);
    pthread_mutex_lock(&hosts->lock);
    for (size_t i = 0; i < COUNT_OF(membership->host); i++)
        if (membership->host[i])
            membership->host[i]->members--;
    pthread_mutex_unlock(&hosts->lock);
    hosts->members--;
    membership->hosts = NULL;
}

unsigned hosts_permits(struct membership *membership, unsigned in_use, unsigned wanted)
{
    struct scheduler *scheduler = &membership->hosts->scheduler;
    struct scheduler_job *job = &membership->job;
    wanted = MAX(wanted, in_use);
    pthread_mutex_lock(&membership->hosts->lock);
    /* The permit of a file that has ended goes round again, but one just granted is kept. */
    unsigned ended = membership->in_use - MIN(in_use, membership->in_use);
    unsigned kept = MIN(job->held - ended, wanted);
    scheduler_release(scheduler, job, job->held - kept);
    scheduler_want(scheduler, job, wanted - kept);
    for (struct scheduler_job *granted; (granted = scheduler_grant(scheduler));)
        if (granted != job)
            task_wake(CONTAINER_OF(granted, struct membership, job)->task);
    unsigned held = job->held;
    pthread_mutex_unlock(&membership->hosts->lock);
    membership->in_use = held;
    return held;
}

unsigned hosts_members(const struct membership *membership)
{
    return membership->hosts->members;
}

unsigned hosts_fair_share(const struct membership *membership)
{
    return MAX(membership->hosts->scheduler.limit / hosts_members(membership), 1);
}
