/* Both ends of the traffic that tunnels are measured with. Every byte is checked. Ports are on
 * loopback.
 *
 *   traffic serve PORT
 *   traffic wait PORT                      until an exchange succeeds
 *   traffic together PORT FLOWS DOWN UP    bytes for each flow; prints the milliseconds taken
 *   traffic open PORT FLOWS                together, but only until a SOCKS proxy has connected
 *   traffic serial PORT FLOWS DOWN UP      one flow after another
 *   traffic idle PORT FLOWS                leaves a process that holds them open
 *
 * With SOCKS_TO=PORT in the environment, the first port is a SOCKS proxy.
 */
#include "base/util.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* A prime period shows up any block that is lost, repeated or out of place. */
enum { PERIOD_BYTES = 262139, STACK_BYTES = 512 * 1024, WAIT_TRIES = 1000 };

static unsigned char pattern[2 * PERIOD_BYTES];
static struct sockaddr_in address;
static struct sizes {
    uint64_t down, up;
} sizes;
static bool only_open;

struct half {
    int fd;
    uint64_t size;
};

static bool put(int fd, const void *bytes, size_t size)
{
    return send(fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static bool get(int fd, void *bytes, size_t size)
{
    return recv(fd, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static void *send_pattern(void *argument)
{
    const struct half *half = argument;
    for (uint64_t at = 0; at < half->size; at += PERIOD_BYTES)
        if (!put(half->fd, pattern, MIN(half->size - at, PERIOD_BYTES)))
            break;
    return NULL;
}

static bool receive_pattern(int fd, uint64_t size)
{
    unsigned char bytes[PERIOD_BYTES];
    for (uint64_t at = 0; at < size;) {
        ssize_t got = recv(fd, bytes, MIN(size - at, sizeof bytes), 0);
        if (got <= 0 || memcmp(bytes, pattern + at % PERIOD_BYTES, (size_t)got) != 0)
            return false;
        at += (uint64_t)got;
    }
    return true;
}

static pthread_t start(void *(*run)(void *argument), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, run, argument) != 0)
        errx(1, "cannot start a thread");
    pthread_attr_destroy(&attributes);
    return thread;
}

static bool swap(int fd, uint64_t out_bytes, uint64_t in_bytes)
{
    struct half out = {fd, out_bytes};
    if (!out_bytes || !in_bytes) {
        send_pattern(&out);
        return receive_pattern(fd, in_bytes);
    }
    pthread_t sender = start(send_pattern, &out);
    bool right = receive_pattern(fd, in_bytes);
    pthread_join(sender, NULL);
    return right;
}

/* The last byte says that the upload was right. */
static void *answer(void *argument)
{
    int fd = *(int *)argument;
    free(argument);
    struct sizes asked;
    while (get(fd, &asked, sizeof asked) && swap(fd, asked.down, asked.up) && put(fd, "k", 1)) {
    }
    close(fd);
    return NULL;
}

static int new_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static int serve(void)
{
    int listener = new_socket();
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, SOMAXCONN))
        err(1, "cannot listen");
    for (;;) {
        int *fd = malloc(sizeof *fd);
        if (!fd || (*fd = accept(listener, NULL, NULL)) < 0)
            err(1, "cannot accept");
        pthread_detach(start(answer, fd));
    }
}

static bool greet_proxy(int fd)
{
    const char *target = getenv("SOCKS_TO");
    if (!target)
        return true;
    long port = strtol(target, NULL, 10);
    uint8_t request[] = {5, 1, 0, 1, 127, 0, 0, 1, (uint8_t)(port >> 8), (uint8_t)port};
    uint8_t reply[10];
    return put(fd, "\5\1", 3) && get(fd, reply, 2) && put(fd, request, sizeof request) &&
           get(fd, reply, sizeof reply) && reply[1] == 0;
}

/* The socket, still open, or -1. */
static int try_exchange(void)
{
    char verdict = 0;
    int fd = new_socket();
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && greet_proxy(fd) &&
        (only_open || (put(fd, &sizes, sizeof sizes) && swap(fd, sizes.up, sizes.down) &&
                       get(fd, &verdict, 1) && verdict == 'k')))
        return fd;
    close(fd);
    return -1;
}

static void *exchange(void *keep_open)
{
    int fd = try_exchange();
    if (fd < 0)
        errx(1, "a flow failed, or its bytes were wrong");
    if (!keep_open)
        close(fd);
    return NULL;
}

static double clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int run_flows(const char *mode, size_t count)
{
    static pthread_t threads[16384];
    bool serial = strcmp(mode, "serial") == 0;
    bool idle = strcmp(mode, "idle") == 0;
    only_open = strcmp(mode, "open") == 0;
    double began_ms = clock_ms();
    for (size_t i = 0; i < count; i++) {
        if (serial)
            exchange(NULL);
        else if (i < COUNT_OF(threads))
            threads[i] = start(exchange, idle ? threads : NULL);
        else
            errx(2, "too many flows");
    }
    for (size_t i = 0; i < count && !serial; i++)
        pthread_join(threads[i], NULL);
    if (idle && daemon(1, 0) == 0)
        pause();
    printf("ok %.2f\n", clock_ms() - began_ms);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: traffic MODE PORT [FLOWS [DOWN UP]]");
    uint64_t numbers[4] = {0};
    for (int i = 2; i < MIN(argc, 6); i++)
        numbers[i - 2] = strtoull(argv[i], NULL, 10);
    address = (struct sockaddr_in){AF_INET, htons((uint16_t)numbers[0]), {htonl(INADDR_LOOPBACK)}};
    sizes = (struct sizes){numbers[2], numbers[3]};
    unsigned seed = 1;
    for (size_t i = 0; i < PERIOD_BYTES; i++)
        pattern[i] = pattern[i + PERIOD_BYTES] = (unsigned char)(rand_r(&seed) >> 8);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    if (strcmp(argv[1], "serve") == 0)
        return serve();
    if (strcmp(argv[1], "wait") != 0)
        return run_flows(argv[1], numbers[1]);
    for (int tries = 0; tries < WAIT_TRIES; tries++) {
        if (try_exchange() >= 0)
            return 0;
        usleep(20000);
    }
    errx(1, "nothing answers on port %s", argv[2]);
}
