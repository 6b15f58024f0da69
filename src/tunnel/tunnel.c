/* A tunnel as an operation: its making, its rules' comings and goings, and its end. */
#include "tunnel/tunnel.h"

#include "base/error.h"
#include "pool/pool.h"
#include "route/route.h"
#include "tunnel/backoff.h"
#include "tunnel/ledger.h"

#include <stdlib.h>

static const hawser_tunnel_options defaults = {
    .size = sizeof defaults,
    .require_rules = true,
    .heal = true,
    .hold_ms = 30000,
    .max_backoff_ms = 10000,
};

void hawser_tunnel_options_init(hawser_tunnel_options *options, size_t size)
{
    sized_init(options, size, &defaults);
}

static struct rule *next_arrival(hawser_tunnel *tunnel)
{
    pthread_mutex_lock(&tunnel->lock);
    struct node *node = list_pop(&tunnel->arrivals);
    pthread_mutex_unlock(&tunnel->lock);
    return node ? CONTAINER_OF(node, struct rule, work) : NULL;
}

static void close_rules(hawser_tunnel *tunnel)
{
    pthread_mutex_lock(&tunnel->lock);
    tunnel->closed = true;
    pthread_mutex_unlock(&tunnel->lock);
    bool asked_for = !tunnel->error.code || operation_cancelled(&tunnel->operation);
    const hawser_error *error = asked_for ? NULL : &tunnel->error;
    LIST_EACH (node, &tunnel->active)
        rule_close(CONTAINER_OF(node, struct rule, work), error);
    for (struct rule *rule; (rule = next_arrival(tunnel));)
        rule_close(rule, error);
}

/* A rule that was removed lets go of its port before one that was added later asks for it. */
static void update_rules(hawser_tunnel *tunnel)
{
    pthread_mutex_lock(&tunnel->lock);
    size_t arrivals = tunnel->arrivals.count;
    pthread_mutex_unlock(&tunnel->lock);
    LIST_EACH (node, &tunnel->active) {
        struct rule *rule = CONTAINER_OF(node, struct rule, work);
        if (rule->removed)
            rule_close(rule, NULL);
    }
    for (; arrivals && !tunnel->error.code; arrivals--) {
        struct rule *rule = next_arrival(tunnel);
        if (rule->removed)
            rule_close(rule, NULL);
        else
            rule_start(rule);
    }
}

static void tend_rules(hawser_tunnel *tunnel)
{
    bool ready = tunnel->uplink.up;
    LIST_EACH (node, &tunnel->active) {
        struct rule *rule = CONTAINER_OF(node, struct rule, work);
        ready &= !rule->first || rule->state != HAWSER_RULE_STARTING;
        task_wake(&rule->task);
    }
    if (ready && !tunnel->ready) {
        pthread_mutex_lock(&tunnel->lock);
        tunnel->ready = true;
        pthread_mutex_unlock(&tunnel->lock);
        operation_post(&tunnel->operation);
    }
}

static void finish(hawser_tunnel *tunnel)
{
    close_rules(tunnel);
    flows_reset(tunnel);
    channel_close(tunnel->uplink.anchor);
    source_release(tunnel->source);
    tunnel->source = NULL;
    operation_finish(&tunnel->operation);
}

static void advance(struct operation *operation)
{
    hawser_tunnel *tunnel = CONTAINER_OF(operation, hawser_tunnel, operation);
    if (operation_cancelled(operation) && !tunnel->error.code)
        error_at(&tunnel->error, HAWSER_E_CANCELLED, HAWSER_SCOPE_REQUEST, tunnel->route->name,
                 "the tunnel was cancelled");
    if (tunnel->draining)
        close_rules(tunnel);
    update_rules(tunnel);

    bool drained = tunnel->closed && !tunnel->flows.count && !tunnel->held.count;
    if (!tunnel->error.code && !drained)
        uplink_advance(tunnel);
    if (!tunnel->error.code && tunnel->uplink.failed)
        tunnel->error = tunnel->uplink.error;
    if (tunnel->error.code || drained) {
        finish(tunnel);
        return;
    }
    tend_rules(tunnel);
    if (tunnel->uplink.up)
        flows_wake_held(tunnel);
}

