#include "connection/budget.h"

enum { FIRST_LIMIT_MS = 1000, LONGEST_LIMIT_MS = 16000 };

static struct lease *lease_of(struct node *node)
{
    return node ? CONTAINER_OF(node, struct lease, waiting) : NULL;
}

struct lease *lease_first(const struct list *line)
{
    return lease_of(line->first);
}

void lease_wait(struct lease *lease, struct list *line)
{
    assert(!lease->held);
    /* A newcomer goes last. One that waits again belongs near the front. */
    struct node *before = NULL;
    if (line->last && lease->order < lease_of(line->last)->order) {
        before = line->first;
        while (lease_of(before)->order <= lease->order)
            before = before->next;
    }
    list_insert(line, before, &lease->waiting);
}

void lease_release(struct lease *lease)
{
    list_remove(&lease->waiting);
    if (lease->held)
        lease->held->held--;
    lease->held = NULL;
}

unsigned budget_ceiling(const struct budget *budget, unsigned ceiling, uint64_t now_ms)
{
    if (budget->cap)
        ceiling = MIN(ceiling, budget->cap);
    return now_ms < budget->limit_until_ms ? MIN(ceiling, budget->limit) : ceiling;
}

struct lease *budget_next(const struct budget *budget, struct lease *outsider, unsigned ceiling,
                          uint64_t now_ms)
{
    struct lease *next = lease_first(&budget->line);
    if (!next || (outsider && outsider->order < next->order))
        next = outsider;
    if (!next || budget->held >= budget_ceiling(budget, MAX(ceiling, next->ceiling), now_ms))
        return NULL;
    return next;
}

void budget_grant(struct budget *budget, struct lease *lease)
{
    lease_release(lease);
    lease->held = budget;
    budget->held++;
}

void budget_refused(struct budget *budget, uint64_t now_ms)
{
    if (now_ms >= budget->limit_until_ms) {
        budget->limit_for_ms = CLAMP(2 * budget->limit_for_ms, FIRST_LIMIT_MS, LONGEST_LIMIT_MS);
        budget->limit_until_ms = now_ms + budget->limit_for_ms;
    }
    budget->limit = MAX(budget->held, 1);
}
