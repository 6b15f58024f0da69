/* One forwarded stream, from its client's arrival to its end. A local flow arrives as a socket and
 * opens a channel; a remote one arrives as a channel and opens a socket. */
#include "base/error.h"
#include "base/guard.h"
#include "channel/pump.h"
#include "route/route.h"
#include "tunnel/ledger.h"
#include "tunnel/settings.h"
#include "tunnel/sockets.h"
#include "tunnel/socks.h"
#include "tunnel/tunnel.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

enum { REOPEN_PAUSE_MS = 500 };

/* Below this, what the ledger has for a flow may be out of date. */
#define NOTABLE_BYTES (64 * KIB)

enum stage { GREETING, HELD, OPENING, DIALLING, RUNNING, REFUSING, ENDED, CUT };

/* What is needed only until the flow runs. */
struct setup {
    struct endpoint target;
    union address peer;
    uint64_t deadline_ms;
    struct socks socks;
    hawser_rate_floor floor;
    uint64_t heard_ms;
    unsigned generation; /* of the uplink, when an open last failed with it */
    uint64_t reopen_ms;
    struct local_dial dial;
};

struct flow {
    struct task task;
    struct node node;
    struct rule *rule;
    enum stage stage;
    struct splice splice;
    struct account account;
    struct setup *setup;
};

static bool is_remote(const struct flow *flow)
{
    return flow->rule->given.kind == HAWSER_RULE_REMOTE;
}

static bool uses_socks(const struct flow *flow)
{
    return flow->rule->spec.target.kind == ENDPOINT_NONE;
}

/* What the client has sent, and what it is to be sent, waits where the splice will find it. */
static struct byte_queue *from_client(struct flow *flow)
{
    return is_remote(flow) ? &flow->splice.down.staged : &flow->splice.up.staged;
}

static struct byte_queue *to_client(struct flow *flow)
{
    return is_remote(flow) ? &flow->splice.up.staged : &flow->splice.down.staged;
}

static enum port_result write_to_client(struct flow *flow)
{
    if (!is_remote(flow))
        return port_write(flow->splice.port, to_client(flow));
    channel_write(flow->splice.channel, to_client(flow));
    return PORT_DONE;
}

static enum port_result read_from_client(struct flow *flow)
{
    if (!is_remote(flow))
        return port_read(flow->splice.port, from_client(flow), SOCKS_MAX_MESSAGE_BYTES);
    if (channel_read(flow->splice.channel, CHANNEL_OUTPUT, from_client(flow), 1))
        return PORT_DONE;
    return channel_drained(flow->splice.channel, CHANNEL_OUTPUT) ? PORT_END : PORT_WAIT;
}

static enum stage cut(struct flow *flow, const hawser_error *error)
{
    report_flow_error(flow->rule, error);
    return CUT;
}

/* The target will not be reached. A SOCKS client is told why, and any other is reset. */
static enum stage refuse(struct flow *flow, const hawser_error *error)
{
    report_flow_error(flow->rule, error);
    flow->setup->deadline_ms = now_ms() + flow->rule->tunnel->options.hold_ms;
    bool told = uses_socks(flow) && socks_answer(&flow->setup->socks, error->code, to_client(flow));
    return told ? REFUSING : CUT;
}

static enum stage await_greeting(struct flow *flow, size_t heard_bytes)
{
    struct setup *setup = flow->setup;
    uint64_t now = now_ms();
    if (hawser_rate_floor_record(&setup->floor, heard_bytes, now - setup->heard_ms)) {
        hawser_error error;
        guard_error(&error, client_options(flow->rule->tunnel->operation.client),
                    HAWSER_GUARD_SOCKS_RATE, HAWSER_SCOPE_CHANNEL, "a SOCKS client");
        return cut(flow, &error);
    }
    setup->heard_ms = now;
    if (setup->floor.bytes_per_s)
        task_wake_by(&flow->task, now + setup->floor.grace_ms - setup->floor.waited_ms);
    return GREETING;
}

