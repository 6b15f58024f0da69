#include "tunnel/address.h"

#include "base/error.h"
#include "channel/offload.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Each query holds a thread, and a remote SOCKS client decides how many there are. */
enum { MAX_QUERIES = 64, CROWDED_PAUSE_MS = 20 };

static atomic_uint queries;

/* It has a task of its own because nothing interrupts it, so it may outlive its owner. */
struct query {
    struct task task;
    struct task *owner; /* NULL once it has let go */
    struct offload job;
    struct endpoint endpoint;
    int family, status;
    struct addresses found;
};

socklen_t address_size(const union address *address)
{
    if (address->any.sa_family == AF_UNIX)
        return sizeof address->local;
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

uint16_t address_port(const union address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

void address_set_port(union address *address, uint16_t port)
{
    if (address->any.sa_family == AF_INET)
        address->v4.sin_port = htons(port);
    else if (address->any.sa_family == AF_INET6)
        address->v6.sin6_port = htons(port);
}

static void add(struct addresses *addresses, union address address, uint16_t port)
{
    address_set_port(&address, port);
    for (size_t i = 0; i < addresses->count; i++)
        if (memcmp(&addresses->items[i].any, &address.any, address_size(&address)) == 0)
            return;
    if (addresses->count < MAX_ADDRESSES)
        addresses->items[addresses->count++] = address;
}

static void add_literal(struct addresses *addresses, const char *text, uint16_t port, int family)
{
    union address v4 = {.v4.sin_family = AF_INET};
    union address v6 = {.v6.sin6_family = AF_INET6};
    if (family != AF_INET6 && inet_pton(AF_INET, text, &v4.v4.sin_addr) == 1)
        add(addresses, v4, port);
    if (family != AF_INET && inet_pton(AF_INET6, text, &v6.v6.sin6_addr) == 1)
        add(addresses, v6, port);
}

/* Finds what needs no resolver. */
static void add_known(struct addresses *addresses, const struct endpoint *endpoint, int family)
{
    bool everywhere = strcmp(endpoint->name, "*") == 0;
    if (endpoint->kind == ENDPOINT_PATH) {
        union address address = {.local.sun_family = AF_UNIX};
        memcpy(address.local.sun_path, endpoint->name, sizeof address.local.sun_path - 1);
        add(addresses, address, 0);
    } else if (everywhere || strcasecmp(endpoint->name, "localhost") == 0) {
        add_literal(addresses, everywhere ? "0.0.0.0" : "127.0.0.1", endpoint->port, family);
        add_literal(addresses, everywhere ? "::" : "::1", endpoint->port, family);
    } else {
        add_literal(addresses, endpoint->name, endpoint->port, AF_UNSPEC);
    }
}

static void resolve(struct offload *job)
{
    struct query *query = CONTAINER_OF(job, struct query, job);
    struct addrinfo hints = {.ai_family = query->family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    query->status = getaddrinfo(query->endpoint.name, NULL, &hints, &found);
    if (query->status)
        return;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        union address address = {0};
        memcpy(&address, each->ai_addr, MIN(each->ai_addrlen, sizeof address));
        add(&query->found, address, query->endpoint.port);
    }
    freeaddrinfo(found);
}

static void on_query_ended(struct task *task)
{
    struct query *query = CONTAINER_OF(task, struct query, task);
    if (query->owner) {
        task_wake(query->owner);
    } else if (!offload_busy(&query->job)) {
        task_stop(task);
        free(query);
        queries--;
    }
}

void address_search_clear(struct address_search *search)
{
    if (!search->query)
        return;
    search->query->owner = NULL;
    on_query_ended(&search->query->task);
    search->query = NULL;
}

static enum attempt start_query(struct address_search *search, struct task *owner,
                                const struct endpoint *endpoint, int family, hawser_error *error)
{
    if (queries >= MAX_QUERIES) {
        task_wake_by(owner, now_ms() + CROWDED_PAUSE_MS);
        return ATTEMPT_WAITS;
    }
    struct query *query = search->query = malloc(sizeof *query);
    if (!query) {
        error_no_memory(error);
        return ATTEMPT_FAILED;
    }
    queries++;
    *query = (struct query){.owner = owner, .endpoint = *endpoint, .family = family};
    task_init(&query->task, owner->worker, on_query_ended);
    if (offload_start(&query->job, resolve, &query->task, error) == HAWSER_OK)
        return ATTEMPT_WAITS;
    address_search_clear(search);
    return ATTEMPT_FAILED;
}

enum attempt address_search_run(struct address_search *search, struct task *owner,
                                const struct endpoint *endpoint, int family, hawser_error *error)
{
    if (!search->query && !search->found.count)
        add_known(&search->found, endpoint, family);
    if (search->found.count)
        return ATTEMPT_SUCCEEDED;
    if (!search->query)
        return start_query(search, owner, endpoint, family, error);
    if (offload_busy(&search->query->job))
        return ATTEMPT_WAITS;
    search->found = search->query->found;
    if (!search->found.count)
        error_set(error, HAWSER_E_RESOLVE, "cannot find the address of %s: %s", endpoint->name,
                  gai_strerror(search->query->status));
    address_search_clear(search);
    return search->found.count ? ATTEMPT_SUCCEEDED : ATTEMPT_FAILED;
}
