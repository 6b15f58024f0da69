#include "transfer/site.h"

#include "base/error.h"
#include "route/route.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 8000,
    MAX_CRASHES = 16, /* in a row, with no progress between */
    REGROW_MS = 2000,
    /* The last channel is kept this long, or transfers that wait for each other's slot would do
     * nothing but hand it back and forth. */
    TENURE_MS = 100,
    TENURE_ROUND_TRIPS = 8,
};

static hawser_client *client_of(const struct site *site)
{
    return worker_client(site->task->worker);
}

hawser_code site_error(const struct site *site, hawser_error *error, hawser_code code,
                       const char *format, ...)
{
    char text[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!site->source)
        return error_set(error, code, "%s", text);
    return error_at(error, code, HAWSER_SCOPE_REQUEST, site->source->route->name, "%s", text);
}

static struct conduit *add_conduit(struct site *site, struct fs *fs)
{
    struct conduit *conduit = fs ? calloc(1, sizeof *conduit) : NULL;
    if (conduit) {
        conduit->fs = fs;
        list_append(&site->conduits, &conduit->node);
    } else if (fs) {
        fs->type->free(fs);
    }
    return conduit;
}

static void free_conduit(struct conduit *conduit)
{
    conduit->fs->type->free(conduit->fs);
    free(conduit);
}

bool site_adopt(struct site *site, struct fs *fs)
{
    struct conduit *conduit = add_conduit(site, fs);
    if (conduit)
        conduit->state = CONDUIT_READY;
    return site->reached = conduit;
}

static void set_state(struct site *site, struct conduit *conduit, enum conduit_state state)
{
    conduit->state = state;
    site->changed = true;
}

static unsigned count_in_lane(const struct site *site, unsigned lane)
{
    unsigned count = 0;
    LIST_EACH (node, &site->conduits)
        count += conduit_of(node)->lane == lane && conduit_of(node)->state <= CONDUIT_READY;
    return count;
}

unsigned site_count(const struct site *site, enum conduit_state state)
{
    unsigned count = 0;
    LIST_EACH (node, &site->conduits)
        count += conduit_of(node)->state == state;
    return count;
}

struct conduit *site_pick(struct site *site)
{
    struct conduit *best = NULL;
    LIST_EACH (node, &site->conduits) {
        struct conduit *conduit = conduit_of(node);
        if (conduit->state == CONDUIT_READY && (!best || conduit->users < best->users))
            best = conduit;
    }
    return best;
}

/* Before the first answer, calls follow INIT into the channel that is still opening. */
static struct conduit *conduit_for_paths(struct site *site)
{
    struct conduit *best = NULL;
    LIST_EACH (node, &site->conduits) {
        struct conduit *conduit = conduit_of(node);
        if (conduit->state == CONDUIT_READY) {
            /* In turn, so that each server process gets its share. */
            list_remove(node);
            list_append(&site->conduits, node);
            return conduit;
        }
        if (conduit->state == (site->reached ? CONDUIT_LEAVING : CONDUIT_OPENING))
            best = conduit;
    }
    return best;
}

static void submit_on(struct site *site, struct conduit *conduit, struct fs_call *call)
{
    call->repeat = call->op <= FS_REMOVE ? &site->waiting : NULL;
    if (conduit) {
        fs_submit(conduit->fs, call);
        return;
    }
    list_append(&site->waiting, &call->node);
    if (site->error.code)
        task_wake(site->task);
}

void site_submit(struct site *site, struct fs_call *call)
{
    submit_on(site, conduit_for_paths(site), call);
}

static struct conduit *first_conduit(const struct site *site)
{
    LIST_EACH (node, &site->conduits)
        if (!conduit_of(node)->extra && conduit_of(node)->state == CONDUIT_READY)
            return conduit_of(node);
    return NULL;
}

bool site_keeps_order(const struct site *site)
{
    return site->source && sftp_server_is_posix(&site->server) && first_conduit(site);
}

void site_submit_in_order(struct site *site, struct fs_call *call)
{
    submit_on(site, first_conduit(site), call);
}

void site_fail(struct site *site, const hawser_error *error)
{
    if (site->error.code)
        return;
    site->error = *error;
    LIST_EACH (node, &site->conduits)
        conduit_of(node)->fs->type->abort(conduit_of(node)->fs, error);
    task_wake(site->task);
}

