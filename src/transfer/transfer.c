/* The public face of a transfer. */
#include "base/error.h"
#include "route/route.h"
#include "share/target.h"
#include "transfer/job.h"

#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

enum { DEFAULT_RETRY_MS = 600000 };

static hawser_transfer *transfer_of(struct operation *operation)
{
    return CONTAINER_OF(operation, hawser_transfer, operation);
}

void hawser_transfer_options_init(hawser_transfer_options *options, size_t size)
{
    const hawser_transfer_options defaults = {
        .size = sizeof defaults, .input_fd = -1, .output_fd = -1, .retry_ms = DEFAULT_RETRY_MS};
    sized_init(options, size, &defaults);
}

static const hawser_error *result_of(const hawser_transfer *transfer)
{
    const hawser_error *error =
        transfer_stopping(transfer) ? &transfer->stop : &transfer->tally.first_failure;
    return error->code ? error : NULL;
}

static void deliver(struct operation *operation)
{
    tally_deliver(transfer_of(operation));
}

static void complete(struct operation *operation)
{
    hawser_transfer *transfer = transfer_of(operation);
    const hawser_transfer_options *options = &transfer->options;
    if (options->on_done)
        options->on_done(options->user, &transfer->tally.progress, result_of(transfer));
}

static void destroy(struct operation *operation)
{
    hawser_transfer *transfer = transfer_of(operation);
    site_clear(&transfer->sites[0]);
    site_clear(&transfer->sites[1]);
    strings_free(&transfer->sources);
    strings_free(&transfer->excludes);
    record_body_clear(&transfer->run_record.body);
    record_store_clear(&transfer->records);
    pthread_mutex_destroy(&transfer->tally.lock);
    free(transfer->target);
    free(transfer->working_folder);
    free(transfer);
}

static bool is_remote(hawser_target target)
{
    return target.route || target.connection;
}

static hawser_code check(const hawser_transfer_options *options, hawser_error *error)
{
    bool has_sources = options->sources && options->sources[0];
    if (options->input_fd >= 0 ? has_sources || is_remote(options->from) : !has_sources)
        return error_set(error, HAWSER_E_INVALID, "a transfer takes either sources or input_fd");
    if (options->output_fd >= 0 ? options->target || is_remote(options->to) : !options->target)
        return error_set(error, HAWSER_E_INVALID, "a transfer takes either a target or output_fd");
    if (options->target && !*options->target && !is_remote(options->to))
        return error_set(error, HAWSER_E_INVALID, "the target's path is empty");
    if ((unsigned)options->placement > HAWSER_PLACE_CREATE ||
        (unsigned)options->mode > HAWSER_TRANSFER_ONE_CHANNEL)
        return error_set(error, HAWSER_E_INVALID, "the transfer's placement or mode is unknown");
    for (const char *const *pattern = options->excludes; pattern && *pattern; pattern++)
        if (strlen(*pattern) > MAX_PATTERN_BYTES)
            return error_set(error, HAWSER_E_LIMIT,
                             "a pattern to exclude may have at most %d bytes", MAX_PATTERN_BYTES);
    return HAWSER_OK;
}

static bool add_all(struct strings *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        if (!strings_add(list, *texts))
            return false;
    return true;
}

static bool copy_texts(hawser_transfer *transfer)
{
    static const char *const descriptor[] = {"-", NULL};
    const hawser_transfer_options *options = &transfer->options;
    char folder[PATH_MAX];
    transfer->working_folder = strdup(getcwd(folder, sizeof folder) ? folder : ".");
    transfer->target = strdup(options->target ? options->target : descriptor[0]);
    return transfer->working_folder && transfer->target &&
           add_all(&transfer->sources, options->input_fd >= 0 ? descriptor : options->sources) &&
           add_all(&transfer->excludes, options->excludes) &&
           record_store_init(&transfer->records, options->record_folder);
}

/* Unlike the route's fingerprint, this is the same after a change of key or agent. */
static char *name_of(const hawser_route *route)
{
    struct buffer name = {0};
    for (const hawser_route *hop = route; hop; hop = hop->jump) {
        buffer_printf(&name, "%s%s@%s:%u", hop == route ? "" : " via ", hop->user, hop->hostname,
                      hop->port);
        if (hop->proxy_command)
            buffer_printf(&name, " via %s", hop->proxy_command);
    }
    return buffer_take(&name);
}