static enum stage run_greeting(struct flow *flow)
{
    struct setup *setup = flow->setup;
    hawser_tunnel *tunnel = flow->rule->tunnel;
    enum socks_step step = SOCKS_MORE;
    size_t heard_bytes = 0;
    while (step == SOCKS_MORE) {
        size_t had_bytes = from_client(flow)->size;
        enum port_result result = write_to_client(flow);
        if (result == PORT_DONE)
            result = read_from_client(flow);
        if (result == PORT_WAIT)
            return await_greeting(flow, heard_bytes);
        if (result != PORT_DONE)
            return CUT; /* it asked for nothing, as when it only probes the port */
        heard_bytes += from_client(flow)->size - had_bytes;
        step = socks_read(&setup->socks, from_client(flow), to_client(flow), &setup->target);
    }
    hawser_error error;
    setup->deadline_ms = now_ms() + tunnel->options.hold_ms;
    if (step == SOCKS_FAILED) {
        error_set(&error, HAWSER_E_PROTOCOL, "a client %s", setup->socks.fault);
        report_flow_error(flow->rule, &error);
        return REFUSING;
    }
    if (!is_remote(flow) || settings_permit_remote_open(tunnel->route, &setup->target))
        return HELD;
    error_set(&error, HAWSER_E_PERMISSION, "PermitRemoteOpen does not allow %s",
              endpoint_text(&setup->target).text);
    return refuse(flow, &error);
}

/* Stays in the stage until the flow's deadline, and then fails for that reason. */
static enum stage wait_for(struct flow *flow, const char *awaited)
{
    hawser_tunnel *tunnel = flow->rule->tunnel;
    if (!task_is_due(&flow->task, flow->setup->deadline_ms))
        return flow->stage;
    hawser_error error;
    error_at(&error, HAWSER_E_TIMEOUT, HAWSER_SCOPE_CHANNEL, tunnel->route->name,
             "a flow to %s gave up after waiting %g s for %s",
             endpoint_text(&flow->setup->target).text, tunnel->options.hold_ms / 1e3, awaited);
    return refuse(flow, &error);
}

static void move_to(struct flow *flow, struct list *list)
{
    list_remove(&flow->node);
    list_append(list, &flow->node);
}

static enum stage open_channel(struct flow *flow)
{
    hawser_tunnel *tunnel = flow->rule->tunnel;
    const union address *peer = &flow->setup->peer;
    struct channel_spec spec = forward_spec(tunnel->operation.client, &flow->setup->target);
    char origin[INET6_ADDRSTRLEN];
    if (uv_ip_name(&peer->any, origin, sizeof origin) == 0) {
        spec.origin_host = origin;
        spec.origin_port = address_port(peer);
    }
    if (!(flow->splice.channel = channel_new(&spec, &flow->task))) {
        hawser_error error;
        error_no_memory(&error);
        return refuse(flow, &error);
    }
    source_open(tunnel->source, flow->splice.channel);
    return OPENING;
}

static enum stage run_held(struct flow *flow)
{
    hawser_tunnel *tunnel = flow->rule->tunnel;
    const struct setup *setup = flow->setup;
    bool too_soon = setup->generation == tunnel->uplink.generation && now_ms() < setup->reopen_ms;
    if (!is_remote(flow) && (!tunnel->uplink.up || too_soon)) {
        move_to(flow, &tunnel->held);
        task_wake_by(&flow->task, too_soon ? setup->reopen_ms : 0);
        return wait_for(flow, "a connection");
    }
    move_to(flow, &tunnel->flows);
    if (!ledger_admit(tunnel->ledger, &flow->account))
        return wait_for(flow, "room in the flows' buffers");
    return is_remote(flow) ? DIALLING : open_channel(flow);
}

static void drop_setup(struct flow *flow)
{
    if (flow->setup)
        local_dial_clear(&flow->setup->dial);
    free(flow->setup);
    flow->setup = NULL;
}