static bool open_conduit(struct site *site, unsigned lane, bool extra)
{
    struct channel_spec spec = {
        .bulk = site->bulk,
        .wait_ms = site->reached ? 0 : site->options->wait_ms,
        .max_connections =
            client_max_connections(client_of(site), lane ? SITE_DEFAULT_CONNECTIONS : 1),
        .connection_id = extra && !lane ? site->connection_id : 0,
        .lane = lane,
        .optional = extra,
        .yields = true,
    };
    struct sftp_session *session =
        sftp_session_new(site->source, &spec, extra ? &site->server : NULL, site->task);
    struct conduit *conduit = add_conduit(site, fs_sftp_new(session));
    if (!conduit) {
        hawser_error error;
        error_no_memory(&error);
        site_fail(site, &error);
        return false;
    }
    if (lane && !count_in_lane(site, lane))
        site->loads[lane].moved_bytes = 0;
    conduit->session = session;
    conduit->lane = lane;
    conduit->extra = extra;
    return true;
}

static bool may_heal(const struct site *site, const hawser_error *error, bool was_open)
{
    if (!site->reached || !site->options->retry_ms ||
        (!site->redials && error->scope == HAWSER_SCOPE_CONNECTION))
        return false;
    switch (error->code) {
    case HAWSER_E_CONNECTION_LOST:
        return true;
    case HAWSER_E_TIMEOUT: /* but not of a server that is there and does not answer */
        return !was_open || error->scope == HAWSER_SCOPE_CONNECTION;
    case HAWSER_E_RESOLVE:
    case HAWSER_E_CONNECT:
    case HAWSER_E_REFUSED:
        return !was_open;
    default:
        return false;
    }
}

static void note_refusal(struct site *site, const struct conduit *conduit)
{
    unsigned width = count_in_lane(site, conduit->lane);
    site->grow_at_ms = now_ms() + REGROW_MS;
    if (width)
        host_remember(site->host, REFUSED_CHANNELS, width);
    else if (conduit->lane)
        host_remember(site->host, REFUSED_CONNECTIONS, conduit->lane);
}

static void lose(struct site *site, struct conduit *conduit, const hawser_error *error)
{
    bool was_open = conduit->state != CONDUIT_OPENING;
    set_state(site, conduit, CONDUIT_LOST);
    site->grow_at_ms = now_ms() + FIRST_PAUSE_MS;
    if (site->error.code)
        return;
    client_log(client_of(site), HAWSER_LOG_INFO, "%s", error->message);
    if (conduit->extra && !was_open) {
        if (error->code != HAWSER_E_CONNECTION_LOST || conduit->lane)
            note_refusal(site, conduit);
        return;
    }
    if (site_count(site, CONDUIT_READY) &&
        (error->code == HAWSER_E_CONNECTION_LOST || error->scope == HAWSER_SCOPE_CONNECTION))
        return;
    if (!may_heal(site, error, was_open)) {
        site_fail(site, error);
        return;
    }
    /* The first redial is at once, unless the last one brought no progress. */
    if (site->progress_ms >= site->lost_ms) {
        site->failed_dials = 0;
        site->give_up_ms = now_ms() + site->options->retry_ms;
    }
    uint64_t pause_ms = site->failed_dials ? FIRST_PAUSE_MS << MIN(site->failed_dials - 1, 8) : 0;
    site->failed_dials++;
    /* No network is to be waited for if only the server's process has died. */
    if (was_open && error->scope != HAWSER_SCOPE_CONNECTION) {
        pause_ms = 0;
        if (site->failed_dials > MAX_CRASHES)
            site_fail(site, error);
    }
    site->lost = *error;
    site->lost_ms = now_ms() + 1;
    site->dial_at_ms = now_ms() + MIN(pause_ms, LONGEST_PAUSE_MS);
}

static void welcome(struct site *site, struct conduit *conduit, const struct channel_facts *facts)
{
    /* Uneven, or two copies between the same hosts could swap slots for ever. */
    uint64_t tenure_ms = TENURE_MS + TENURE_ROUND_TRIPS * facts->round_trip_us / 1000;
    conduit->stays_until_ms = now_ms() + tenure_ms + now_us() % tenure_ms;
    set_state(site, conduit, CONDUIT_READY);
    if (!conduit->extra)
        site->connection_id = facts->connection_id;
    site->losses += site->lost.code != HAWSER_OK;
    site->lost.code = HAWSER_OK;
    site->reached = true;
}

