/* Races a name's addresses as RFC 8305 describes, so that a dead one costs a quarter second. */
#include "connection/login/attempt.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_ADDRESSES = WAIT_MAX_FDS, HEAD_START_MS = 250, REDIAL_PAUSE_MS = 1000 };

struct race {
    struct attempt *attempt;
    struct sockaddr_storage addresses[MAX_ADDRESSES];
    struct pollfd sockets[MAX_ADDRESSES]; /* -1 once it has lost */
    size_t count, started, running;
    struct sockaddr_storage source_v4, source_v6;
    int number; /* why we lost, at its most telling */
};

static socklen_t address_size(const struct sockaddr_storage *address)
{
    return address->ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
}

static void name_address(struct attempt *attempt, const struct sockaddr_storage *address)
{
    if (getnameinfo((const struct sockaddr *)address, address_size(address), attempt->address,
                    sizeof attempt->address, NULL, 0, NI_NUMERICHOST) != 0)
        attempt->address[0] = '\0';
}

/* Takes the next address that is, or is not, of the family. */
static void enter_next(struct race *race, const struct addrinfo **next, int family, bool same)
{
    while (*next && ((*next)->ai_family == family) != same)
        *next = (*next)->ai_next;
    if (*next && race->count < MAX_ADDRESSES) {
        memcpy(&race->addresses[race->count++], (*next)->ai_addr, (*next)->ai_addrlen);
        *next = (*next)->ai_next;
    }
}

static bool find_addresses(struct race *race)
{
    struct attempt *attempt = race->attempt;
    if (attempt->login->address.ss_family) {
        race->addresses[race->count++] = attempt->login->address;
        return true;
    }
    struct addrinfo *all;
    if (!lookup(attempt, attempt->route->hostname, attempt->route->port, &all))
        return false;
    const struct addrinfo *preferred = all, *other = all;
    while ((preferred || other) && race->count < MAX_ADDRESSES) {
        enter_next(race, &preferred, all->ai_family, true);
        enter_next(race, &other, all->ai_family, false);
    }
    freeaddrinfo(all);
    return true;
}

static struct sockaddr_storage *source_for(struct race *race, int family)
{
    return family == AF_INET ? &race->source_v4 : &race->source_v6;
}

static void offer_source(struct race *race, const struct sockaddr *address)
{
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return;
    struct sockaddr_storage *source = source_for(race, address->sa_family);
    bool link_local = source->ss_family == AF_INET6 &&
                      IN6_IS_ADDR_LINKLOCAL(&((struct sockaddr_in6 *)source)->sin6_addr);
    if (source->ss_family && !link_local)
        return;
    source->ss_family = address->sa_family;
    memcpy(source, address, address_size(source));
}

static bool find_sources(struct race *race)
{
    struct attempt *attempt = race->attempt;
    const hawser_route *route = attempt->route;
    if (route->bind_address) {
        struct addrinfo *all;
        if (!lookup(attempt, route->bind_address, 0, &all))
            return false;
        for (const struct addrinfo *one = all; one; one = one->ai_next)
            offer_source(race, one->ai_addr);
        freeaddrinfo(all);
    } else if (route->bind_interface) {
        struct ifaddrs *all;
        if (getifaddrs(&all) != 0)
            return attempt_fail_system(attempt, errno, "list the network interfaces");
        for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
            if (strcmp(one->ifa_name, route->bind_interface) == 0)
                offer_source(race, one->ifa_addr);
        }
        freeifaddrs(all);
        if (!race->source_v4.ss_family && !race->source_v6.ss_family)
            return attempt_fail(attempt, HAWSER_E_CONNECT, "BindInterface %s has no address",
                                route->bind_interface);
    }
    return true;
}

static bool bind_source(struct race *race, int fd, int family)
{
    const struct sockaddr_storage *source = source_for(race, family);
    if (source->ss_family)
        return bind(fd, (const struct sockaddr *)source, address_size(source)) == 0;
    errno = EAFNOSUPPORT;
    return !race->source_v4.ss_family && !race->source_v6.ss_family;
}

