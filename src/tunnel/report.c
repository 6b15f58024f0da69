/* What the caller learns of a tunnel's rules. No lock is held while a callback runs. */
#include "tunnel/tunnel.h"

#include <stdlib.h>

struct report {
    struct node node;
    struct rule *rule;
    hawser_error error;
};

const char *hawser_rule_state_name(hawser_rule_state state)
{
    static const char *const names[] = {
        [HAWSER_RULE_STARTING] = "starting",
        [HAWSER_RULE_UP] = "up",
        [HAWSER_RULE_DOWN] = "down",
        [HAWSER_RULE_CLOSED] = "closed",
    };
    return (size_t)state < COUNT_OF(names) ? names[state] : "unknown";
}

void report_state(struct rule *rule, hawser_rule_state state, uint16_t port,
                  const hawser_error *error)
{
    static const hawser_error none;
    hawser_tunnel *tunnel = rule->tunnel;
    if (!error)
        error = &none;
    bool news = state != rule->state || strcmp(error->message, rule->error.message) != 0;
    if (!news && port == rule->port)
        return;
    if (rule->state == HAWSER_RULE_STARTING)
        task_wake(&tunnel->operation.task);
    pthread_mutex_lock(&tunnel->lock);
    rule->state = state;
    rule->port = port;
    rule->error = *error;
    rule->changed |= state != HAWSER_RULE_STARTING;
    pthread_mutex_unlock(&tunnel->lock);
    operation_post(&tunnel->operation);
}

void report_flow_error(struct rule *rule, const hawser_error *error)
{
    hawser_tunnel *tunnel = rule->tunnel;
    rule->flows_failed++;
    if (!tunnel->options.on_flow_error)
        return;
    pthread_mutex_lock(&tunnel->lock);
    bool room = tunnel->reports.count < TUNNEL_MAX_REPORTS;
    struct report *report = room ? malloc(sizeof *report) : NULL;
    if (report) {
        *report = (struct report){.rule = rule_retain(rule), .error = *error};
        list_append(&tunnel->reports, &report->node);
    }
    pthread_mutex_unlock(&tunnel->lock);
    operation_post(&tunnel->operation);
}

/* With the lock held. */
static hawser_rule_info describe(const struct rule *rule)
{
    return (hawser_rule_info){
        .size = sizeof(hawser_rule_info),
        .id = rule->id,
        .rule = rule->given,
        .state = rule->state,
        .address = rule->spec.listen.name,
        .port = rule->port,
        .target = rule->spec.target.kind == ENDPOINT_NONE ? NULL : rule->target_text.text,
        .flows = rule->flows,
        .flows_total = rule->flows_total,
        .flows_failed = rule->flows_failed,
        .bytes_out = rule->bytes_out,
        .bytes_in = rule->bytes_in,
        .error = rule->error,
    };
}

/* A reference to the first rule after `info->id`, which it describes there. */
static struct rule *next_rule(hawser_tunnel *tunnel, bool take_changes, hawser_rule_info *info)
{
    struct rule *found = NULL;
    pthread_mutex_lock(&tunnel->lock);
    for (struct node *node = tunnel->rules.first; node && !found; node = node->next) {
        struct rule *rule = CONTAINER_OF(node, struct rule, listed);
        if (rule->id > info->id && (rule->changed || !take_changes))
            found = rule;
    }
    if (found) {
        *info = describe(found);
        found->changed &= !take_changes;
        if (take_changes && found->state == HAWSER_RULE_CLOSED && !tunnel->closed)
            list_remove(&found->listed); /* and the list's reference passes on */
        else
            rule_retain(found);
    }
    pthread_mutex_unlock(&tunnel->lock);
    return found;
}

static void visit_rules(hawser_tunnel *tunnel, bool take_changes,
                        void (*visit)(void *user, const hawser_rule_info *info), void *user)
{
    hawser_rule_info info = {0};
    for (struct rule *rule; (rule = next_rule(tunnel, take_changes, &info)); rule_release(rule))
        if (visit)
            visit(user, &info);
}

void hawser_tunnel_rules(hawser_tunnel *tunnel,
                         void (*visit)(void *user, const hawser_rule_info *info), void *user)
{
    visit_rules(tunnel, false, visit, user);
}

static bool deliver_flow_error(hawser_tunnel *tunnel)
{
    hawser_rule_info info;
    pthread_mutex_lock(&tunnel->lock);
    struct node *node = list_pop(&tunnel->reports);
    struct report *report = node ? CONTAINER_OF(node, struct report, node) : NULL;
    if (report)
        info = describe(report->rule);
    pthread_mutex_unlock(&tunnel->lock);
    if (!report)
        return false;
    tunnel->options.on_flow_error(tunnel->options.user, &info, &report->error);
    rule_release(report->rule);
    free(report);
    return true;
}

void report_deliver(struct operation *operation)
{
    hawser_tunnel *tunnel = CONTAINER_OF(operation, hawser_tunnel, operation);
    const hawser_tunnel_options *options = &tunnel->options;
    pthread_mutex_lock(&tunnel->lock);
    bool ready = tunnel->ready;
    pthread_mutex_unlock(&tunnel->lock);

    visit_rules(tunnel, true, options->on_rule, options->user);
    if (ready && !atomic_exchange(&tunnel->ready_told, true) && options->on_ready)
        options->on_ready(options->user);
    for (int i = 0; i < TUNNEL_MAX_REPORTS && deliver_flow_error(tunnel); i++) {
    }
}