static void complete(struct operation *operation)
{
    hawser_tunnel *tunnel = CONTAINER_OF(operation, hawser_tunnel, operation);
    if (tunnel->options.on_done)
        tunnel->options.on_done(tunnel->options.user, tunnel->error.code ? &tunnel->error : NULL);
}

static void destroy(struct operation *operation)
{
    hawser_tunnel *tunnel = CONTAINER_OF(operation, hawser_tunnel, operation);
    for (struct rule *rule; (rule = next_arrival(tunnel));)
        rule_release(rule);
    for (struct node *node; (node = list_pop(&tunnel->rules));)
        rule_release(CONTAINER_OF(node, struct rule, listed));
    source_release(tunnel->source);
    route_release(tunnel->route);
    pthread_mutex_destroy(&tunnel->lock);
    free(tunnel);
}

/* As in ssh, a rule may be given both in the config and on the command line. */
static bool is_repeat(const hawser_tunnel *tunnel, const struct rule *rule)
{
    bool remote = rule->given.kind == HAWSER_RULE_REMOTE;
    if (rule->spec.listen.kind != ENDPOINT_PATH && !rule->spec.listen.port)
        return false;
    LIST_EACH (node, &tunnel->rules) {
        const struct rule *other = CONTAINER_OF(node, struct rule, listed);
        if (remote == (other->given.kind == HAWSER_RULE_REMOTE) &&
            endpoint_equals(&rule->spec.listen, &other->spec.listen) &&
            endpoint_equals(&rule->spec.target, &other->spec.target))
            return true;
    }
    return false;
}

static hawser_code add_rule(hawser_tunnel *tunnel, hawser_rule given, bool first, unsigned *id,
                            hawser_error *error)
{
    struct rule *rule = NULL;
    hawser_code code = rule_new(tunnel, given, &rule, error);
    if (code)
        return code;
    pthread_mutex_lock(&tunnel->lock);
    if (tunnel->closed) {
        code = error_set(error, HAWSER_E_INVALID, "the tunnel takes no more rules");
    } else if (tunnel->rules.count == TUNNEL_MAX_RULES) {
        code = error_set(error, HAWSER_E_LIMIT, "a tunnel has at most %d rules", TUNNEL_MAX_RULES);
    } else if (!first || !is_repeat(tunnel, rule)) {
        rule->id = ++tunnel->last_id;
        rule->first = first;
        list_append(&tunnel->rules, &rule_retain(rule)->listed);
        list_append(&tunnel->arrivals, &rule_retain(rule)->work);
        if (id)
            *id = rule->id;
    }
    pthread_mutex_unlock(&tunnel->lock);
    rule_release(rule);
    return code;
}

static hawser_code add_first_rules(hawser_tunnel *tunnel, hawser_error *error)
{
    static const struct {
        const char *keyword;
        hawser_rule_kind kind;
    } lists[] = {{"LocalForward", HAWSER_RULE_LOCAL},
                 {"DynamicForward", HAWSER_RULE_DYNAMIC},
                 {"RemoteForward", HAWSER_RULE_REMOTE}};
    hawser_code code = HAWSER_OK;
    for (size_t i = 0; !code && i < tunnel->options.rule_count; i++)
        code = add_rule(tunnel, tunnel->options.rules[i], true, NULL, error);
    tunnel->options.rules = NULL;
    for (size_t i = 0; tunnel->options.config_rules && i < COUNT_OF(lists); i++) {
        hawser_rule rule = {.kind = lists[i].kind};
        for (size_t j = 0;
             !code && (rule.spec = hawser_route_setting(tunnel->route, lists[i].keyword, j)); j++)
            code = add_rule(tunnel, rule, true, NULL, error);
    }
    return code;
}

