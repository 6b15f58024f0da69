#include "base/error.h"
#include "channel/modes.h"
#include "exec/command.h"
#include "exec/output.h"
#include "exec/stop.h"
#include "route/route.h"
#include "share/target.h"

#include <stdlib.h>

#define CAPTURE_BYTES (16 * MIB)

enum { RUN_MAX_TIMEOUT_S = 900, RUN_LINGER_MS = 2000 };

struct hawser_exec {
    struct session session;
    struct output outputs[2];
    struct group_report report;
    bool reports_group, reports_if_signals_ignored, has_will;
    struct stop stop;
};

static hawser_exec *exec_of(struct session *session)
{
    return CONTAINER_OF(session, hawser_exec, session);
}

static bool makes_report(const hawser_exec *exec)
{
    return exec->reports_group || (exec->reports_if_signals_ignored &&
                                   channel_facts(exec->session.channel).signals_ignored);
}

static bool filter(hawser_stream *stream, hawser_output which, struct byte_queue *bytes, bool last)
{
    hawser_exec *exec = exec_of(CONTAINER_OF(stream, struct session, stream));
    bool kept = true;
    if (which == HAWSER_STDOUT && !exec->report.over && makes_report(exec))
        kept = group_report_filter(&exec->report, bytes, last);
    if (stream->input_held && exec->report.over) {
        stream->input_held = false;
        task_wake(&exec->session.operation.task);
    }
    return output_filter(&exec->outputs[which], bytes, last) && kept;
}

static void advance(struct session *session, const struct channel_facts *facts)
{
    hawser_exec *exec = exec_of(session);
    bool has_will = exec->report.id && !session_has_status(facts);
    if (has_will != exec->has_will)
        stop_update_will(session->channel, has_will ? &exec->report : NULL);
    exec->has_will = has_will;
}

static bool stop(struct session *session, const struct channel_facts *facts)
{
    hawser_exec *exec = exec_of(session);
    return stop_advance(&exec->stop, session, facts, makes_report(exec) ? &exec->report : NULL);
}

static void finish(struct session *session)
{
    hawser_exec *exec = exec_of(session);
    stop_close(&exec->stop);
    session->result.out = output_capture(&exec->outputs[HAWSER_STDOUT]);
    session->result.err = output_capture(&exec->outputs[HAWSER_STDERR]);
}

static void destroy(struct session *session)
{
    hawser_exec *exec = exec_of(session);
    for (size_t i = 0; i < COUNT_OF(exec->outputs); i++)
        output_close(&exec->outputs[i]);
    free(exec);
}

static hawser_code init_session(hawser_exec *exec, hawser_client *client, struct source *source,
                                const hawser_exec_options *options, const struct command_line *line,
                                hawser_error *error)
{
    static const struct session_type type = {advance, stop, finish, destroy};
    unsigned char modes[MODES_MAX_BYTES];
    struct channel_spec spec = {
        .kind = CHANNEL_EXEC,
        .text = line->text.data,
        .text_if_signals_ignored = line->text_if_signals_ignored.data,
        .environment = (const char *const *)source->route->environment.items,
        .terminal = options->terminal,
        .size = {options->columns, options->rows},
        .modes = modes,
        .modes_size = modes_encode(options->modes, modes),
        .forward_agent = true,
        .interactive = options->terminal,
        .wait_ms = options->wait_ms,
        .max_connections = client_max_connections(client, 0),
    };
    struct session_options settings = {
        .noun = "command",
        .timeout_ms = options->timeout_ms,
        .linger_ms = options->linger_ms,
        .user = options->user,
        .on_start = options->on_start,
        .on_status = options->on_status,
        .on_done = options->on_done,
    };
    return session_prepare(&exec->session, &type, client, source, &spec, &options->io, &settings,
                           error);
}