static enum stage begin_running(struct flow *flow)
{
    /* These came with the greeting, so no pump has counted them. */
    *(is_remote(flow) ? &flow->rule->bytes_in : &flow->rule->bytes_out) += from_client(flow)->size;
    if (uses_socks(flow) && !socks_answer(&flow->setup->socks, HAWSER_OK, to_client(flow))) {
        hawser_error error;
        error_no_memory(&error);
        return cut(flow, &error);
    }
    if (is_remote(flow))
        channel_confirm(flow->splice.channel);
    drop_setup(flow);
    return RUNNING;
}

/* No byte is handed over before the channel is open, so another may take its place. */
static enum stage run_opening(struct flow *flow)
{
    struct channel_facts facts = channel_facts(flow->splice.channel);
    if (facts.state == CHANNEL_WAITING)
        return wait_for(flow, "the server to connect");
    hawser_error error;
    if (facts.started || channel_error(flow->splice.channel, &error) == HAWSER_OK)
        return begin_running(flow);
    channel_close(flow->splice.channel);
    flow->splice.channel = NULL;
    if (error.scope != HAWSER_SCOPE_CONNECTION)
        return refuse(flow, &error);
    uplink_note_failure(flow->rule->tunnel, &error);
    flow->setup->generation = flow->rule->tunnel->uplink.generation;
    flow->setup->reopen_ms = now_ms() + REOPEN_PAUSE_MS;
    return HELD;
}

static enum stage run_dialling(struct flow *flow)
{
    hawser_error error;
    if (channel_error(flow->splice.channel, &error) != HAWSER_OK)
        return cut(flow, &error);
    enum attempt attempt =
        local_dial_run(&flow->setup->dial, &flow->task, &flow->setup->target,
                       flow->rule->tunnel->route->address_family, &flow->splice.port, &error);
    if (attempt == ATTEMPT_WAITS)
        return wait_for(flow, "its target to answer");
    return attempt == ATTEMPT_SUCCEEDED ? begin_running(flow) : refuse(flow, &error);
}

/* A local peer that hangs up, or a target that does, is no failure of the tunnel. */
static enum stage after_cut(struct flow *flow)
{
    hawser_error error;
    if (flow->splice.up.error_number == ENOMEM)
        error_no_memory(&error);
    else if (channel_error(flow->splice.channel, &error) == HAWSER_OK)
        return CUT;
    return cut(flow, &error);
}

static enum stage run_running(struct flow *flow)
{
    struct splice *splice = &flow->splice;
    hawser_tunnel *tunnel = flow->rule->tunnel;
    enum pump_state state = splice_run(splice, &flow->task);
    bool moved = splice->up.bytes || splice->down.bytes;
    if (moved) {
        flow->rule->bytes_out += splice->up.bytes;
        flow->rule->bytes_in += splice->down.bytes;
        splice->up.bytes = splice->down.bytes = 0;
    }
    if (state != PUMP_RUNNING)
        return state == PUMP_ENDED ? ENDED : after_cut(flow);

    size_t held_bytes = channel_buffered(splice->channel) + splice->down.staged.size;
    /* Asking has us woken once what was written has left, to put the ledger right. */
    if (held_bytes >= NOTABLE_BYTES && channel_flushed(splice->channel))
        held_bytes = channel_buffered(splice->channel) + splice->down.staged.size;
    uint64_t reset_ms = ledger_record(tunnel->ledger, &flow->account, held_bytes, moved, now_ms());
    if (!reset_ms || !task_is_due(&flow->task, reset_ms))
        return RUNNING;
    hawser_error error;
    error_at(&error, HAWSER_E_LIMIT, HAWSER_SCOPE_CHANNEL, tunnel->route->name,
             "reset the flow that had been stalled longest, as all flows together held %zu MiB",
             client_options(tunnel->operation.client)->flow_buffer_bytes / MIB);
    return cut(flow, &error);
}

static enum stage run_refusing(struct flow *flow)
{
    enum port_result result = write_to_client(flow);
    if (is_remote(flow) && !channel_flushed(flow->splice.channel))
        result = PORT_WAIT;
    if (result == PORT_WAIT && !task_is_due(&flow->task, flow->setup->deadline_ms))
        return REFUSING;
    return result == PORT_DONE ? ENDED : CUT;
}

