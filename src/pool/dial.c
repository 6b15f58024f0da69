/* Gets a link its connection: waits at the server's gate, opens the way through the jump host, if
 * there is one, and has another thread log in. */
#include "base/error.h"
#include "channel/relay.h"
#include "pool/errand.h"
#include "pool/gate.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* A drop that our own logins do not explain is tried again after 50, 100, ... 1,600 ms. */
enum { FIRST_PAUSE_MS = 50, MAX_LONE_DROPS = 6, HOP_CONNECTIONS = 4 };

enum dial_state { DIAL_PACING, DIAL_JUMPING, DIAL_LOGGING_IN };

struct dial {
    struct pool *pool;
    struct link *link; /* NULL once cancelled */
    struct task task;
    enum dial_state state;
    struct gate_pass pass;
    unsigned lone_drops;
    uint64_t not_before_ms;
    struct sockaddr_storage address;

    struct channel *jump; /* ours while JUMPING, then only referred to */
    struct worker *jump_worker;
    uint64_t jump_deadline_ms;

    struct errand errand;
    struct login login;
    hawser_code result;
};

static void drop_jump(struct dial *dial)
{
    if (dial->state == DIAL_JUMPING)
        channel_close(dial->jump);
    else if (dial->jump)
        channel_release(dial->jump);
    dial->jump = NULL;
}

static void finish(struct dial *dial)
{
    gate_leave(dial->pool, &dial->pass);
    drop_jump(dial);
    caller_release(dial->login.caller);
    route_release(dial->login.route);
    task_stop(&dial->task);
    free(dial);
}

static void fail(struct dial *dial)
{
    link_dial_failed(dial->link, &dial->login);
    finish(dial);
}

static void log_in(struct offload *job)
{
    struct dial *dial = CONTAINER_OF(job, struct dial, errand.job);
    dial->login.cancel_fd = dial->errand.cancel_fd;
    dial->result = login_run(&dial->login);
}

static void start_login(struct dial *dial, int jump_fd)
{
    dial->state = DIAL_LOGGING_IN;
    dial->login.jump_fd = jump_fd;
    dial->login.address = dial->address;
    dial->login.dropped = false;
    if (errand_start(&dial->errand, log_in, &dial->task, &dial->login.error) == HAWSER_OK)
        return;
    if (jump_fd >= 0)
        close(jump_fd);
    fail(dial);
}

static void start_jump(struct dial *dial)
{
    struct login *login = &dial->login;
    struct channel_spec spec = {
        .kind = CHANNEL_TCP,
        .text = login->route->hostname,
        .port = login->route->port,
        .origin_port = UINT16_MAX,
        .bulk = true,
        .max_connections = client_max_connections(login->client, HOP_CONNECTIONS),
    };
    struct source *source;
    if (pool_source(login->client, login->route->jump, login->caller, &source, &login->error)) {
        fail(dial);
        return;
    }
    dial->state = DIAL_JUMPING;
    dial->jump_worker = source->worker;
    dial->jump_deadline_ms = 0;
    dial->jump = channel_new(&spec, &dial->task);
    if (dial->jump)
        source_open(source, dial->jump);
    source_release(source);
    if (!dial->jump) {
        error_no_memory(&login->error);
        fail(dial);
    }
}

static void pacing(struct dial *dial)
{
    if (!task_is_due(&dial->task, dial->not_before_ms) || !gate_is_through(dial->pool, &dial->pass))
        return;
    if (dial->login.route->jump)
        start_jump(dial);
    else
        start_login(dial, -1);
}

static void bridge(struct dial *dial)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0) {
        error_system(&dial->login.error, errno, "%s: cannot make a socket for its jump host",
                     dial->login.route->name);
        fail(dial);
        return;
    }
    dial->state = DIAL_LOGGING_IN;
    if (relay_start(dial->jump_worker, channel_retain(dial->jump), pair[0])) {
        start_login(dial, pair[1]);
        return;
    }
    close(pair[1]);
    error_no_memory(&dial->login.error);
    fail(dial);
}

