/* A client's conduit to the background pool: finding or starting the pool, offering it work, and
 * doing without it. */
#include "share/borrower.h"

#include "base/error.h"
#include "pool/pool.h"
#include "share/calls.h"

#include <stdlib.h>

enum {
    MAX_ATTEMPTS = 6, /* a pool may end just as we reach it, but not again and again */
    SHUN_MS = 5000,
    PING_MS = 10000,
};

static void fall_back_all(struct list *list, bool pinned_too)
{
    LIST_EACH (node, list) {
        if (pinned_too || !borrowed_of(node)->spec->connection_id)
            borrowed_fall_back(borrowed_of(node));
    }
}

/* Takes new work into this process for a while. What is tied to a connection of the pool has
 * nowhere else to go, so it keeps waiting. */
static void shun(struct borrower *borrower, const char *cause)
{
    if (!borrower->shunned_until_ms)
        client_log(borrower->client, HAWSER_LOG_INFO, "working without the background pool: %s",
                   cause);
    borrower->shunned_until_ms = now_ms() + SHUN_MS;
    borrower->answer_by_ms = 0;
    borrower->attempts = 0;
    fall_back_all(&borrower->offered, !borrower->lent.first);
    fall_back_all(&borrower->admitted, !borrower->lent.first);
    fall_back_all(&borrower->queued, !borrower->lent.first);
}

static void hang_up(struct borrower *borrower, const char *cause)
{
    for (struct node *node; (node = borrower->offered.last);) {
        borrowed_of(node)->leg.id = 0;
        list_remove(node);
        list_insert(&borrower->admitted, borrower->admitted.first, node);
    }
    /* With no CLOSE, so that a pool that wakes up stops the work as it would after our death. */
    LIST_EACH (node, &borrower->lent) {
        borrowed_of(node)->leg.id = 0;
        borrowed_lose(borrowed_of(node), HAWSER_E_CONNECTION_LOST, cause);
    }
    answers_cancel(&borrower->answers);
    known_routes_reset(borrower);
    conduit_close(&borrower->conduit);
    borrower->pinged_ms = 0;
}

static bool hear(struct conduit *conduit, struct message *message)
{
    struct borrower *borrower = CONTAINER_OF(conduit, struct borrower, conduit);
    if (borrower->attempts)
        client_log(borrower->client, HAWSER_LOG_INFO,
                   "borrowing from the background pool, process %d, which logs in only if need be",
                   (int)borrower->pid);
    borrower->attempts = 0;
    if (message->type == MESSAGE_CALL) {
        struct known_route *known = table_find(&conduit->routes, message->id);
        return answer_start(&borrower->answers, conduit, message, known ? known->route : NULL);
    }
    if (message->type == MESSAGE_GOODBYE)
        shun(borrower, "it is stopping");
    struct borrowed *borrowed = table_find(&conduit->channels, message->id);
    return !borrowed || borrowed_hear(borrowed, message);
}

static void listen_to_pool(struct borrower *borrower, uint64_t now)
{
    struct conduit *conduit = &borrower->conduit;
    uint64_t before = conduit->wire.received_bytes;
    /* It may be this process that was stopped, with the answer waiting unseen. */
    bool doubt = borrower->pinged_ms || (borrower->answer_by_ms && now >= borrower->answer_by_ms);
    conduit_read(conduit, doubt, hear);
    if (conduit->wire.received_bytes != before) {
        borrower->heard_ms = now;
        borrower->pinged_ms = 0;
        if (borrower->answer_by_ms)
            borrower->answer_by_ms = now + POOL_PATIENCE_MS;
    }
}

static void launch(struct offload *job)
{
    struct borrower *borrower = CONTAINER_OF(job, struct borrower, launch);
    hawser_error error = {0};
    error.code =
        launch_pool(client_options(borrower->client)->pool_program, &borrower->environment, &error);
    borrower->launch_error = error;
}

