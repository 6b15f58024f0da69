/* The life of a primary or sibling channel. */
#include "base/error.h"
#include "route/route.h"
#include "sftp/api/api.h"
#include "share/target.h"

#include <hawser/connection.h>

#include <stdlib.h>

void sftp_use(hawser_sftp *sftp)
{
    operation_retain(&sftp->operation);
    refcount_retain(&sftp->users);
}

void sftp_unuse(hawser_sftp *sftp)
{
    if (refcount_release(&sftp->users))
        task_wake(&sftp->operation.task);
    operation_release(&sftp->operation);
}

static void fail(hawser_sftp *sftp, hawser_code code, const char *cause)
{
    if (!sftp->error.code)
        error_at(&sftp->error, code, HAWSER_SCOPE_CHANNEL, sftp->route->name, "%s", cause);
}

static void close_session(hawser_sftp *sftp)
{
    if (sftp->session && sftp->error.code)
        sftp_session_fail(sftp->session, &sftp->error);
    sftp_session_free(sftp->session);
    sftp->session = NULL;
    sftp->idle = false;
}

static void leave_elder(hawser_sftp *sftp)
{
    list_remove(&sftp->with_elder);
    if (sftp->elder)
        sftp_unuse(sftp->elder);
    sftp->elder = NULL;
}

static void tell_siblings(hawser_sftp *sftp, uint64_t connection_id)
{
    LIST_EACH (node, &sftp->siblings) {
        hawser_sftp *sibling = CONTAINER_OF(node, hawser_sftp, with_elder);
        sibling->connection_id = connection_id;
        if (connection_id)
            sibling->source = source_retain(sftp->source);
        else
            sibling->error = sftp->error;
        leave_elder(sibling);
        task_wake(&sibling->operation.task);
    }
}

static void end(hawser_sftp *sftp)
{
    sftp->ended = true;
    close_session(sftp);
    while (sftp->waiting.first)
        call_end(CONTAINER_OF(sftp->waiting.first, hawser_sftp_call, node), &sftp->error);
    tell_siblings(sftp, 0);
    leave_elder(sftp);
    if (sftp->dialled) {
        hawser_connection_abort(sftp->dialled);
        hawser_connection_release(sftp->dialled);
    }
    source_release(sftp->source);
    sftp->source = NULL;
    operation_finish(&sftp->operation);
}

static bool has_work(const hawser_sftp *sftp)
{
    return sftp->waiting.count || sftp->siblings.count || sftp->open_files;
}

static void open_session(hawser_sftp *sftp)
{
    struct channel_spec spec = {
        .wait_ms = sftp->options.wait_ms,
        .connection_id = sftp->connection_id,
    };
    sftp->session = sftp_session_new(sftp->source, &spec, NULL, &sftp->operation.task);
    if (!sftp->session)
        fail(sftp, HAWSER_E_NO_MEMORY, "out of memory");
}

/* Nothing is lost with an idle session, so its end is not the channel's. */
static void run_session(hawser_sftp *sftp)
{
    bool alive = sftp_session_run(sftp->session);
    if (sftp->idle && (!alive || (channel_facts(sftp_session_channel(sftp->session)).slot_wanted &&
                                  !has_work(sftp))))
        close_session(sftp);
    else if (!alive)
        sftp->error = *sftp_session_error(sftp->session);
}

static void send_calls(hawser_sftp *sftp)
{
    while (sftp->waiting.first) {
        hawser_sftp_call *call = CONTAINER_OF(sftp->waiting.first, hawser_sftp_call, node);
        operation_retain(&call->operation);
        bool sent = call_send(call);
        if (sent && call->node.list == &sftp->waiting)
            list_remove(&call->node);
        operation_release(&call->operation);
        if (!sent)
            break;
    }
}

static void use_session(hawser_sftp *sftp)
{
    struct channel *channel = sftp_session_channel(sftp->session);
    struct channel_facts facts = channel_facts(channel);
    if (facts.state == CHANNEL_OPEN)
        tell_siblings(sftp, facts.connection_id);
    if (facts.started && sftp->options.timeout_ms && !sftp->deadline_ms)
        sftp->deadline_ms = now_ms() + sftp->options.timeout_ms;
    send_calls(sftp);
    bool idle = sftp->gives_way && sftp_session_server(sftp->session)->settled && !has_work(sftp) &&
                !sftp_session_pending(sftp->session) && !sftp_session_error(sftp->session);
    if (idle != sftp->idle)
        channel_set_idle(channel, idle);
    if (idle && facts.slot_wanted)
        task_wake(&sftp->operation.task);
    sftp->idle = idle;
    sftp_session_flush(sftp->session);
}

