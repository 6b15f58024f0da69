#include "support/fault_relay.h"

#include "base/util.h"
#include "support/check.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

enum fault { NONE, CUT, RESET, PAUSE, SILENCE, SPLIT, CORRUPT, FAULTS };
enum { MAX_PAIRS = 64, HARMED_CONNECTIONS = 4, SPLIT_BYTES = 3000 };

struct direction {
    struct pair *pair;
    int from, to;
    enum fault fault;
    size_t at;
    unsigned seed;
    pthread_t thread;
};

static struct pair {
    struct direction ways[2];
    atomic_bool silent;
    bool used;
} pairs[MAX_PAIRS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned next_seed, to_harm;
static atomic_uint strikes;
static uint16_t target_port;

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
}

int loopback_connect(uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static void cut(struct pair *pair)
{
    shutdown(pair->ways[0].from, SHUT_RDWR);
    shutdown(pair->ways[1].from, SHUT_RDWR);
}

static void strike(struct direction *way, char *byte)
{
    strikes++;
    if (way->fault == RESET) /* dissolving a TCP association sends RST */
        (void)!connect(way->to, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr));
    if (way->fault == CUT || way->fault == RESET)
        cut(way->pair);
    else if (way->fault == PAUSE)
        poll(NULL, 0, rand_r(&way->seed) % 300);
    else if (way->fault == SILENCE)
        way->pair->silent = true;
    else if (way->fault == CORRUPT)
        *byte = (char)(*byte ^ 1 << rand_r(&way->seed) % 8);
}

static void *pass_on(void *argument)
{
    struct direction *way = argument;
    char bytes[65536];
    for (size_t passed = 0;;) {
        size_t most = passed < way->at ? way->at - passed : sizeof bytes;
        if (way->fault == SPLIT && passed >= way->at && passed < way->at + SPLIT_BYTES)
            most = 1 + (size_t)rand_r(&way->seed) % 7;
        ssize_t got = recv(way->from, bytes, MIN(most, sizeof bytes), 0);
        if (got <= 0)
            break;
        if (way->fault && passed == way->at)
            strike(way, bytes);
        if (!way->pair->silent && send(way->to, bytes, (size_t)got, MSG_NOSIGNAL) != got)
            break;
        passed += (size_t)got;
    }
    cut(way->pair);
    return NULL;
}

/* As many faults fall in the login as among the first requests, and as in the bulk of the data. */
static void plan(struct pair *pair)
{
    static const int spans[] = {3000, 12000, 1500000};
    struct direction *way = &pair->ways[rand_r(&next_seed) % 2];
    way->fault = (enum fault)(rand_r(&next_seed) % FAULTS);
    int span = spans[rand_r(&next_seed) % 3];
    way->at = (size_t)(rand_r(&next_seed) % span);
    way->seed = (unsigned)rand_r(&next_seed);
}

static void add_pair(int client)
{
    struct pair *pair = pairs;
    while (pair < pairs + MAX_PAIRS && pair->used)
        pair++;
    int on = 1, server = pair < pairs + MAX_PAIRS ? loopback_connect(target_port) : -1;
    if (server < 0) {
        close(client);
        return;
    }
    *pair = (struct pair){.ways = {{pair, client, server}, {pair, server, client}}, .used = true};
    if (to_harm) {
        to_harm--;
        plan(pair);
    }
    for (int i = 0; i < 2; i++) {
        setsockopt(pair->ways[i].to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        CHECK(pthread_create(&pair->ways[i].thread, NULL, pass_on, &pair->ways[i]) == 0);
    }
}

static int listener;

/* With the lock held. */
static void accept_waiting(void)
{
    for (int client; (client = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        add_pair(client);
}

static void *serve(void *unused)
{
    while (poll(&(struct pollfd){listener, POLLIN, 0}, 1, -1) >= 0) {
        pthread_mutex_lock(&lock);
        accept_waiting();
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

uint16_t fault_relay_start(uint16_t server_port)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    pthread_t thread;
    target_port = server_port;
    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    CHECK(listener >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0);
    CHECK(listen(listener, 64) == 0);
    CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    CHECK(pthread_create(&thread, NULL, serve, NULL) == 0 && pthread_detach(thread) == 0);
    return ntohs(address.sin_port);
}

void fault_relay_seed(unsigned seed)
{
    pthread_mutex_lock(&lock);
    next_seed = seed * 2654435761U;
    to_harm = seed ? HARMED_CONNECTIONS : 0;
    pthread_mutex_unlock(&lock);
}

void fault_relay_clear(void)
{
    pthread_mutex_lock(&lock);
    accept_waiting();
    for (struct pair *pair = pairs; pair < pairs + MAX_PAIRS; pair++) {
        if (!pair->used)
            continue;
        cut(pair);
        for (int i = 0; i < 2; i++)
            pthread_join(pair->ways[i].thread, NULL);
        close(pair->ways[0].from);
        close(pair->ways[1].from);
        pair->used = false;
    }
    pthread_mutex_unlock(&lock);
}

unsigned fault_relay_strikes(void)
{
    return strikes;
}
