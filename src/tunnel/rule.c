/* One rule: binds its port, here or on the server, keeps it bound, and starts its flows. */
#include "base/error.h"
#include "route/route.h"
#include "tunnel/settings.h"
#include "tunnel/tunnel.h"

#include <stdio.h>
#include <stdlib.h>

enum { ACCEPTS_PER_TURN = 64 };

hawser_code rule_new(hawser_tunnel *tunnel, hawser_rule given, struct rule **rule,
                     hawser_error *error)
{
    struct spec spec;
    hawser_code code = spec_parse(given, &spec, error);
    if (code)
        return code;
    if (spec.listen.kind == ENDPOINT_PORT) {
        bool everywhere =
            given.kind != HAWSER_RULE_REMOTE && setting_is_on(tunnel->route, "GatewayPorts");
        spec.listen.kind = ENDPOINT_HOST;
        (void)snprintf(spec.listen.name, sizeof spec.listen.name, everywhere ? "*" : "localhost");
    }
    size_t text_size = strlen(given.spec) + 1;
    struct rule *made = *rule = malloc(sizeof *made + text_size);
    if (!made)
        return error_no_memory(error);
    *made = (struct rule){
        .tunnel = tunnel,
        .given = {given.kind, memcpy(made + 1, given.spec, text_size)},
        .spec = spec,
        .target_text = endpoint_text(&spec.target),
        .references = 1,
        .port = spec.listen.port,
    };
    return HAWSER_OK;
}

struct rule *rule_retain(struct rule *rule)
{
    refcount_retain(&rule->references);
    return rule;
}

void rule_release(struct rule *rule)
{
    if (refcount_release(&rule->references))
        free(rule);
}

void rule_close(struct rule *rule, const hawser_error *error)
{
    task_stop(&rule->task);
    listener_close(&rule->listener);
    channel_close(rule->channel);
    rule->channel = NULL;
    list_remove(&rule->work);
    report_state(rule, HAWSER_RULE_CLOSED, rule->port, error);
    rule_release(rule);
}

static void fail_to_bind(struct rule *rule, const hawser_error *error)
{
    hawser_tunnel *tunnel = rule->tunnel;
    if (rule->first && tunnel->options.require_rules && !tunnel->error.code)
        tunnel->error = *error;
    rule_close(rule, error);
}

static void report_link_down(struct rule *rule, uint16_t port)
{
    const struct uplink *uplink = &rule->tunnel->uplink;
    if (uplink->generation)
        report_state(rule, HAWSER_RULE_DOWN, port, &uplink->error);
    else
        report_state(rule, HAWSER_RULE_STARTING, port, NULL);
}

static void accept_locally(struct rule *rule)
{
    union address peer;
    int accepted = 0;
    for (int fd; accepted < ACCEPTS_PER_TURN && (fd = listener_accept(&rule->listener, &peer)) >= 0;
         accepted++)
        flow_start_local(rule, fd, &peer);
    if (accepted == ACCEPTS_PER_TURN)
        task_wake(&rule->task);
    if (listener_is_paused(&rule->listener) && !rule->warned) {
        rule->warned = true;
        client_log(rule->tunnel->operation.client, HAWSER_LOG_WARNING,
                   "-%c %s: short of descriptors, so new flows wait for others to end; "
                   "raise the limit with ulimit -n",
                   rule->given.kind, rule->given.spec);
    }
}

static void run_local(struct task *task)
{
    struct rule *rule = CONTAINER_OF(task, struct rule, task);
    hawser_tunnel *tunnel = rule->tunnel;
    if (!rule->listener.count) {
        hawser_error error;
        enum attempt bound =
            listener_bind(&rule->listener, task, &rule->spec.listen, tunnel->route, &error);
        if (bound == ATTEMPT_FAILED)
            fail_to_bind(rule, &error);
        if (bound != ATTEMPT_SUCCEEDED)
            return;
    }
    if (tunnel->uplink.up)
        report_state(rule, HAWSER_RULE_UP, rule->listener.port, NULL);
    else
        report_link_down(rule, rule->listener.port);
    accept_locally(rule);
}