static void check_end(hawser_sftp *sftp)
{
    hawser_sftp *elder = sftp->elder;
    if (operation_cancelled(&sftp->operation))
        fail(sftp, HAWSER_E_CANCELLED, "cancelled");
    else if (sftp->deadline_ms && now_ms() >= sftp->deadline_ms)
        error_at(&sftp->error, HAWSER_E_TIMEOUT, HAWSER_SCOPE_CHANNEL, sftp->route->name,
                 "timed out after %g s", sftp->options.timeout_ms / 1000.0);
    else if (elder && elder->ended)
        sftp->error = elder->error;
}

static void advance(struct operation *operation)
{
    hawser_sftp *sftp = CONTAINER_OF(operation, hawser_sftp, operation);
    check_end(sftp);
    if (sftp->session && !sftp->error.code)
        run_session(sftp);
    if (!sftp->error.code && sftp->users) {
        if (sftp->elder && !sftp->with_elder.list) {
            list_append(&sftp->elder->siblings, &sftp->with_elder);
            task_wake(&sftp->elder->operation.task);
        }
        if (!sftp->session && !sftp->elder && (has_work(sftp) || !sftp->opened))
            open_session(sftp);
    }
    if (sftp->error.code || !sftp->users) {
        end(sftp);
        return;
    }
    if (sftp->session) {
        sftp->opened = true;
        use_session(sftp);
    }
    task_wake_by(&operation->task, sftp->deadline_ms);
}

static void complete(struct operation *operation)
{
    hawser_sftp *sftp = CONTAINER_OF(operation, hawser_sftp, operation);
    if (sftp->options.on_closed)
        sftp->options.on_closed(sftp->options.user, sftp->error.code ? &sftp->error : NULL);
}

static void destroy(struct operation *operation)
{
    hawser_sftp *sftp = CONTAINER_OF(operation, hawser_sftp, operation);
    route_release(sftp->route);
    free(sftp);
}

void hawser_sftp_options_init(hawser_sftp_options *options, size_t size)
{
    sized_init(options, size, &(hawser_sftp_options){.size = sizeof *options});
}

static hawser_sftp *sftp_new(hawser_client *client, const hawser_sftp_options *options)
{
    static const struct operation_type type = {advance, NULL, complete, destroy};
    hawser_sftp *sftp = calloc(1, sizeof *sftp);
    if (!sftp)
        return NULL;
    operation_init(&sftp->operation, &type, client);
    sized_copy(&sftp->options, sizeof sftp->options, options);
    sftp->users = 1;
    return sftp;
}

/* Starts it unless `code` tells of a failure, after which it is gone. */
static hawser_code start(hawser_sftp *sftp, hawser_code code, struct worker *worker,
                         hawser_sftp **out, hawser_error *error)
{
    if (!code) {
        *out = sftp;
        code = operation_start(&sftp->operation, worker, error);
    }
    if (!code)
        return HAWSER_OK;
    *out = NULL;
    leave_elder(sftp);
    source_release(sftp->source);
    if (sftp->dialled)
        hawser_connection_release(sftp->dialled);
    operation_release(&sftp->operation);
    return code;
}

hawser_code hawser_sftp_open(hawser_client *client, const hawser_sftp_options *options,
                             hawser_sftp **out, hawser_error *error)
{
    if (!client || !options || !out)
        return error_set(error, HAWSER_E_INVALID,
                         "hawser_sftp_open needs a client, options and a place for the handle");
    *out = NULL;
    hawser_sftp *sftp = sftp_new(client, options);
    if (!sftp)
        return error_no_memory(error);
    hawser_target target = sftp->options.target;
    hawser_code code = HAWSER_OK;
    if (sftp->options.own_connection && target.route && !target.connection) {
        code = hawser_connection_open(client, target.route, NULL, &sftp->dialled, error);
        target.connection = sftp->dialled;
    }
    if (!code)
        code = target_source(client, target, &sftp->source, error);
    if (!code)
        sftp->route = route_retain(sftp->source->route);
    sftp->gives_way = !target.connection;
    return start(sftp, code, code ? NULL : sftp->source->worker, out, error);
}

hawser_code hawser_sftp_open_sibling(hawser_sftp *elder, const hawser_sftp_options *options,
                                     hawser_sftp **out, hawser_error *error)
{
    if (!elder || !out)
        return error_set(error, HAWSER_E_INVALID,
                         "hawser_sftp_open_sibling needs a channel and a place for the handle");
    *out = NULL;
    hawser_sftp *sftp = sftp_new(elder->operation.client, options);
    if (!sftp)
        return error_no_memory(error);
    sftp->route = route_retain(elder->route);
    sftp->elder = elder;
    sftp_use(elder);
    return start(sftp, HAWSER_OK, elder->operation.task.worker, out, error);
}

void hawser_sftp_cancel(hawser_sftp *sftp)
{
    operation_cancel(&sftp->operation);
}

void hawser_sftp_release(hawser_sftp *sftp)
{
    if (sftp)
        sftp_unuse(sftp);
}
