#include "pool/gate.h"

#include <stdlib.h>

/* sshd's default starts to drop at 10, and others may be logging in too. */
enum { USUAL_WIDTH = 8 };

struct gate {
    struct node listed;
    hawser_route *route;
    unsigned inside, width;
    struct list waiting;
};

static bool same_server(const hawser_route *a, const hawser_route *b)
{
    if (a->port != b->port || strcmp(a->hostname, b->hostname) != 0)
        return false;
    return a->jump && b->jump ? same_server(a->jump, b->jump) : a->jump == b->jump;
}

static void let_in(struct gate *gate)
{
    while (gate->waiting.first && gate->inside < gate->width) {
        struct gate_pass *pass = CONTAINER_OF(list_pop(&gate->waiting), struct gate_pass, waiting);
        pass->inside = true;
        gate->inside++;
        task_wake(pass->task);
    }
}

static struct gate *find_gate(struct pool *pool, hawser_route *route)
{
    LIST_EACH (node, &pool->gates) {
        struct gate *gate = CONTAINER_OF(node, struct gate, listed);
        if (same_server(gate->route, route))
            return gate;
    }
    struct gate *gate = malloc(sizeof *gate);
    if (gate) {
        *gate = (struct gate){.route = route_retain(route), .width = USUAL_WIDTH};
        list_append(&pool->gates, &gate->listed);
    }
    return gate;
}

bool gate_join(struct pool *pool, struct gate_pass *pass, hawser_route *route, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    pass->task = task;
    pass->gate = find_gate(pool, route);
    if (pass->gate) {
        list_append(&pass->gate->waiting, &pass->waiting);
        let_in(pass->gate);
    }
    pthread_mutex_unlock(&pool->lock);
    return pass->gate != NULL;
}

bool gate_is_through(struct pool *pool, struct gate_pass *pass)
{
    pthread_mutex_lock(&pool->lock);
    bool inside = pass->inside;
    pthread_mutex_unlock(&pool->lock);
    return inside;
}

bool gate_dropped(struct pool *pool, struct gate_pass *pass)
{
    struct gate *gate = pass->gate;
    pthread_mutex_lock(&pool->lock);
    unsigned others = --gate->inside;
    gate->width = CLAMP(others, 1, gate->width);
    pass->inside = false;
    list_insert(&gate->waiting, gate->waiting.first, &pass->waiting);
    let_in(gate);
    pthread_mutex_unlock(&pool->lock);
    return others != 0;
}

void gate_leave(struct pool *pool, struct gate_pass *pass)
{
    struct gate *gate = pass->gate;
    if (!gate)
        return;
    pthread_mutex_lock(&pool->lock);
    list_remove(&pass->waiting);
    gate->inside -= pass->inside;
    *pass = (struct gate_pass){0};
    let_in(gate);
    if (!gate->inside) {
        list_remove(&gate->listed);
        route_release(gate->route);
        free(gate);
    }
    pthread_mutex_unlock(&pool->lock);
}
