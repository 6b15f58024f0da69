/* hawser_flow: a forwarded stream that the caller reads and writes, with no listener. */
#include "base/error.h"
#include "channel/stream.h"
#include "route/route.h"
#include "share/target.h"
#include "tunnel/tunnel.h"

#include <stdlib.h>

struct hawser_flow {
    struct operation operation;
    hawser_flow_options options;
    struct endpoint target;
    struct source *source;
    struct channel *channel;
    hawser_stream stream;
    atomic_bool opened;
    bool open_told;
    hawser_error error;
};

static const hawser_flow_options defaults = {.size = sizeof defaults, .io = STREAM_IO_DEFAULTS};

void hawser_flow_options_init(hawser_flow_options *options, size_t size)
{
    sized_init(options, size, &defaults);
}

static bool open_channel(hawser_flow *flow)
{
    struct channel_spec spec = forward_spec(flow->operation.client, &flow->target);
    spec.wait_ms = flow->options.wait_ms;
    flow->channel = channel_new(&spec, &flow->operation.task);
    if (flow->channel)
        source_open(flow->source, flow->channel);
    return flow->channel;
}

/* Returns true once it is over, having set the error if there is one. */
static bool step(hawser_flow *flow)
{
    const char *host = flow->source->route->name;
    if (operation_cancelled(&flow->operation))
        return error_at(&flow->error, HAWSER_E_CANCELLED, HAWSER_SCOPE_REQUEST, host,
                        "the flow to %s was cancelled", endpoint_text(&flow->target).text);
    if (!flow->channel && !open_channel(flow))
        return error_no_memory(&flow->error);

    bool delivered = stream_advance(&flow->stream, flow->channel);
    struct channel_facts facts = channel_facts(flow->channel);
    if (facts.started && !atomic_exchange(&flow->opened, true))
        operation_post(&flow->operation);
    if (flow->stream.failure.code)
        return error_copy(&flow->error, &flow->stream.failure);
    if (!delivered)
        return false;
    if (facts.ended && flow->options.end_with_output)
        return true;
    if (channel_error(flow->channel, &flow->error) != HAWSER_OK)
        return true;
    if (!facts.ended)
        return error_at(&flow->error, HAWSER_E_IO, HAWSER_SCOPE_CHANNEL, host,
                        "the server cut the flow to %s short", endpoint_text(&flow->target).text);
    return facts.state == CHANNEL_CLOSED;
}

static void advance(struct operation *operation)
{
    hawser_flow *flow = CONTAINER_OF(operation, hawser_flow, operation);
    if (!step(flow))
        return;
    stream_close(&flow->stream);
    channel_close(flow->channel);
    source_release(flow->source);
    flow->source = NULL;
    operation_finish(operation);
}

static void deliver(struct operation *operation)
{
    hawser_flow *flow = CONTAINER_OF(operation, hawser_flow, operation);
    if (flow->opened && !flow->open_told) {
        flow->open_told = true;
        if (flow->options.on_open)
            flow->options.on_open(flow->options.user);
    }
    stream_deliver(&flow->stream);
}

static void complete(struct operation *operation)
{
    hawser_flow *flow = CONTAINER_OF(operation, hawser_flow, operation);
    if (flow->options.on_done)
        flow->options.on_done(flow->options.user, flow->error.code ? &flow->error : NULL);
}

static void destroy(struct operation *operation)
{
    hawser_flow *flow = CONTAINER_OF(operation, hawser_flow, operation);
    stream_destroy(&flow->stream);
    source_release(flow->source);
    free(flow);
}

/* Whatever it returns, `*made` is NULL or must be released. */
static hawser_code flow_new(hawser_client *client, hawser_target target,
                            const hawser_flow_options *options, hawser_flow **made,
                            hawser_error *error)
{
    static const struct operation_type type = {advance, deliver, complete, destroy};
    hawser_flow *flow = *made = calloc(1, sizeof *flow);
    if (!flow)
        return error_no_memory(error);
    operation_init(&flow->operation, &type, client);
    flow->options = defaults;
    sized_copy(&flow->options, sizeof flow->options, options);
    hawser_code code =
        stream_init(&flow->stream, &flow->operation, &flow->options.io, flow->options.user, error);
    if (!code)
        code = endpoint_parse(flow->options.address, false, &flow->target, error);
    return code ? code : target_source(client, target, &flow->source, error);
}

hawser_code hawser_flow_open(hawser_client *client, hawser_target target,
                             const hawser_flow_options *options, hawser_flow **flow,
                             hawser_error *error)
{
    hawser_flow *made = NULL;
    hawser_code code = flow_new(client, target, options, &made, error);
    if (flow)
        *flow = made;
    if (!code)
        code = operation_start(&made->operation, made->source->worker, error);
    if (code && flow)
        *flow = NULL;
    if (code || !flow)
        hawser_flow_release(made);
    return code;
}

hawser_code hawser_flow_run(hawser_client *client, hawser_target target,
                            const hawser_flow_options *options, hawser_error *error)
{
    hawser_flow *flow = NULL;
    hawser_code code = flow_new(client, target, options, &flow, error);
    if (!code)
        code = operation_run(&flow->operation, flow->source->worker, error);
    if (!code && flow->error.code)
        code = error_copy(error, &flow->error);
    hawser_flow_release(flow);
    return code;
}

hawser_stream *hawser_flow_stream(hawser_flow *flow)
{
    return &flow->stream;
}

void hawser_flow_cancel(hawser_flow *flow)
{
    operation_cancel(&flow->operation);
}

void hawser_flow_release(hawser_flow *flow)
{
    if (flow)
        operation_release(&flow->operation);
}
