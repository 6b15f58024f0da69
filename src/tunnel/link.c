/* Keeps a tunnel's first connection up, and decides when to redial and when to give up. */
#include "base/error.h"
#include "route/route.h"
#include "tunnel/backoff.h"
#include "tunnel/tunnel.h"

#include <uv.h>

/* A connection that is lost sooner does not end the backoff. */
enum { STABLE_MS = 5000 };

uint64_t link_retry_ms(const hawser_tunnel *tunnel, unsigned failures)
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
    struct link *link = &tunnel->link;
    if (link->up && now_ms() - link->up_since_ms >= STABLE_MS)
        link->failures = 0;
    link->up = false;
    channel_close(link->anchor);
    link->anchor = NULL;
    link->failed = !tunnel->options.heal || !link->generation || !may_pass(link->error.code);
    if (link->failed)
        return;
    link->redial_ms = link_retry_ms(tunnel, link->failures++);
    client_log(tunnel->operation.client, HAWSER_LOG_INFO, "%s; redialling in %u ms",
               link->error.message, (unsigned)(link->redial_ms - MIN(link->redial_ms, now_ms())));
}

void link_note_failure(hawser_tunnel *tunnel, const hawser_error *error)
{
    if (tunnel->link.up || may_pass(error->code))
        return;
    tunnel->link.error = *error;
    go_down(tunnel);
    task_wake(&tunnel->operation.task);
}

static void dial(hawser_tunnel *tunnel)
{
    struct link *link = &tunnel->link;
    struct channel_spec spec = {.kind = CHANNEL_ANCHOR, .wait_ms = tunnel->options.wait_ms};
    link->anchor = channel_new(&spec, &tunnel->operation.task);
    if (link->anchor) {
        source_open(tunnel->source, link->anchor);
    } else {
        error_no_memory(&link->error);
        go_down(tunnel);
    }
}

static void watch_anchor(hawser_tunnel *tunnel)
{
    struct link *link = &tunnel->link;
    struct channel_facts facts = channel_facts(link->anchor);
    if (facts.state == CHANNEL_CLOSED) {
        if (channel_error(link->anchor, &link->error) == HAWSER_OK)
            error_at(&link->error, HAWSER_E_CONNECTION_LOST, HAWSER_SCOPE_CONNECTION,
                     tunnel->route->name, "the connection was closed");
        go_down(tunnel);
    } else if (facts.state == CHANNEL_OPEN && !link->up) {
        link->up = true;
        link->generation++;
        link->connection_id = facts.connection_id;
        link->up_since_ms = now_ms();
        link->error = (hawser_error){0};
    }
}

void link_advance(hawser_tunnel *tunnel)
{
    struct link *link = &tunnel->link;
    if (!link->anchor && !link->failed && now_ms() >= link->redial_ms)
        dial(tunnel);
    if (link->anchor)
        watch_anchor(tunnel);
    if (!link->anchor && !link->failed)
        task_wake_by(&tunnel->operation.task, link->redial_ms);
}
