/* Nothing interrupts getaddrinfo, so it runs on a thread that can be left behind. */
#include "connection/login/attempt.h"

#include "channel/offload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct query {
    refcount references;
    struct addrinfo hints;
    char service[8];
    int done_fd; /* closed by the thread when it has the answer */
    atomic_bool answered;
    int status, number;
    struct addrinfo *addresses;
    char name[];
};

static void query_release(struct query *query)
{
    if (!refcount_release(&query->references))
        return;
    if (query->addresses)
        freeaddrinfo(query->addresses);
    free(query);
}

static void *resolve(void *argument)
{
    struct query *query = argument;
    query->status = getaddrinfo(query->name, query->service, &query->hints, &query->addresses);
    query->number = errno;
    query->answered = true;
    close(query->done_fd);
    query_release(query);
    return NULL;
}

static bool resolve_aside(struct attempt *attempt, struct query *query)
{
    int done[2];
    if (pipe2(done, O_CLOEXEC) != 0)
        return attempt_fail_system(attempt, errno, "make a pipe");
    query->done_fd = done[1];
    query->references = 2;
    int number = thread_start_detached(resolve, query);
    if (number) {
        query->references = 1;
        close(done[0]);
        close(done[1]);
        return attempt_fail_system(attempt, number, "start a thread");
    }
    hawser_code code = wait_for(done[0], POLLIN, attempt_patience(attempt));
    close(done[0]);
    return (!code && query->answered) || attempt_fail_waiting(attempt, code, "looking up the name");
}

static bool check_answer(struct attempt *attempt, const struct query *query)
{
    switch (query->status) {
    case 0:
        return true;
    case EAI_MEMORY:
        return attempt_fail_memory(attempt);
    case EAI_SYSTEM:
        return attempt_fail_system(attempt, query->number, "look up the name");
    default:
        return attempt_fail(attempt, HAWSER_E_RESOLVE,
                            "cannot find the address of %s: %s; check the name and your ssh_config",
                            query->name, gai_strerror(query->status));
    }
}

bool lookup(struct attempt *attempt, const char *name, uint16_t port, struct addrinfo **addresses)
{
    struct query *query = calloc(1, sizeof *query + strlen(name) + 1);
    if (!query)
        return attempt_fail_memory(attempt);
    query->references = 1;
    query->hints = (struct addrinfo){.ai_family = attempt->route->address_family,
                                     .ai_socktype = SOCK_STREAM,
                                     .ai_flags = AI_NUMERICSERV | AI_NUMERICHOST};
    snprintf(query->service, sizeof query->service, "%u", port);
    memcpy(query->name, name, strlen(name));

    bool found = getaddrinfo(name, query->service, &query->hints, addresses) == 0;
    if (!found) {
        query->hints.ai_flags = AI_NUMERICSERV;
        found = resolve_aside(attempt, query) && check_answer(attempt, query);
        if (found) {
            *addresses = query->addresses;
            query->addresses = NULL;
        }
    }
    query_release(query);
    return found;
}
