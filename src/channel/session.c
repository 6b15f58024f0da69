#include "channel/session.h"

#include "base/error.h"

#include <hawser/route.h>

#include <limits.h>

enum {
    WITHDRAW_MS = 5000, /* for the pool, which may be another process, to say if work started */
    FLUSH_MS = 1000,    /* for a descriptor to take the output of work that was stopped */
    QUIET_MS = 250,     /* of silence, after which a status counts although the deadline passed */
};

static struct session *session_of(struct operation *operation)
{
    return CONTAINER_OF(operation, struct session, operation);
}

static const char *host(const struct session *session)
{
    return hawser_route_name(session->source->route);
}

static void note_progress(struct session *session, const struct channel_facts *facts)
{
    if (facts->started && !session->started) {
        session->started = true;
        if (session->options.on_start)
            operation_post(&session->operation);
    }
    if (session_has_status(facts) && !session->has_status) {
        session->status_ms = now_ms();
        session->exit_code = facts->signalled ? -1 : (int)MIN(facts->exit_status, INT_MAX);
        if (facts->signalled)
            hawser_printable(session->signal, sizeof session->signal, facts->signal,
                             strnlen(facts->signal, sizeof facts->signal));
        session->has_status = true;
        if (session->options.on_status)
            operation_post(&session->operation);
    }
}

static void finish(struct session *session, const struct channel_facts *facts)
{
    hawser_result *result = &session->result;
    uint64_t end_us = now_us();
    uint64_t start_us = facts->started ? facts->started_us : end_us;
    start_us = CLAMP(start_us, session->submitted_us, end_us);
    result->queued_us = start_us - session->submitted_us;
    result->run_us = end_us - start_us;
    result->terminal_refused = facts->terminal_refused;
    if (session->type->finish)
        session->type->finish(session);
    stream_close(&session->stream);
    channel_close(session->channel);
    session->channel = NULL;
    source_release(session->source);
    session->source = NULL;
    operation_finish(&session->operation);
}

static void explain_unknown(struct session *session)
{
    hawser_error *error = &session->result.error;
    const char *noun = session->options.noun;
    hawser_error cause;
    if (!channel_error(session->channel, &cause)) {
        error_at(error, HAWSER_E_NO_STATUS, HAWSER_SCOPE_CHANNEL, host(session),
                 "the server closed the channel without an exit status; the %s may have run", noun);
        return;
    }
    if (session->has_status)
        error_set(error, cause.code, "%s; the %s had ended, but some of its output may be missing",
                  cause.message, noun);
    else
        error_set(error, cause.code, "%s; the %s may have run, and may still be running",
                  cause.message, noun);
    error->scope = cause.scope;
    memcpy(error->hop, cause.hop, sizeof error->hop);
}

static void judge(struct session *session, const struct channel_facts *facts)
{
    hawser_result *result = &session->result;
    result->streams_open &= !facts->ended;
    if (!facts->started) {
        result->outcome = HAWSER_NOT_STARTED;
        if (!channel_error(session->channel, &result->error))
            error_at(&result->error, HAWSER_E_REFUSED, HAWSER_SCOPE_CHANNEL, host(session),
                     "the server closed the channel before the %s started", session->options.noun);
    } else if (session->has_status && (facts->ended || result->streams_open)) {
        result->outcome = facts->signalled ? HAWSER_SIGNALLED : HAWSER_EXITED;
        result->exit_code = session->exit_code;
        memcpy(result->signal, session->signal, sizeof result->signal);
    } else {
        result->outcome = HAWSER_UNKNOWN;
        explain_unknown(session);
    }
}

static void advance_flushing(struct session *session, const struct channel_facts *facts,
                             bool delivered)
{
    if (delivered || client_closing(session->operation.client) ||
        task_is_due(&session->operation.task, session->give_up_ms))
        finish(session, facts);
}

static void explain_stop(struct session *session, const struct channel_facts *facts)
{
    hawser_result *result = &session->result;
    const char *noun = session->options.noun;
    const char *fate = result->stop_confirmed ? "was stopped" : "may still be running";
    if (!facts->started && facts->state == CHANNEL_CLOSED) {
        result->outcome = HAWSER_NOT_STARTED;
        fate = "did not start";
    }
    result->streams_open = session->has_status && !facts->ended;
    error_at(&result->error, result->error.code, HAWSER_SCOPE_REQUEST, host(session),
             "%s; the %s %s", result->error.message, noun, fate);
}

static bool has_stopped(struct session *session, const struct channel_facts *facts)
{
    if (!facts->started) {
        channel_withdraw(session->channel);
        return facts->state == CHANNEL_CLOSED ||
               task_is_due(&session->operation.task, session->give_up_ms);
    }
    if (session->type->stop && !client_closing(session->operation.client))
        return session->type->stop(session, facts);
    session->result.stop_confirmed = session_is_gone(facts);
    return true;
}

static void advance_stopping(struct session *session, const struct channel_facts *facts)
{
    if (!has_stopped(session, facts))
        return;
    explain_stop(session, facts);
    stream_cut(&session->stream);
    task_wake(&session->operation.task);
    session->give_up_ms = now_ms() + FLUSH_MS;
    session->state = SESSION_FLUSHING;
}

/* `result.error` holds the reason. */
static void begin_stop(struct session *session, const struct channel_facts *facts,
                       hawser_outcome outcome)
{
    session->result.outcome = outcome;
    session->result.reader_gone = session->stream.reader_gone;
    session->give_up_ms = now_ms() + WITHDRAW_MS;
    session->state = SESSION_STOPPING;
    stream_hurry(&session->stream);
    advance_stopping(session, facts);
}

