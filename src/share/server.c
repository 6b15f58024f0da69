/* The pool's main thread: it receives visitors, hands borrowers to workers, answers `status` and
 * `stop`, and decides when to end. */
#include "base/error.h"
#include "pool/pool.h"
#include "share/address.h"
#include "share/tenant.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_VISITORS = 256,
    FIRST_CALLER_MS = 3000,
    LINGER_MS = 500,        /* so that a loop of failing commands does not start a pool for each */
    TRIP_LINGER_MS = 60000, /* so that `status` can show what a guard did */
    FORCE_MS = 1000,        /* for borrowers to hear why their work ended */
    REPLY_MS = 10000,
    ACCEPT_PAUSE_MS = 100,
};

/* Someone whose first message is awaited, or is being answered. */
struct visitor {
    struct node node;
    struct wire wire;
    struct request_meter meter;
    uint64_t reply_by_ms;
    bool awaits_end; /* it is hung up on only as the pool ends */
};

struct server {
    struct address address;
    struct listener listener;
    hawser_client_options defaults;
    struct list visitors, tenants;
    turnstile turnstile;
    hawser_error cut_off;
    uint64_t started_ms, accept_from_ms;
    uint64_t end_ms; /* if it stays idle */
    int linger_ms;   /* what that was worked out from */
    uint64_t forced_end_ms;
    bool stopping, visited;
};

static struct visitor *visitor_of(struct node *node)
{
    return CONTAINER_OF(node, struct visitor, node);
}

static void dismiss(struct visitor *visitor)
{
    list_remove(&visitor->node);
    if (visitor->wire.fd >= 0)
        close(visitor->wire.fd);
    wire_clear(&visitor->wire);
    free(visitor);
}

static void answer_status(struct server *server, struct wire *wire)
{
    hawser_pool_info info = {.stopping = server->stopping,
                             .uptime_ms = now_ms() - server->started_ms,
                             .error = server->cut_off};
    LIST_EACH (node, &server->tenants)
        tenant_report(tenant_of(node), wire, &info);
    struct codec codec = {0};
    code_pool_info(&codec, &info);
    wire_send(wire, MESSAGE_REPORT, 0, &codec);
}

static void answer_stop(struct server *server, struct visitor *visitor, struct message *message)
{
    struct codec codec = codec_reading(message->body);
    const char *host = NULL;
    code_text(&codec, &host);
    if (!codec_whole(&codec))
        return;
    bool force = message->id;
    unsigned hosts = 0;
    LIST_EACH (node, &server->tenants) {
        struct tenant *tenant = tenant_of(node);
        for (struct node *at = host ? NULL : tenant->lenders.first; at; at = at->next) {
            lender_at(at)->goodbye = true;
            task_wake(&lender_at(at)->operation.task);
        }
        hosts += hawser_client_retire(tenant->client, host, force);
    }
    server->stopping |= !host;
    if (!host && force && !server->forced_end_ms)
        server->forced_end_ms = now_ms() + FORCE_MS;
    visitor->awaits_end = !host && (force || !server->turnstile);
    wire_send(&visitor->wire, MESSAGE_STOPPED, hosts, NULL);
}

static void welcome(struct server *server, struct wire *wire, const struct message *message)
{
    server->visited = true;
    server->end_ms = 0;
    /* A pool that is stopping can be looked at until another is wanted in its place. */
    if (server->stopping) {
        address_leave(&server->address, &server->listener);
        return;
    }
    struct tenant *tenant = tenant_for(&server->tenants, message->body);
    if (!tenant ||
        lender_start(tenant->client, wire, &server->turnstile, &tenant->lenders, &server->cut_off))
        wire->broken = true;
}

/* Returns whether the visitor is still to be kept. */
static bool serve(struct server *server, struct visitor *visitor, uint64_t now)
{
    struct wire *wire = &visitor->wire;
    struct message message;
    if (!visitor->reply_by_ms) {
        wire->readable = true;
        if (!wire_receive(wire, &message))
            return !wire->broken && !request_meter_read(&visitor->meter, &server->defaults, wire,
                                                        now, &server->cut_off);
        visitor->reply_by_ms = now + REPLY_MS;
        if (message.type == MESSAGE_HELLO)
            welcome(server, wire, &message);
        else if (message.type == MESSAGE_STATUS)
            answer_status(server, wire);
        else if (message.type == MESSAGE_STOP)
            answer_stop(server, visitor, &message);
    }
    wire_flush(wire);
    return !wire->broken && now < visitor->reply_by_ms && (wire->out.size || visitor->awaits_end);
}