static void observe(struct site *site, struct conduit *conduit)
{
    const hawser_error *error = sftp_session_error(conduit->session);
    const struct sftp_server *server = sftp_session_server(conduit->session);
    struct channel_facts facts = channel_facts(sftp_session_channel(conduit->session));
    /* First, since its greeting and its end may have come together. */
    if (conduit->state == CONDUIT_OPENING && server->greeted && facts.started)
        welcome(site, conduit, &facts);
    if (error && conduit->state != CONDUIT_LOST)
        lose(site, conduit, error);
    if (conduit->state != CONDUIT_READY)
        return;
    if (server->settled || !site->server.settled)
        site->server = *server;
    if (!conduit->lane)
        site->round_trip_us = facts.round_trip_us;
    if (!facts.slot_wanted)
        return;
    if (site_count(site, CONDUIT_READY) == 1 && now_ms() < conduit->stays_until_ms) {
        task_wake_by(site->task, conduit->stays_until_ms);
        return;
    }
    set_state(site, conduit, CONDUIT_LEAVING);
    site->grow_at_ms = now_ms() + REGROW_MS;
}

static void submit_waiting(struct site *site)
{
    for (size_t left = site->waiting.count; left; left--) {
        struct fs_call *call = CONTAINER_OF(list_pop(&site->waiting), struct fs_call, node);
        call->lost = site->error.code;
        if (call->lost)
            call->done(call, &site->error);
        else
            site_submit(site, call);
    }
}

/* Callbacks reorder the list, so each conduit is noted first. */
void site_run(struct site *site)
{
    struct conduit *conduits[SITE_MAX_CONDUITS];
    size_t count = 0;
    LIST_EACH (node, &site->conduits)
        conduits[count++] = conduit_of(node);
    for (size_t i = 0; i < count; i++) {
        conduits[i]->fs->type->run(conduits[i]->fs);
        if (conduits[i]->session)
            observe(site, conduits[i]);
    }
    if (site->error.code || (site->waiting.first && conduit_for_paths(site)))
        submit_waiting(site);
}

static void redial(struct site *site)
{
    if (site->lost.code) {
        if (now_ms() >= site->give_up_ms) {
            hawser_error error = site->lost;
            error_set(&error, HAWSER_E_CONNECTION_LOST,
                      "%s; gave up after %u s without progress (--retry-for); --resume continues",
                      site->lost.message, site->options->retry_ms / 1000);
            memcpy(error.hop, site->lost.hop, sizeof error.hop);
            error.scope = HAWSER_SCOPE_CONNECTION;
            site_fail(site, &error);
            return;
        }
        task_wake_by(site->task, site->give_up_ms);
    }
    /* Asked for while another is leaving, it would count as one more waiter for a slot. */
    if (site_count(site, CONDUIT_OPENING) || site_count(site, CONDUIT_LEAVING) ||
        site->conduits.count == SITE_MAX_CONDUITS)
        return;
    if (now_ms() >= site->dial_at_ms)
        open_conduit(site, 0, false);
    else
        task_wake_by(site->task, site->dial_at_ms);
}

static void resize(struct site *site)
{
    unsigned lanes = MIN(site->lanes, host_recall(site->host, REFUSED_CONNECTIONS));
    unsigned width = MIN(site->lane_width, host_recall(site->host, REFUSED_CHANNELS));
    LIST_EACH (node, &site->conduits) {
        struct conduit *conduit = conduit_of(node);
        if (conduit->extra && conduit->state == CONDUIT_READY &&
            site_count(site, CONDUIT_READY) > 1 &&
            (conduit->lane >= site->lanes || count_in_lane(site, conduit->lane) > site->lane_width))
            set_state(site, conduit, CONDUIT_LEAVING);
    }
    if (site->changed)
        task_wake(site->task);
    if (now_ms() < site->grow_at_ms)
        return;
    for (unsigned lane = 0; lane < lanes; lane++)
        while (count_in_lane(site, lane) < width && site->conduits.count < SITE_MAX_CONDUITS)
            if (!open_conduit(site, lane, true))
                return;
}

void site_flush(struct site *site)
{
    for (size_t left = site->conduits.count; left; left--) {
        struct conduit *conduit = conduit_of(list_pop(&site->conduits));
        if (conduit->state >= CONDUIT_LEAVING && !conduit->users &&
            !conduit->fs->type->busy(conduit->fs))
            free_conduit(conduit);
        else
            list_append(&site->conduits, &conduit->node);
    }
    if (site->source && !site->error.code) {
        if (site_count(site, CONDUIT_READY))
            resize(site);
        else
            redial(site);
    }
    if (!site->reached && !site->error.code)
        submit_waiting(site);
    LIST_EACH (node, &site->conduits)
        conduit_of(node)->fs->type->flush(conduit_of(node)->fs);
}

bool site_quiet(struct site *site)
{
    struct fs *fs = site->source || !site->conduits.first ? NULL : site_pick(site)->fs;
    return !fs || !fs->type->busy(fs);
}

void site_clear(struct site *site)
{
    while (site->conduits.first)
        free_conduit(conduit_of(list_pop(&site->conduits)));
    source_release(site->source);
    free(site->name);
    *site = (struct site){0};
}