/* The jump host's own login has its own deadline, so ours runs from when that is over. */
static bool jump_is_late(struct dial *dial, const struct channel_facts *facts)
{
    uint32_t timeout_ms = login_timeout_ms(&dial->login);
    if (!dial->jump_deadline_ms && facts->connection_id && timeout_ms)
        dial->jump_deadline_ms = now_ms() + timeout_ms;
    return dial->jump_deadline_ms && task_is_due(&dial->task, dial->jump_deadline_ms);
}

static void jumping(struct dial *dial)
{
    const hawser_route *route = dial->login.route;
    hawser_error *error = &dial->login.error;
    struct channel_facts facts = channel_facts(dial->jump);
    if (facts.started) {
        bridge(dial);
    } else if (channel_error(dial->jump, error)) {
        if (error->code == HAWSER_E_REFUSED)
            error_at(error, HAWSER_E_CONNECT, HAWSER_SCOPE_CONNECTION, route->name,
                     "cannot be reached through its jump host; %s", error->message);
        fail(dial);
    } else if (jump_is_late(dial, &facts)) {
        error_at(error, HAWSER_E_TIMEOUT, HAWSER_SCOPE_CONNECTION, route->name,
                 "its jump host %s got no answer from %s port %u in time; check the address, or "
                 "raise ConnectTimeout",
                 route->jump->name, route->hostname, route->port);
        fail(dial);
    }
}

static bool try_again(struct dial *dial)
{
    if (!dial->login.dropped)
        return false;
    if (!gate_dropped(dial->pool, &dial->pass)) {
        if (dial->lone_drops == MAX_LONE_DROPS)
            return false;
        dial->not_before_ms = now_ms() + ((uint64_t)FIRST_PAUSE_MS << dial->lone_drops++);
    }
    client_log(dial->login.client, HAWSER_LOG_INFO, "%s: dropped before its banner; trying again",
               dial->login.route->name);
    drop_jump(dial);
    dial->state = DIAL_PACING;
    task_wake(&dial->task);
    return true;
}

static void logging_in(struct dial *dial)
{
    if (!errand_over(&dial->errand))
        return;
    if (dial->result == HAWSER_OK) {
        link_dialled(dial->link, &dial->login, dial->jump);
        finish(dial);
    } else if (!try_again(dial)) {
        fail(dial);
    }
}

static void cancelled(struct dial *dial)
{
    errand_cancel(&dial->errand);
    if (!errand_over(&dial->errand))
        return;
    if (dial->state == DIAL_LOGGING_IN && dial->result == HAWSER_OK) {
        connection_discard(&dial->login);
        free(dial->login.host_key);
    }
    finish(dial);
}

static void run(struct task *task)
{
    static void (*const states[])(struct dial * dial) = {
        [DIAL_PACING] = pacing, [DIAL_JUMPING] = jumping, [DIAL_LOGGING_IN] = logging_in};
    struct dial *dial = CONTAINER_OF(task, struct dial, task);
    if (dial->link)
        states[dial->state](dial);
    else
        cancelled(dial);
}

struct dial *dial_start(struct link *link, const struct link *beside, const struct ticket *sponsor)
{
    struct dial *dial = calloc(1, sizeof *dial);
    if (!dial)
        return NULL;
    dial->pool = link->host->pool;
    dial->link = link;
    if (beside)
        dial->address = link->address = beside->address;
    dial->login.client = dial->pool->client;
    dial->login.caller = caller_retain(sponsor->caller);
    dial->login.route = route_retain(sponsor->route);
    dial->login.silent = beside != NULL;
    task_init(&dial->task, link->host->task.worker, run);
    if (gate_join(dial->pool, &dial->pass, sponsor->route, &dial->task))
        return dial;
    finish(dial);
    return NULL;
}

void dial_cancel(struct dial *dial)
{
    dial->link = NULL;
    task_wake(&dial->task);
}