/* A low limit is kept here, as a quota for each host. But that cannot spread work over several
 * connections, so a client that wants both asks for connections that have its limit. */
static unsigned sessions_to_ask_for(const hawser_client *client)
{
    hawser_client_options usual;
    hawser_client_options_init(&usual, sizeof usual);
    bool spreads = client_max_connections(client, 1) > 1;
    return spreads ? MIN(client_max_sessions(client), usual.max_sessions) : usual.max_sessions;
}

static void greet(struct borrower *borrower, int fd)
{
    borrower->conduit.wire.fd = fd;
    borrower->generation++;
    borrower->heard_ms = now_ms();
    conduit_open(&borrower->conduit, &borrower->task);
    hawser_client_options options = *client_options(borrower->client);
    options.max_sessions = sessions_to_ask_for(borrower->client);
    struct codec codec = {0};
    code_options(&codec, &options);
    wire_send(&borrower->conduit.wire, MESSAGE_HELLO, 0, &codec);
}

static void reach_pool(struct borrower *borrower)
{
    hawser_error error = borrower->no_address.code ? borrower->no_address : borrower->launch_error;
    borrower->launch_error.code = HAWSER_OK;
    if (!error.code && ++borrower->attempts > MAX_ATTEMPTS)
        error_set(&error, HAWSER_E_SYSTEM, "%s starts none that this version can use",
                  client_options(borrower->client)->pool_program);
    int fd = -1;
    hawser_code code = error.code
                           ? HAWSER_E_SYSTEM
                           : address_connect(&borrower->address, &fd, &borrower->pid, &error);
    if (code == HAWSER_E_NOT_FOUND) {
        code = offload_start(&borrower->launch, launch, &borrower->task, &error);
        borrower->launching = !code;
    }
    if (code)
        shun(borrower, error.message);
    else if (fd >= 0)
        greet(borrower, fd);
}

static void offer_work(struct borrower *borrower)
{
    struct conduit *conduit = &borrower->conduit;
    if (!conduit->watch) {
        LIST_EACH (node, &borrower->admitted) {
            if (borrowed_of(node)->spec->connection_id)
                borrowed_fall_back(borrowed_of(node));
        }
        if (borrower->admitted.first && !borrower->launching)
            reach_pool(borrower);
    }
    if (!conduit->watch)
        return;
    while (borrower->admitted.first && !conduit_congested(conduit))
        borrowed_offer(borrowed_of(borrower->admitted.first));
    known_routes_report(borrower);
}

/* A pool that carries our work is held to the same silence as a server. */
static void watch_silence(struct borrower *borrower, uint64_t now)
{
    uint32_t silence_ms = client_options(borrower->client)->silence_timeout_ms;
    uint32_t ping_ms = silence_ms ? MIN(PING_MS, silence_ms / 4) : PING_MS;
    if (!borrower->pinged_ms && now >= borrower->heard_ms + ping_ms) {
        wire_send(&borrower->conduit.wire, MESSAGE_PING, 0, NULL);
        borrower->pinged_ms = now;
    }
    uint64_t dead_ms = borrower->pinged_ms + MAX(silence_ms - ping_ms, POOL_PATIENCE_MS);
    if (!borrower->pinged_ms) {
        task_wake_by(&borrower->task, borrower->heard_ms + ping_ms);
    } else if (silence_ms && now < dead_ms) {
        task_wake_by(&borrower->task, dead_ms);
    } else if (silence_ms) {
        hang_up(borrower, "the background pool stopped answering; 'hawser stop --force' ends it");
        shun(borrower, "it does not answer");
    }
}

static void take_inbox(struct borrower *borrower, uint64_t now)
{
    /* Coming back while this process has logins of its own would only make more. */
    if (borrower->shunned_until_ms && now >= borrower->shunned_until_ms &&
        !borrower->conduit.watch && pool_is_empty(borrower->client))
        borrower->shunned_until_ms = 0;
    for (;;) {
        pthread_mutex_lock(&borrower->lock);
        struct borrowed *borrowed = borrowed_of(list_pop(&borrower->inbox));
        pthread_mutex_unlock(&borrower->lock);
        if (!borrowed)
            return;
        borrowed_arrive(borrowed);
    }
}