static bool silent_after_status(struct session *session, uint64_t for_ms)
{
    uint64_t since_ms = stream_silent_since_ms(&session->stream);
    return session->has_status && since_ms &&
           task_is_due(&session->operation.task, MAX(since_ms, session->status_ms) + for_ms);
}

static void watch_deadlines(struct session *session, const struct channel_facts *facts)
{
    const struct session_options *options = &session->options;
    bool late =
        options->timeout_ms && facts->started &&
        task_is_due(&session->operation.task, facts->started_us / 1000 + 1 + options->timeout_ms);
    if ((options->linger_ms && silent_after_status(session, options->linger_ms)) ||
        (late && silent_after_status(session, QUIET_MS + facts->round_trip_us / 500))) {
        session->result.streams_open = true;
        stream_cut(&session->stream);
    } else if (late) {
        error_set(&session->result.error, HAWSER_E_TIMEOUT, "timed out after %.10g s",
                  (double)options->timeout_ms / 1000);
        begin_stop(session, facts, HAWSER_TIMED_OUT);
    }
}

static void advance_running(struct session *session, const struct channel_facts *facts,
                            bool delivered)
{
    hawser_result *result = &session->result;
    bool over = facts->state == CHANNEL_CLOSED || session_is_gone(facts) || result->streams_open;
    if (session->stream.failure.code) {
        result->error = session->stream.failure;
        begin_stop(session, facts, HAWSER_CANCELLED);
    } else if (over && delivered) {
        judge(session, facts);
        finish(session, facts);
    } else if (operation_cancelled(&session->operation)) {
        error_set(&result->error, HAWSER_E_CANCELLED, "cancelled");
        begin_stop(session, facts, HAWSER_CANCELLED);
    } else if (!over) {
        watch_deadlines(session, facts);
    }
}

static void advance(struct operation *operation)
{
    struct session *session = session_of(operation);
    uint64_t size = atomic_exchange(&session->wanted_size, 0);
    if (size)
        channel_resize(session->channel, (struct channel_size){size >> 32, (uint32_t)size});
    bool delivered = stream_advance(&session->stream, session->channel);
    if (session->state == SESSION_NEW) {
        if (operation_cancelled(operation))
            channel_withdraw(session->channel);
        source_open(session->source, session->channel);
        session->state = SESSION_RUNNING;
    }
    struct channel_facts facts = channel_facts(session->channel);
    note_progress(session, &facts);
    if (session->type->advance)
        session->type->advance(session, &facts);
    if (session->state == SESSION_RUNNING)
        advance_running(session, &facts, delivered);
    else if (session->state == SESSION_STOPPING)
        advance_stopping(session, &facts);
    else
        advance_flushing(session, &facts, delivered);
}

static void deliver(struct operation *operation)
{
    struct session *session = session_of(operation);
    const struct session_options *options = &session->options;
    /* Read first, so that a status is never told before the start. */
    bool has_status = session->has_status;
    if (options->on_start && !session->start_told) {
        /* Output can be posted a moment before the start is. */
        if (!session->started)
            return;
        session->start_told = true;
        options->on_start(options->user);
    }
    stream_deliver(&session->stream);
    if (options->on_status && has_status && !session->status_told) {
        session->status_told = true;
        options->on_status(options->user, session->exit_code, session->signal);
    }
}

static void complete(struct operation *operation)
{
    struct session *session = session_of(operation);
    if (session->options.on_done)
        session->options.on_done(session->options.user, &session->result);
}

static void destroy(struct operation *operation)
{
    struct session *session = session_of(operation);
    channel_close(session->channel);
    source_release(session->source);
    stream_destroy(&session->stream);
    session->type->destroy(session);
}

hawser_code session_prepare(struct session *session, const struct session_type *type,
                            hawser_client *client, struct source *source,
                            const struct channel_spec *spec, const hawser_io *io,
                            const struct session_options *options, hawser_error *error)
{
    static const struct operation_type operation_type = {advance, deliver, complete, destroy};
    *session = (struct session){
        .source = source,
        .result = {.exit_code = -1, .out = {"", .is_text = true}, .err = {"", .is_text = true}},
        .type = type,
        .options = *options,
        .submitted_us = now_us(),
    };
    session->options.timeout_ms = MIN(options->timeout_ms, UINT64_MAX / 2);
    operation_init(&session->operation, &operation_type, client);
    hawser_code code = stream_init(&session->stream, &session->operation, io, options->user, error);
    if (code)
        return code;
    /* The channel finds its client through the task, which has not been started yet. */
    session->operation.task.worker = source->worker;
    session->channel = channel_new(spec, &session->operation.task);
    return session->channel ? HAWSER_OK : error_no_memory(error);
}

hawser_code session_run(struct session *session, hawser_result **result, hawser_error *error)
{
    hawser_code refusal = operation_run(&session->operation, session->source->worker, error);
    hawser_code code = refusal;
    if (!refusal && session->result.error.code)
        code = error_copy(error, &session->result.error);
    if (result)
        *result = refusal ? NULL : &session->result;
    if (refusal || !result)
        operation_release(&session->operation);
    return code;
}

void session_resize(struct session *session, struct channel_size size)
{
    session->wanted_size = (uint64_t)size.columns << 32 | size.rows;
    task_wake(&session->operation.task);
}