static hawser_code init_streams(hawser_exec *exec, const hawser_exec_options *options,
                                const struct command_line *line, hawser_error *error)
{
    hawser_stream *stream = &exec->session.stream;
    stream->filter = filter;
    stream->input_held = line->awaits_report;
    exec->reports_group = line->reports_group;
    exec->reports_if_signals_ignored = line->text_if_signals_ignored.size;
    if (!stream_put_first(stream, line->preamble.data, line->preamble.size))
        return error_no_memory(error);
    size_t cap_bytes = options->max_output_bytes;
    if (cap_bytes == SIZE_MAX && options->capture)
        cap_bytes = CAPTURE_BYTES;
    hawser_code code = HAWSER_OK;
    for (size_t i = 0; !code && i < COUNT_OF(exec->outputs); i++)
        code = output_open(&exec->outputs[i], cap_bytes, options->charset, options->capture, error);
    return code;
}

static hawser_code exec_of_line(hawser_client *client, hawser_target target,
                                const hawser_exec_options *options, const struct command_line *line,
                                hawser_exec **made, hawser_error *error)
{
    struct source *source;
    hawser_code code = target_source(client, target, &source, error);
    if (code)
        return code;
    hawser_exec *exec = calloc(1, sizeof *exec);
    if (!exec) {
        source_release(source);
        return error_no_memory(error);
    }
    code = init_session(exec, client, source, options, line, error);
    if (!code)
        code = init_streams(exec, options, line, error);
    if (code)
        operation_release(&exec->session.operation);
    else
        *made = exec;
    return code;
}

static hawser_code exec_new(hawser_client *client, hawser_target target,
                            const hawser_exec_options *given, hawser_exec **exec,
                            hawser_error *error)
{
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    sized_copy(&options, sizeof options, given);
    struct command_line line = {0};
    hawser_code code = command_line_build(&line, &options, error);
    if (!code)
        code = exec_of_line(client, target, &options, &line, exec, error);
    command_line_free(&line);
    return code;
}

void hawser_exec_options_init(hawser_exec_options *options, size_t size)
{
    static const hawser_exec_options defaults = {
        .size = sizeof defaults,
        .columns = 80,
        .rows = 24,
        .io = STREAM_IO_DEFAULTS,
        .max_output_bytes = SIZE_MAX,
    };
    sized_init(options, size, &defaults);
}

hawser_code hawser_exec_start(hawser_client *client, hawser_target target,
                              const hawser_exec_options *options, hawser_exec **handle,
                              hawser_error *error)
{
    hawser_exec *exec = NULL;
    hawser_code code = exec_new(client, target, options, &exec, error);
    if (handle)
        *handle = exec;
    if (code)
        return code;
    code = operation_start(&exec->session.operation, exec->session.source->worker, error);
    if (code && handle)
        *handle = NULL;
    if (code || !handle)
        hawser_exec_release(exec);
    return code;
}

hawser_stream *hawser_exec_stream(hawser_exec *exec)
{
    return &exec->session.stream;
}

void hawser_exec_resize(hawser_exec *exec, uint32_t columns, uint32_t rows)
{
    session_resize(&exec->session, (struct channel_size){columns, rows});
}

void hawser_exec_cancel(hawser_exec *exec)
{
    operation_cancel(&exec->session.operation);
}

void hawser_exec_release(hawser_exec *exec)
{
    if (exec)
        operation_release(&exec->session.operation);
}

hawser_code hawser_exec_run(hawser_client *client, hawser_target target,
                            const hawser_exec_options *options, hawser_result **result,
                            hawser_error *error)
{
    hawser_exec *exec = NULL;
    if (result)
        *result = NULL;
    hawser_code code = exec_new(client, target, options, &exec, error);
    return code ? code : session_run(&exec->session, result, error);
}

hawser_code hawser_run(hawser_client *client, hawser_target target, const char *command,
                       const char *cwd, unsigned timeout_s, hawser_result **result,
                       hawser_error *error)
{
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = command;
    options.cwd = cwd;
    options.login = true;
    options.capture = true;
    options.timeout_ms = 1000 * (uint64_t)CLAMP(timeout_s, 1, RUN_MAX_TIMEOUT_S);
    options.linger_ms = RUN_LINGER_MS;
    return hawser_exec_run(client, target, &options, result, error);
}