static void flow_free(struct flow *flow)
{
    hawser_tunnel *tunnel = flow->rule->tunnel;
    flow->rule->flows -= flow->splice.port || flow->splice.channel;
    if (flow->stage == ENDED && flow->splice.port)
        socket_allow_end(port_fd(flow->splice.port));
    splice_close(&flow->splice, flow->stage == ENDED);
    ledger_leave(tunnel->ledger, &flow->account);
    drop_setup(flow);
    task_stop(&flow->task);
    list_remove(&flow->node);
    rule_release(flow->rule);
    free(flow);
    if (tunnel->draining)
        task_wake(&tunnel->operation.task);
}

static void flow_run(struct task *task)
{
    static enum stage (*const stages[])(struct flow * flow) = {
        [GREETING] = run_greeting, [HELD] = run_held,       [OPENING] = run_opening,
        [DIALLING] = run_dialling, [RUNNING] = run_running, [REFUSING] = run_refusing,
    };
    struct flow *flow = CONTAINER_OF(task, struct flow, task);
    while (flow->stage < ENDED) {
        enum stage next = stages[flow->stage](flow);
        if (next == flow->stage)
            return;
        flow->stage = next;
    }
    flow_free(flow);
}

/* NULL for lack of memory. */
static struct flow *flow_new(struct rule *rule)
{
    hawser_tunnel *tunnel = rule->tunnel;
    struct flow *flow = malloc(sizeof *flow);
    struct setup *setup = malloc(sizeof *setup);
    if (!flow || !setup) {
        free(flow);
        free(setup);
        return NULL;
    }
    uint64_t now = now_ms();
    *setup = (struct setup){
        .target = rule->spec.target,
        .deadline_ms = now + tunnel->options.hold_ms,
        .floor = guard_floor(client_options(tunnel->operation.client), HAWSER_GUARD_SOCKS_RATE),
        .heard_ms = now,
    };
    *flow = (struct flow){.rule = rule_retain(rule), .account.task = &flow->task, .setup = setup};
    flow->stage = uses_socks(flow) ? GREETING : HELD;
    task_init(&flow->task, rule->task.worker, flow_run);
    list_append(&tunnel->flows, &flow->node);
    return flow;
}

static void report_no_memory(struct rule *rule)
{
    hawser_error error;
    error_no_memory(&error);
    report_flow_error(rule, &error);
}

void flow_start_local(struct rule *rule, int socket, const union address *peer)
{
    rule->flows_total++;
    struct flow *flow = flow_new(rule);
    if (flow && (flow->splice.port = port_own(&flow->task, socket))) {
        flow->setup->peer = *peer;
        rule->flows++;
        flow_run(&flow->task);
        return;
    }
    report_no_memory(rule);
    if (flow)
        flow_free(flow);
    else
        close(socket);
}

bool flow_start_remote(struct rule *rule)
{
    /* The channel's owner must exist before it is known whether there is a channel. */
    struct flow *flow = flow_new(rule);
    struct channel *channel = channel_accept(rule->channel, flow ? &flow->task : &rule->task);
    rule->flows_total += channel != NULL;
    if (flow && channel) {
        flow->splice.channel = channel;
        rule->flows++;
        if (uses_socks(flow))
            channel_confirm(channel);
        flow_run(&flow->task);
    } else if (flow) {
        flow_free(flow);
    } else if (channel) {
        report_no_memory(rule);
        channel_close(channel);
    }
    return channel != NULL;
}

void flows_wake_held(hawser_tunnel *tunnel)
{
    LIST_EACH (node, &tunnel->held)
        task_wake(&CONTAINER_OF(node, struct flow, node)->task);
}

void flows_reset(hawser_tunnel *tunnel)
{
    for (struct node *node; (node = list_pop(&tunnel->flows)) || (node = list_pop(&tunnel->held));)
        flow_free(CONTAINER_OF(node, struct flow, node));
}
