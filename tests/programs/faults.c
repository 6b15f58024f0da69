/* Runs rounds of mixed work while something goes wrong:
 *
 *     faults MODE DEST SERVER_PORT ECHO_PORT FIRST LAST [STEP]
 *
 *   relay        the round's number seeds the fault relay
 *   cancel       it seeds when work is cancelled, and from where, or the client destroyed
 *   memory       the allocation of that number fails
 *   descriptors  only that many descriptors are to be had
 *   soak         as relay, on one client, for LAST seconds
 *
 * Round 0 harms nothing, and must succeed. */
#include "base/util.h"
#include "channel/worker.h"
#include "support/check.h"
#include "support/fault_relay.h"
#include "support/mix.h"

#include <dirent.h>
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>

enum { PATIENCE_MS = 20000 };

static const char *destination;
static uint16_t server_port, relay_port, echo_port;
static atomic_long allocations_to_failure;
static unsigned seed, callbacks_to_cancel;

/* The linker sends the library's allocations here, and not those of libssh or libuv. */
#define FAILING(type, name, parameters, arguments)                                                 \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        if (--allocations_to_failure != 0)                                                         \
            return __real_##name arguments;                                                        \
        errno = ENOMEM;                                                                            \
        return NULL;                                                                               \
    }
FAILING(void *, malloc, (size_t size), (size))
FAILING(void *, calloc, (size_t count, size_t size), (count, size))
FAILING(void *, realloc, (void *old, size_t size), (old, size))
FAILING(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
FAILING(char *, strdup, (const char *text), (text))
FAILING(char *, strndup, (const char *text, size_t size), (text, size))

static unsigned open_descriptors(void)
{
    unsigned count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count - 3; /* the two dots, and the folder's own */
}

static hawser_code resolve(hawser_route **route, hawser_error *error)
{
    char port[16], alias[64];
    snprintf(port, sizeof port, "%u", relay_port ? relay_port : server_port);
    snprintf(alias, sizeof alias, "HostKeyAlias=[127.0.0.1]:%u", server_port);
    hawser_config *config = NULL;
    hawser_code code = hawser_config_new(&config, error);
    code = code ? code : hawser_config_flag(config, 'p', port, error);
    code = code ? code : hawser_config_flag(config, 'o', alias, error);
    code = code ? code : hawser_config_resolve(config, destination, route, error);
    hawser_config_free(config);
    return code;
}

static bool set_up(struct mix *mix)
{
    hawser_client_options options;
    hawser_error error;
    hawser_client_options_init(&options, sizeof options);
    options.max_sessions = 5;
    if (relay_port && mix->round)
        options.connect_timeout_ms = options.silence_timeout_ms = 1000;
    mix->echo_port = echo_port;
    if (hawser_client_new(&options, &mix->client, &error) || resolve(&mix->route, &error)) {
        printf("# %u refused: %s\n", mix->round, error.message);
        mix->failures++;
        return false;
    }
    return true;
}

static void note_busy(void *user, const hawser_connection_info *info)
{
    *(bool *)user |= info->leases || info->waiters || info->flows;
}

/* All work completes, and then every lease and flow is given back. */
static void see_through(struct mix *mix)
{
    uint64_t until_ms = now_ms() + PATIENCE_MS;
    while (mix->unfinished) {
        hawser_client_dispatch(mix->client, 100);
        for (size_t i = 0; now_ms() >= until_ms && i < MIX_PIECES; i++) {
            if (mix->pieces[i].handle && !mix->pieces[i].completions)
                fprintf(stderr, "round %u: piece %zu hangs\n", mix->round, i);
        }
        CHECK(now_ms() < until_ms);
    }
    for (bool busy = true; busy; hawser_client_dispatch(mix->client, busy)) {
        busy = false;
        busy |= hawser_client_connections(mix->client, note_busy, &busy, NULL) != HAWSER_OK;
        CHECK(now_ms() < until_ms);
    }
}

static void cancel_some(struct mix *mix)
{
    bool all = rand_r(&seed) % 2;
    for (size_t i = 0; i < MIX_PIECES; i++) {
        if (all || rand_r(&seed) % 2)
            mix_cancel(mix, i);
    }
}

static void cancel_in_callback(struct mix *mix)
{
    if (callbacks_to_cancel-- == 0)
        cancel_some(mix);
}

static void *cancel_from_thread(void *mix)
{
    cancel_some(mix);
    return NULL;
}

/* Lets work run for about as long as some part of a whole round takes. */
static void run_a_while(struct mix *mix, uint64_t round_us)
{
    uint64_t until_us = now_us() + round_us * (unsigned)(rand_r(&seed) % 1000) / 1000;
    while (mix->unfinished && now_us() < until_us)
        hawser_client_dispatch(mix->client, 1);
}

static void interrupt(struct mix *mix, uint64_t round_us)
{
    pthread_t thread;
    seed = mix->round;
    if (mix->round % 3 == 0) {
        callbacks_to_cancel = (unsigned)rand_r(&seed) % 40;
        mix->on_callback = cancel_in_callback;
        see_through(mix);
        return;
    }
    run_a_while(mix, round_us);
    if (mix->round % 3 == 1) {
        CHECK(pthread_create(&thread, NULL, cancel_from_thread, mix) == 0);
        see_through(mix);
        pthread_join(thread, NULL);
    }
}

static void limit_descriptors(rlim_t count)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = count;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static unsigned play(const char *mode, unsigned round, bool small)
{
    static uint64_t round_us;
    struct mix mix = {.round = round, .small = small};
    unsigned descriptors = open_descriptors();
    uint64_t began_us = now_us();
    mix_reset_targets();
    fault_relay_seed(round);
    allocations_to_failure = strcmp(mode, "memory") == 0 ? round : 0;
    if (round && strcmp(mode, "descriptors") == 0)
        limit_descriptors(descriptors + round - 1);
    bool started = set_up(&mix);
    if (started) {
        mix_start(&mix);
        if (round && strcmp(mode, "cancel") == 0)
            interrupt(&mix, round_us);
        else
            see_through(&mix);
    }
    hawser_client_free(mix.client);
    limit_descriptors(1024);
    if (!round) {
        round_us = now_us() - began_us;
        printf("allocations %ld\n", -allocations_to_failure);
    }
    allocations_to_failure = 0;
    if (started)
        mix_finish(&mix);
    hawser_route_release(mix.route);
    if (relay_port)
        fault_relay_clear();
    /* A thread that the client gave up waiting for closes its own. */
    for (uint64_t until_ms = now_ms() + PATIENCE_MS; round && open_descriptors() > descriptors;
         poll(NULL, 0, 1))
        CHECK(now_ms() < until_ms);
    return mix.failures;
}

static void soak(unsigned seconds)
{
    struct mix first = {.round = 1};
    CHECK(set_up(&first));
    uint64_t until_ms = now_ms() + seconds * 1000ULL;
    for (unsigned round = 1; now_ms() < until_ms; round++) {
        struct mix mix = {first.client, first.route, echo_port, round};
        mix_reset_targets();
        fault_relay_seed(round % 2 ? round : 0);
        mix_start(&mix);
        see_through(&mix);
        mix_finish(&mix);
        if (round % 4 == 0)
            fault_relay_clear();
        struct mallinfo2 heap = mallinfo2();
        printf("sample %zu %u\n", heap.uordblks + heap.hblkhd, open_descriptors());
    }
    hawser_client_free(first.client);
    hawser_route_release(first.route);
}

static unsigned number(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 7);
    const char *mode = argv[1];
    bool soaking = strcmp(mode, "soak") == 0, small = strcmp(mode, "memory") == 0;
    unsigned harmed = 0, step = argc > 7 ? number(argv[7]) : 1;
    setlinebuf(stdout);
    destination = argv[2];
    server_port = (uint16_t)number(argv[3]);
    echo_port = (uint16_t)number(argv[4]);
    if (soaking || strcmp(mode, "relay") == 0)
        relay_port = fault_relay_start(server_port);
    mix_prepare(small);

    CHECK(play(mode, 0, small) == 0);
    if (soaking)
        soak(number(argv[6]));
    for (unsigned round = number(argv[5]); !soaking && round <= number(argv[6]); round += step)
        harmed += play(mode, round, small) != 0;
    printf("harmed %u\nstrikes %u\n", harmed, fault_relay_strikes());
    return 0;
}
