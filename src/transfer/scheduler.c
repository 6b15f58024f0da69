#include "transfer/scheduler.h"

static size_t host_count(const struct scheduler_job *job)
{
    return job->places[1].host ? 2 : 1;
}

/* A job joins and leaves the lines of both its hosts at once, so all lines agree on the order. */
static void join(struct scheduler *scheduler, struct scheduler_job *job)
{
    for (size_t i = 0; i < host_count(job); i++) {
        struct scheduler_place *place = &job->places[i];
        place->job = job;
        list_enqueue(&place->host->places, &place->node);
        list_enqueue(&scheduler->hosts, &place->host->turn);
    }
}

static void leave(struct scheduler_job *job)
{
    for (size_t i = 0; i < host_count(job); i++) {
        struct scheduler_place *place = &job->places[i];
        list_remove(&place->node);
        if (!place->host->places.first)
            list_remove(&place->host->turn);
    }
}

void scheduler_want(struct scheduler *scheduler, struct scheduler_job *job, unsigned count)
{
    job->wanted = count;
    if (count)
        join(scheduler, job);
    else
        leave(job);
}

void scheduler_release(struct scheduler *scheduler, struct scheduler_job *job, unsigned count)
{
    assert(count <= job->held);
    job->held -= count;
    scheduler->in_use -= count;
    for (size_t i = 0; i < host_count(job); i++)
        job->places[i].host->in_use -= count;
}

/* Each of its hosts has a permit left once every job ahead of it there has had one. */
static bool may_go(const struct scheduler *scheduler, const struct scheduler_job *job)
{
    for (size_t i = 0; i < host_count(job); i++) {
        unsigned needed = job->places[i].host->in_use;
        for (const struct node *node = &job->places[i].node; node; node = node->previous)
            if (++needed > scheduler->host_limit)
                return false;
    }
    return true;
}

static struct scheduler_job *next_of(const struct scheduler *scheduler,
                                     const struct scheduler_host *host)
{
    unsigned needed = host->in_use;
    LIST_EACH (node, &host->places) {
        struct scheduler_job *job = CONTAINER_OF(node, struct scheduler_place, node)->job;
        if (++needed > scheduler->host_limit)
            break;
        if (may_go(scheduler, job))
            return job;
    }
    return NULL;
}

struct scheduler_job *scheduler_grant(struct scheduler *scheduler)
{
    if (scheduler->in_use >= scheduler->limit)
        return NULL;
    LIST_EACH (node, &scheduler->hosts) {
        struct scheduler_job *job =
            next_of(scheduler, CONTAINER_OF(node, struct scheduler_host, turn));
        if (!job)
            continue;
        job->held++;
        scheduler->in_use++;
        for (size_t i = 0; i < host_count(job); i++)
            job->places[i].host->in_use++;
        list_remove(node);
        leave(job);
        if (--job->wanted)
            join(scheduler, job);
        struct scheduler_host *host = CONTAINER_OF(node, struct scheduler_host, turn);
        if (host->places.first)
            list_enqueue(&scheduler->hosts, node);
        return job;
    }
    return NULL;
}