static bool has_work(const struct borrower *borrower)
{
    return borrower->queued.first || borrower->admitted.first || borrower->offered.first ||
           borrower->lent.first;
}

static void stop(struct borrower *borrower)
{
    hang_up(borrower, "the client is closing");
    pthread_mutex_lock(&borrower->lock);
    borrower->stopped = !borrower->inbox.first && !borrower->launching;
    if (borrower->stopped)
        task_stop(&borrower->task);
    pthread_mutex_unlock(&borrower->lock);
}

static void run(struct task *task)
{
    struct borrower *borrower = CONTAINER_OF(task, struct borrower, task);
    struct conduit *conduit = &borrower->conduit;
    uint64_t now = now_ms();
    borrower->launching = borrower->launching && offload_busy(&borrower->launch);
    listen_to_pool(borrower, now);
    take_inbox(borrower, now);
    quotas_admit(borrower, atomic_exchange(&borrower->ceiling_changed, false));
    if (!borrower->admitted.first && !borrower->offered.first)
        borrower->answer_by_ms = 0;
    if (borrower->answer_by_ms && now >= borrower->answer_by_ms)
        shun(borrower, "it does not answer; 'hawser stop --force' ends it");
    if (client_closing(borrower->client) && !has_work(borrower)) {
        stop(borrower);
        return;
    }
    if (!conduit->wire.broken)
        offer_work(borrower);
    if (borrower->lent.first)
        watch_silence(borrower, now);
    conduit_write(conduit);
    if (conduit->wire.broken ||
        (conduit->watch && borrower->shunned_until_ms && !has_work(borrower))) {
        hang_up(borrower, "the background pool ended, and its connection with it");
        task_wake(task);
    }
    if (conduit->watch && borrower->admitted.first && !conduit_congested(conduit))
        task_wake(task);
    task_wake_by(task, borrower->answer_by_ms);
}

static void destroy(void *service)
{
    struct borrower *borrower = service;
    strings_free(&borrower->environment);
    pthread_mutex_destroy(&borrower->lock);
    free(borrower);
}

static void *create(hawser_client *client)
{
    struct borrower *borrower = calloc(1, sizeof *borrower);
    if (!borrower)
        return NULL;
    borrower->client = client;
    pthread_mutex_init(&borrower->lock, NULL);
    struct worker *worker;
    if ((!address_find(&borrower->address, &borrower->no_address) &&
         !launch_environment(&borrower->address, &borrower->environment)) ||
        client_home(client, &worker, NULL)) {
        destroy(borrower);
        return NULL;
    }
    task_init(&borrower->task, worker, run);
    return borrower;
}

static void notify(void *service)
{
    struct borrower *borrower = service;
    borrower->ceiling_changed = true;
    task_wake(&borrower->task);
}

static void destroy_source(struct source *source)
{
    struct borrowed_source *borrowed = CONTAINER_OF(source, struct borrowed_source, source);
    hawser_client *client = borrowed->borrower->client;
    source_release(borrowed->local);
    route_release(source->route);
    free(borrowed);
    client_release(client);
}

hawser_code borrower_source(hawser_client *client, hawser_route *route, struct source **source,
                            hawser_error *error)
{
    static const struct service_type service = {create, notify, destroy};
    static const struct source_type type = {borrowed_submit, destroy_source};
    struct borrower *borrower = client_service(client, &service);
    struct borrowed_source *made = borrower ? malloc(sizeof *made) : NULL;
    if (!made)
        return pool_source(client, route, NULL, source, error);
    client_retain(client);
    *made = (struct borrowed_source){
        .source = {&type, 1, borrower->task.worker, route_retain(route)},
        .borrower = borrower,
    };
    *source = &made->source;
    return HAWSER_OK;
}