static hawser_code set_up_site(hawser_transfer *transfer, struct site *site, hawser_target target,
                               hawser_error *error)
{
    hawser_code code = is_remote(target)
                           ? target_source(transfer->operation.client, target, &site->source, error)
                           : HAWSER_OK;
    if (code)
        return code;
    site->redials = site->source && !target.connection;
    site->name = name_of(site->source ? site->source->route : NULL);
    return site->name ? HAWSER_OK : error_no_memory(error);
}

static bool same_login(const struct site *a, const struct site *b)
{
    return a->source && b->source &&
           memcmp(a->source->route->fingerprint, b->source->route->fingerprint,
                  ROUTE_FINGERPRINT_BYTES) == 0;
}

static hawser_code set_up(hawser_transfer *transfer, struct worker **worker, hawser_error *error)
{
    const hawser_transfer_options *options = &transfer->options;
    struct site *from = &transfer->sites[0], *to = &transfer->sites[1];
    hawser_code code = check(options, error);
    if (!code && !copy_texts(transfer))
        code = error_no_memory(error);
    if (!code)
        code = set_up_site(transfer, from, options->from, error);
    if (!code)
        code = set_up_site(transfer, to, options->to, error);
    if (code)
        return code;
    int result = uv_random(NULL, NULL, &transfer->token, sizeof transfer->token, 0, NULL);
    if (result)
        return error_system(error, -result, "cannot draw a name for temporary files");

    /* Within one host both ends share channels, so a single session slot is enough. */
    if (same_login(from, to) && options->from.connection == options->to.connection) {
        site_clear(to);
        to = from;
    }
    transfer->from = from;
    transfer->to = to;
    from->bulk = true;
    pace_init(&transfer->pace, options->max_bytes_per_s);
    if (!from->source && !to->source)
        return client_home(transfer->operation.client, worker, error);
    *worker = (from->source ? from : to)->source->worker;
    return HAWSER_OK;
}

static hawser_code create(hawser_client *client, const hawser_transfer_options *options,
                          hawser_transfer **created, struct worker **worker, hawser_error *error)
{
    static const struct operation_type type = {transfer_advance, deliver, complete, destroy};
    hawser_transfer *transfer = *created = calloc(1, sizeof *transfer);
    if (!transfer)
        return error_no_memory(error);
    operation_init(&transfer->operation, &type, client);
    pthread_mutex_init(&transfer->tally.lock, NULL);
    hawser_transfer_options_init(&transfer->options, sizeof transfer->options);
    sized_copy(&transfer->options, sizeof transfer->options, options);
    return set_up(transfer, worker, error);
}

hawser_code hawser_transfer_start(hawser_client *client, const hawser_transfer_options *options,
                                  hawser_transfer **handle, hawser_error *error)
{
    hawser_transfer *transfer;
    struct worker *worker = NULL;
    hawser_code code = create(client, options, &transfer, &worker, error);
    if (!code && handle)
        *handle = transfer;
    if (!code)
        code = operation_start(&transfer->operation, worker, error);
    if (code && handle)
        *handle = NULL;
    if (code || !handle)
        hawser_transfer_release(transfer);
    return code;
}

hawser_code hawser_transfer_run(hawser_client *client, const hawser_transfer_options *options,
                                hawser_error *error)
{
    hawser_transfer *transfer;
    struct worker *worker = NULL;
    hawser_code code = create(client, options, &transfer, &worker, error);
    if (!code)
        code = operation_run(&transfer->operation, worker, error);
    if (!code && result_of(transfer))
        code = error_copy(error, result_of(transfer));
    hawser_transfer_release(transfer);
    return code;
}

void hawser_transfer_cancel(hawser_transfer *transfer)
{
    operation_cancel(&transfer->operation);
}

void hawser_transfer_release(hawser_transfer *transfer)
{
    if (transfer)
        operation_release(&transfer->operation);
}