static void accept_visitor(struct server *server, uint64_t now)
{
    int fd = address_accept(&server->listener);
    struct visitor *visitor = fd < 0 ? NULL : calloc(1, sizeof *visitor);
    if (visitor) {
        visitor->wire.fd = fd;
        list_append(&server->visitors, &visitor->node);
    } else if (fd >= 0) {
        close(fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        server->accept_from_ms = now + ACCEPT_PAUSE_MS; /* short of descriptors or memory */
    }
}

/* Frees the tenants that hold nothing. Returns how long to stay, or -1 while there is a need. */
static int review_tenants(struct server *server)
{
    bool needed = server->turnstile != 0, tripped = server->cut_off.code;
    LIST_EACH (node, &server->tenants) {
        struct tenant *tenant = tenant_of(node);
        if (!pool_is_empty(tenant->client))
            needed = true;
        else if (tenant_report(tenant, NULL, &(hawser_pool_info){0}))
            tripped = true;
        else if (!tenant->lenders.first && server->tenants.count > 1)
            tenant_free(tenant);
    }
    if (server->stopping)
        return server->turnstile ? -1 : 0;
    return needed ? -1 : tripped ? TRIP_LINGER_MS : server->visited ? LINGER_MS : FIRST_CALLER_MS;
}

static bool may_end(struct server *server, uint64_t now)
{
    int linger_ms = review_tenants(server);
    if (linger_ms < 0)
        server->end_ms = 0;
    else if (!server->end_ms || linger_ms != server->linger_ms)
        server->end_ms = now + (uint64_t)linger_ms;
    server->linger_ms = linger_ms;
    if (server->forced_end_ms && now >= server->forced_end_ms)
        return true;
    if (!server->end_ms || now < server->end_ms)
        return false;
    /* Whoever is at the door just now is heard first. */
    if (server->visitors.first && !server->stopping) {
        server->end_ms = now + LINGER_MS;
        return false;
    }
    server->end_ms = 0;
    return atomic_compare_exchange_strong(&server->turnstile, &(int){0}, TURNSTILE_CLOSED);
}

static uint64_t sooner(uint64_t a_ms, uint64_t b_ms)
{
    return a_ms && b_ms ? MIN(a_ms, b_ms) : MAX(a_ms, b_ms);
}

/* Returns whether the listener is ready. */
static bool wait_for_events(struct server *server, uint64_t now)
{
    struct pollfd fds[1 + MAX_TENANTS + MAX_VISITORS];
    bool paused = now < server->accept_from_ms;
    bool accepts = !paused && server->visitors.count < MAX_VISITORS;
    uint64_t until_ms = sooner(server->end_ms, server->forced_end_ms);
    until_ms = sooner(until_ms, paused ? server->accept_from_ms : 0);
    nfds_t count = 0;
    fds[count++] = (struct pollfd){accepts ? server->listener.fd : -1, POLLIN, 0};
    LIST_EACH (node, &server->tenants)
        fds[count++] = (struct pollfd){hawser_client_fd(tenant_of(node)->client), POLLIN, 0};
    LIST_EACH (node, &server->visitors) {
        const struct visitor *visitor = visitor_of(node);
        uint64_t reply_by_ms = visitor->reply_by_ms;
        if (!reply_by_ms || visitor->wire.out.size)
            fds[count++] = (struct pollfd){visitor->wire.fd, reply_by_ms ? POLLOUT : POLLIN, 0};
        until_ms =
            sooner(until_ms, reply_by_ms ? reply_by_ms : request_meter_due_ms(&visitor->meter));
    }
    return poll(fds, count, until_ms ? (int)(until_ms - MIN(until_ms, now)) : -1) > 0 &&
           fds[0].revents;
}

static void run(struct server *server)
{
    uint64_t now = server->started_ms = now_ms();
    while (!may_end(server, now)) {
        bool knocked = wait_for_events(server, now);
        now = now_ms();
        if (knocked)
            accept_visitor(server, now);
        LIST_EACH (node, &server->visitors) {
            if (!serve(server, visitor_of(node), now))
                dismiss(visitor_of(node));
        }
        LIST_EACH (node, &server->tenants)
            hawser_client_dispatch(tenant_of(node)->client, 0);
    }
    address_leave(&server->address, &server->listener);
    LIST_EACH (node, &server->tenants)
        tenant_free(tenant_of(node));
    LIST_EACH (node, &server->visitors)
        dismiss(visitor_of(node));
}

/* Its launcher waits for the end of standard error. */
static hawser_code let_go_of_streams(hawser_error *error)
{
    int null = open("/dev/null", O_RDWR);
    if (null < 0)
        return error_system(error, errno, "cannot open /dev/null");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
    return HAWSER_OK;
}

hawser_code hawser_pool_serve(hawser_error *error)
{
    closefrom(STDERR_FILENO + 1);
    struct server server = {0};
    hawser_code code = address_find(&server.address, error);
    if (code)
        return code;
    /* The child belongs to init, so that the launcher has nothing to reap later. */
    pid_t child = fork();
    if (child)
        return child > 0 ? HAWSER_OK : error_system(error, errno, "cannot start the pool");
    setsid();
    umask(077);
    if (chdir("/") != 0)
        return error_system(error, errno, "the pool cannot leave its caller's directory");
    code = address_listen(&server.address, &server.listener, error);
    if (code)
        return code == HAWSER_E_EXISTS ? HAWSER_OK : code;
    code = let_go_of_streams(error);
    hawser_client_options_init(&server.defaults, sizeof server.defaults);
    if (!code)
        run(&server);
    address_leave(&server.address, &server.listener);
    return code;
}