static hawser_code prepare(hawser_tunnel *tunnel, hawser_target target, hawser_error *error)
{
    hawser_client *client = tunnel->operation.client;
    hawser_tunnel_options *options = &tunnel->options;
    if (!target.route && !target.connection)
        return error_set(error, HAWSER_E_INVALID, "a tunnel needs a route or a connection");
    if (options->rule_count && !options->rules)
        return error_set(error, HAWSER_E_INVALID, "rule_count is set, but rules is NULL");
    options->hold_ms = options->hold_ms ? options->hold_ms : defaults.hold_ms;
    options->max_backoff_ms = MAX(options->max_backoff_ms, BACKOFF_FIRST_MS);
    options->heal &= !target.connection;
    if (!(tunnel->ledger = ledger_of(client)))
        return error_no_memory(error);
    hawser_code code = HAWSER_OK;
    if (target.connection)
        tunnel->source = pool_connection_source(target.connection);
    else
        code = pool_private_source(client, target.route, &tunnel->source, error);
    if (code)
        return code;
    tunnel->route = route_retain(tunnel->source->route);
    return add_first_rules(tunnel, error);
}

static bool is_ready(struct operation *operation)
{
    return CONTAINER_OF(operation, hawser_tunnel, operation)->ready_told;
}

static hawser_code submit(hawser_client *client, hawser_target target,
                          const hawser_tunnel_options *options, bool blocking,
                          hawser_tunnel **handle, hawser_error *error)
{
    static const struct operation_type type = {advance, report_deliver, complete, destroy};
    hawser_tunnel *tunnel = calloc(1, sizeof *tunnel);
    if (handle)
        *handle = tunnel;
    if (!tunnel)
        return error_no_memory(error);
    struct operation *operation = &tunnel->operation;
    operation_init(operation, &type, client);
    pthread_mutex_init(&tunnel->lock, NULL);
    tunnel->options = defaults;
    sized_copy(&tunnel->options, sizeof tunnel->options, options);

    operation_retain(operation); /* a callback may release the handle */
    hawser_code code = prepare(tunnel, target, error);
    if (!code && blocking)
        code = operation_run_until(operation, tunnel->source->worker, is_ready, error);
    else if (!code)
        code = operation_start(operation, tunnel->source->worker, error);
    if (!code && blocking && !tunnel->ready_told && tunnel->error.code)
        code = error_copy(error, &tunnel->error);
    if (code && handle)
        *handle = NULL;
    if (code || !handle)
        operation_release(operation);
    operation_release(operation);
    return code;
}

hawser_code hawser_tunnel_open(hawser_client *client, hawser_target target,
                               const hawser_tunnel_options *options, hawser_tunnel **tunnel,
                               hawser_error *error)
{
    return submit(client, target, options, false, tunnel, error);
}

hawser_code hawser_tunnel_connect(hawser_client *client, hawser_target target,
                                  const hawser_tunnel_options *options, hawser_tunnel **tunnel,
                                  hawser_error *error)
{
    return submit(client, target, options, true, tunnel, error);
}

hawser_code hawser_tunnel_add(hawser_tunnel *tunnel, hawser_rule rule, unsigned *id,
                              hawser_error *error)
{
    hawser_code code = add_rule(tunnel, rule, false, id, error);
    if (!code)
        task_wake(&tunnel->operation.task);
    return code;
}

bool hawser_tunnel_remove(hawser_tunnel *tunnel, unsigned id)
{
    bool found = false;
    pthread_mutex_lock(&tunnel->lock);
    LIST_EACH (node, &tunnel->rules) {
        struct rule *rule = CONTAINER_OF(node, struct rule, listed);
        if (rule->id == id && rule->state != HAWSER_RULE_CLOSED)
            found = !atomic_exchange(&rule->removed, true);
    }
    pthread_mutex_unlock(&tunnel->lock);
    task_wake(&tunnel->operation.task);
    return found;
}

void hawser_tunnel_drain(hawser_tunnel *tunnel)
{
    tunnel->draining = true;
    task_wake(&tunnel->operation.task);
}

void hawser_tunnel_cancel(hawser_tunnel *tunnel)
{
    operation_cancel(&tunnel->operation);
}

void hawser_tunnel_release(hawser_tunnel *tunnel)
{
    if (tunnel)
        operation_release(&tunnel->operation);
}