static void lose(struct race *race, size_t index, int number)
{
    /* A machine without IPv6 says so for every such address, which explains nothing. */
    if (!race->number ||
        (number != EAFNOSUPPORT && number != ENETUNREACH && number != EADDRNOTAVAIL))
        race->number = number;
    close_once(&race->sockets[index].fd);
    race->running--;
}

static void start_next(struct race *race)
{
    size_t index = race->started++;
    const struct sockaddr_storage *address = &race->addresses[index];
    name_address(race->attempt, address);
    attempt_log(race->attempt, HAWSER_LOG_INFO, "connecting to %s port %u", race->attempt->address,
                race->attempt->route->port);
    race->running++;
    int on = 1, fd = socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    race->sockets[index] = (struct pollfd){.fd = fd, .events = POLLOUT};
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        !bind_source(race, fd, address->ss_family) ||
        (connect(fd, (const struct sockaddr *)address, address_size(address)) != 0 &&
         errno != EINPROGRESS))
        lose(race, index, errno);
}

static bool find_winner(struct race *race)
{
    struct login *login = race->attempt->login;
    for (size_t i = 0; i < race->started; i++) {
        int number = 0;
        socklen_t size = sizeof number;
        if (!race->sockets[i].revents)
            continue;
        if (getsockopt(race->sockets[i].fd, SOL_SOCKET, SO_ERROR, &number, &size) != 0 || number) {
            lose(race, i, number ? number : errno);
            continue;
        }
        login->fd = race->sockets[i].fd;
        login->address = race->addresses[i];
        race->sockets[i].fd = -1;
        name_address(race->attempt, &login->address);
        return true;
    }
    return false;
}

/* HAWSER_E_CONNECT if every address has lost. */
static hawser_code run(struct race *race)
{
    struct patience whole = attempt_patience(race->attempt), turn = whole;
    hawser_code code = HAWSER_E_CONNECT;
    race->started = race->running = 0;
    while (race->running || race->started < race->count) {
        size_t running = race->running;
        if (race->started < race->count) {
            start_next(race);
            if (race->running == running)
                continue;
        }
        bool more = race->started < race->count;
        turn.until_ms = more ? MIN(whole.until_ms, now_ms() + HEAD_START_MS) : whole.until_ms;
        code = wait_for_any(race->sockets, race->started, turn);
        bool next_is_due = code == HAWSER_E_TIMEOUT && turn.until_ms < whole.until_ms;
        if (code ? !next_is_due : find_winner(race))
            break;
        code = HAWSER_E_CONNECT;
    }
    for (size_t i = 0; i < race->started; i++)
        close_once(&race->sockets[i].fd);
    return code;
}

static bool fail_to_connect(struct race *race)
{
    const hawser_route *route = race->attempt->route;
    int number = race->number;
    if (is_shortage(number) || number == ENOBUFS)
        return attempt_fail_system(race->attempt, number, "make a socket");
    char reason[128];
    bool bound = route->bind_address || route->bind_interface;
    return attempt_fail(race->attempt, HAWSER_E_CONNECT, "cannot connect to %s port %u: %s; %s",
                        route->hostname, route->port, strerror_r(number, reason, sizeof reason),
                        number == ECONNREFUSED ? "check that an SSH server listens there"
                        : bound                ? "check BindAddress and BindInterface"
                                               : "check the address and the network");
}

bool dial(struct attempt *attempt)
{
    struct race race = {.attempt = attempt};
    if (!find_addresses(&race) || !find_sources(&race))
        return false;
    hawser_code code = run(&race);
    for (unsigned tries = 1; tries < attempt->route->connection_attempts; tries++) {
        if (code != HAWSER_E_CONNECT && code != HAWSER_E_TIMEOUT)
            break;
        struct patience pause = {attempt->login->cancel_fd, now_ms() + REDIAL_PAUSE_MS};
        if ((code = wait_for_any(NULL, 0, pause)) != HAWSER_E_TIMEOUT)
            break;
        attempt_restart_clock(attempt);
        code = run(&race);
    }
    if (code == HAWSER_E_CONNECT)
        return fail_to_connect(&race);
    return !code || attempt_fail_waiting(attempt, code, "connecting");
}