/* A port that the server chose is asked for again, but not insisted on. */
static bool ask_server(struct rule *rule)
{
    hawser_tunnel *tunnel = rule->tunnel;
    const struct endpoint *listen = &rule->spec.listen;
    struct channel_spec spec = {
        .kind = CHANNEL_LISTENER,
        .text = strcmp(listen->name, "*") == 0 ? "" : listen->name,
        .port = rule->refusals ? listen->port : rule->port,
        .connection_id = tunnel->uplink.connection_id,
    };
    rule->channel = channel_new(&spec, &rule->task);
    if (rule->channel)
        source_open(tunnel->source, rule->channel);
    return rule->channel;
}

/* Returns false if that closed the rule. */
static bool after_failure(struct rule *rule, hawser_error *error)
{
    hawser_tunnel *tunnel = rule->tunnel;
    bool lost = error->scope == HAWSER_SCOPE_CONNECTION || error->code == HAWSER_E_CONNECTION_LOST;
    bool at_start = rule->state == HAWSER_RULE_STARTING;
    if (error->code == HAWSER_E_REFUSED || error->code == HAWSER_E_BIND) {
        struct endpoint asked = rule->spec.listen;
        asked.port = rule->port;
        error_at(error, HAWSER_E_BIND, HAWSER_SCOPE_REQUEST, tunnel->route->name,
                 "the server will not listen on %s; %s", endpoint_text(&asked).text,
                 at_start ? "the port may be in use or privileged, or AllowTcpForwarding off"
                          : "the lost session may still hold the port, so trying again");
    }
    if (at_start && !lost) {
        fail_to_bind(rule, error);
        return false;
    }
    rule->retry_ms = uplink_retry_ms(tunnel, rule->refusals++);
    report_state(rule, at_start ? HAWSER_RULE_STARTING : HAWSER_RULE_DOWN, rule->port,
                 at_start ? NULL : error);
    return true;
}

/* Returns false if the rule has closed. */
static bool watch_server(struct rule *rule)
{
    struct channel_facts facts = channel_facts(rule->channel);
    if (facts.state == CHANNEL_OPEN) {
        rule->refusals = 0;
        report_state(rule, HAWSER_RULE_UP, facts.bound_port, NULL);
        int accepted = 0;
        while (accepted < ACCEPTS_PER_TURN && flow_start_remote(rule))
            accepted++;
        if (accepted == ACCEPTS_PER_TURN)
            task_wake(&rule->task);
    }
    if (facts.state != CHANNEL_CLOSED)
        return true;
    hawser_error error;
    if (channel_error(rule->channel, &error) == HAWSER_OK)
        error_at(&error, HAWSER_E_CONNECTION_LOST, HAWSER_SCOPE_CONNECTION,
                 rule->tunnel->route->name, "the server stopped listening");
    channel_close(rule->channel);
    rule->channel = NULL;
    return after_failure(rule, &error);
}

static void run_remote(struct task *task)
{
    struct rule *rule = CONTAINER_OF(task, struct rule, task);
    const struct uplink *uplink = &rule->tunnel->uplink;
    if (!uplink->up || rule->generation != uplink->generation) {
        channel_close(rule->channel);
        rule->channel = NULL;
        rule->generation = uplink->generation;
        rule->refusals = 0;
        rule->retry_ms = 0;
    }
    if (!uplink->up) {
        report_link_down(rule, rule->port);
        return;
    }
    if (!rule->channel && now_ms() >= rule->retry_ms && !ask_server(rule)) {
        hawser_error error;
        error_no_memory(&error);
        if (!after_failure(rule, &error))
            return;
    }
    if ((!rule->channel || watch_server(rule)) && !rule->channel)
        task_wake_by(task, rule->retry_ms);
}

void rule_start(struct rule *rule)
{
    hawser_tunnel *tunnel = rule->tunnel;
    list_append(&tunnel->active, &rule->work);
    task_init(&rule->task, tunnel->operation.task.worker,
              rule->given.kind == HAWSER_RULE_REMOTE ? run_remote : run_local);
    /* At once, so that a port which is taken is known before anyone is asked for a password. */
    rule->task.run(&rule->task);
}
