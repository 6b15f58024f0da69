/* Keeps a tunnel's first connection up, and decides when to redial and when to give up. */
#include "base/error.h"
#include "route/route.h"
#include "tunnel/backoff.h"
#include "tunnel/tunnel.h"

#include <uv.h>

/* A connection that is lost sooner does not end the backoff. */
enum { STABLE_MS = 5000 };

uint64_t uplink_retry_ms(const hawser_tunnel *tunnel, unsigned failures)
{
    uint32_t noise = 0;
    uv_random(NULL, NULL, &noise, sizeof noise, 0, NULL);
    return now_ms() + backoff_ms(failures, tunnel->options.max_backoff_ms, noise);
}

/* Repeating the others could lock an account, or would need a person. */
static bool may_pass(hawser_code code)
{
    return code != HAWSER_E_AUTH && code != HAWSER_E_HOST_KEY_UNKNOWN &&
           code != HAWSER_E_HOST_KEY_CHANGED && code != HAWSER_E_HOST_KEY_REVOKED &&
           code != HAWSER_E_CANCELLED && code != HAWSER_E_CONFIG && code != HAWSER_E_UNSUPPORTED;
}

static void go_down(hawser_tunnel *tunnel)
{
    struct uplink *uplink = &tunnel->uplink;
    if (uplink->up && now_ms() - uplink->up_since_ms >= STABLE_MS)
        uplink->failures = 0;
    uplink->up = false;
    channel_close(uplink->anchor);
    uplink->anchor = NULL;
    uplink->failed = !tunnel->options.heal || !uplink->generation || !may_pass(uplink->error.code);
    if (uplink->failed)
        return;
    uplink->redial_ms = uplink_retry_ms(tunnel, uplink->failures++);
    client_log(tunnel->operation.client, HAWSER_LOG_INFO, "%s; redialling in %u ms",
               uplink->error.message,
               (unsigned)(uplink->redial_ms - MIN(uplink->redial_ms, now_ms())));
}

void uplink_note_failure(hawser_tunnel *tunnel, const hawser_error *error)
{
    if (tunnel->uplink.up || may_pass(error->code))
        return;
    tunnel->uplink.error = *error;
    go_down(tunnel);
    task_wake(&tunnel->operation.task);
}

static void dial(hawser_tunnel *tunnel)
{
    struct uplink *uplink = &tunnel->uplink;
    struct channel_spec spec = {.kind = CHANNEL_ANCHOR, .wait_ms = tunnel->options.wait_ms};
    uplink->anchor = channel_new(&spec, &tunnel->operation.task);
    if (uplink->anchor) {
        source_open(tunnel->source, uplink->anchor);
    } else {
        error_no_memory(&uplink->error);
        go_down(tunnel);
    }
}

static void watch_anchor(hawser_tunnel *tunnel)
{
    struct uplink *uplink = &tunnel->uplink;
    struct channel_facts facts = channel_facts(uplink->anchor);
    if (facts.state == CHANNEL_CLOSED) {
        if (channel_error(uplink->anchor, &uplink->error) == HAWSER_OK)
            error_at(&uplink->error, HAWSER_E_CONNECTION_LOST, HAWSER_SCOPE_CONNECTION,
                     tunnel->route->name, "the connection was closed");
        go_down(tunnel);
    } else if (facts.state == CHANNEL_OPEN && !uplink->up) {
        uplink->up = true;
        uplink->generation++;
        uplink->connection_id = facts.connection_id;
        uplink->up_since_ms = now_ms();
        uplink->error = (hawser_error){0};
    }
}

void uplink_advance(hawser_tunnel *tunnel)
{
    struct uplink *uplink = &tunnel->uplink;
    if (!uplink->anchor && !uplink->failed && now_ms() >= uplink->redial_ms)
        dial(tunnel);
    if (uplink->anchor)
        watch_anchor(tunnel);
    if (!uplink->anchor && !uplink->failed)
        task_wake_by(&tunnel->operation.task, uplink->redial_ms);
}
