/* Drives commands through the public API:  exec_api CASE DEST [NUMBER] */
#include <hawser/hawser.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static hawser_client *client;
static hawser_target target;
static hawser_error error;
static size_t number;

struct probe {
    hawser_exec *exec;
    const hawser_result *result;
    size_t sent, received, stalls;
    int starts, statuses, ends, dones, exit_code;
    bool paused;
};

static void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, error.message);
    abort();
}

static void count_start(void *user)
{
    ((struct probe *)user)->starts++;
}

static void count_output(void *user, hawser_output which, const void *bytes, size_t size)
{
    struct probe *probe = user;
    CHECK(which == HAWSER_STDOUT && bytes && size);
    CHECK(probe->starts == 1 && !probe->ends && !probe->dones && !probe->paused);
    probe->received += size;
}

static void count_end(void *user)
{
    ((struct probe *)user)->ends++;
}

static void note_status(void *user, int exit_code, const char *signal)
{
    struct probe *probe = user;
    CHECK((exit_code < 0) == (*signal != '\0'));
    probe->statuses++;
    probe->exit_code = exit_code;
}

static void note_done(void *user, const hawser_result *result)
{
    struct probe *probe = user;
    CHECK(!probe->dones++);
    probe->result = result;
}

static hawser_exec_options probed(struct probe *probe, const char *command)
{
    *probe = (struct probe){0};
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = command;
    options.user = probe;
    options.on_start = count_start;
    options.on_status = note_status;
    options.on_done = note_done;
    options.io.on_output = count_output;
    options.io.on_output_end = count_end;
    return options;
}

static void start(const hawser_exec_options *options)
{
    struct probe *probe = options->user;
    CHECK(!hawser_exec_start(client, target, options, &probe->exec, &error));
}

static void finish(struct probe *probe, hawser_outcome outcome)
{
    while (!probe->dones)
        hawser_client_dispatch(client, -1);
    error = probe->result->error;
    CHECK(probe->result->outcome == outcome);
    hawser_exec_release(probe->exec);
}

static void run_another(void)
{
    struct probe probe;
    hawser_exec_options options = probed(&probe, "echo x");
    start(&options);
    finish(&probe, HAWSER_EXITED);
    CHECK(probe.received == 2 && probe.exit_code == 0);
}

static void destinations(void)
{
    struct probe probe;
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    CHECK(pipe(in) == 0 && pipe(out) == 0 && write(in[1], "two", 3) == 3 && close(in[1]) == 0);
    hawser_exec_options options = probed(&probe, "cat");
    options.io.input = "one ";
    options.io.input_size = 4;
    options.io.input_fd = in[0];
    options.io.stdout_fd = out[1];
    options.capture = true;
    hawser_result *result = NULL;
    CHECK(!hawser_exec_run(client, target, &options, &result, &error));
    char piped[16] = "";
    CHECK(close(out[1]) == 0 && read(out[0], piped, sizeof piped - 1) == 7);
    CHECK(strcmp(piped, "one two") == 0 && strcmp(result->out.bytes, piped) == 0);
    CHECK(result->out.is_text && result->err.size == 0 && probe.received == 7);
    CHECK(probe.ends == 1 && probe.statuses == 1 && probe.dones == 1);
    hawser_result_free(result);
}

static void pause_each_time(void *user, hawser_output which, const void *bytes, size_t size)
{
    struct probe *probe = user;
    count_output(user, which, bytes, size);
    hawser_stream_pause(hawser_exec_stream(probe->exec));
    probe->paused = true;
}

static void pause_and_resume(void)
{
    struct probe probe;
    hawser_exec_options options = probed(&probe, "head -c 30000000 /dev/zero");
    options.io.on_output = pause_each_time;
    options.io.paused = probe.paused = true;
    start(&options);
    for (int i = 0; i < 10; i++)
        run_another();
    CHECK(probe.starts == 1 && !probe.received && !probe.statuses);
    while (!probe.dones) {
        probe.paused = false;
        hawser_stream_resume(hawser_exec_stream(probe.exec));
        while (!probe.paused && !probe.dones)
            hawser_client_dispatch(client, -1);
        CHECK(!(probe.paused && probe.dones));
    }
    CHECK(probe.received == 30000000 && probe.ends == 1);
    finish(&probe, HAWSER_EXITED);
}

static void status_comes_at_once(void)
{
    struct probe probe;
    hawser_exec_options options = probed(&probe, "(until rm go; do sleep .02; done; echo x) 2>&- &"
                                                 "exit 5");
    start(&options);
    while (!probe.statuses)
        hawser_client_dispatch(client, -1);
    CHECK(probe.exit_code == 5 && !probe.dones && !probe.received);
    CHECK(!hawser_run(client, target, "touch ~/go", NULL, 60, NULL, &error));
    finish(&probe, HAWSER_EXITED);
    CHECK(probe.received == 2);
}

static void cancel_on_output(void *user, hawser_output which, const void *bytes, size_t size)
{
    (void)which, (void)bytes, (void)size;
    const struct probe *probe = user;
    hawser_stream_pause(hawser_exec_stream(probe->exec));
    hawser_exec_cancel(probe->exec);
}

static void cancel(void)
{
    struct probe first, queued;
    hawser_client_set_max_sessions(client, 1);
    hawser_exec_options options = probed(&first, "cat; yes");
    options.timeout_ms = 60000;
    options.io.on_output = cancel_on_output;
    options.io.input_writes = true;
    start(&options);
    options = probed(&queued, "true");
    start(&options);
    while (!first.starts)
        hawser_client_dispatch(client, -1);
    hawser_exec_cancel(queued.exec);
    finish(&queued, HAWSER_NOT_STARTED);
    CHECK(error.code == HAWSER_E_CANCELLED && !queued.starts);

    hawser_stream_end(hawser_exec_stream(first.exec));
    while (!first.dones)
        hawser_client_dispatch(client, -1);
    CHECK(first.result->stop_confirmed && !first.ends);
    finish(&first, HAWSER_CANCELLED);
    run_another();
}

static void close_with_work_in_flight(void)
{
    struct probe probes[20];
    for (size_t i = 0; i < 20; i++) {
        hawser_exec_options options = probed(&probes[i], "cat");
        options.io.input_writes = true;
        start(&options);
    }
    while (!probes[9].starts)
        hawser_client_dispatch(client, -1);
    hawser_client_free(client);
    client = NULL;
    for (size_t i = 0; i < 20; i++) {
        size_t taken = 1;
        hawser_stream *stream = hawser_exec_stream(probes[i].exec);
        CHECK(hawser_stream_write(stream, "x", 1, &taken, NULL) && !taken);
        hawser_stream_resume(stream);
        hawser_exec_cancel(probes[i].exec);
        CHECK(probes[i].dones == 1 && probes[i].result->error.code);
        CHECK((probes[i].result->outcome == HAWSER_NOT_STARTED) == !probes[i].starts);
        hawser_exec_release(probes[i].exec);
    }
}

static void block_inside(void *user)
{
    hawser_result *result = NULL;
    CHECK(hawser_run(client, target, "true", NULL, 1, &result, NULL) == HAWSER_E_INVALID);
    CHECK(!result);
    count_start(user);
}

static void refusals(void)
{
    struct probe probe;
    hawser_exec_options options = probed(&probe, "");
    CHECK(hawser_exec_start(client, target, &options, &probe.exec, NULL) == HAWSER_E_INVALID);
    CHECK(hawser_exec_start(client, target, NULL, NULL, NULL) == HAWSER_E_INVALID);
    options.command = "true";
    CHECK(hawser_exec_start(client, (hawser_target){0}, &options, NULL, NULL) == HAWSER_E_INVALID);
    options.io.input_fd = 0;
    options.io.input_writes = true;
    CHECK(hawser_exec_start(client, target, &options, &probe.exec, NULL) == HAWSER_E_INVALID);
    CHECK(!probe.exec && !hawser_client_dispatch(client, 0) && !probe.dones);

    options = probed(&probe, "true");
    options.on_start = block_inside;
    start(&options);
    size_t taken = 0;
    CHECK(hawser_stream_write(hawser_exec_stream(probe.exec), "x", 1, &taken, NULL));
    finish(&probe, HAWSER_EXITED);
    CHECK(probe.starts == 1);
}

static void one_call(void)
{
    hawser_result *result = NULL;
    CHECK(
        !hawser_run(client, target, "mkdir \"a 'b\"; echo PS=read >.profile", NULL, 9, NULL, NULL));
    CHECK(!hawser_run(client, target, "echo $PS ${PWD##*/}; exit 3", "a 'b", 9, &result, &error));
    CHECK(result->exit_code == 3 && strstr(result->out.bytes, "read a 'b\n"));
    hawser_result_free(result);
    CHECK(hawser_run(client, target, "sleep 60", NULL, 0, &result, &error) == HAWSER_E_TIMEOUT);
    CHECK(result->outcome == HAWSER_TIMED_OUT && result->stop_confirmed);
    CHECK(result->run_us >= 1000000);
    hawser_result_free(result);
}

static void *run_blocking(void *label)
{
    for (size_t i = 0; i < number; i++) {
        hawser_exec_options options;
        hawser_exec_options_init(&options, sizeof options);
        options.argv = (const char *const[]){"printf", label, NULL};
        options.capture = true;
        hawser_result *result = NULL;
        CHECK(!hawser_exec_run(client, target, &options, &result, NULL));
        CHECK(strcmp(result->out.bytes, label) == 0);
        hawser_result_free(result);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t running[12];
    char labels[12][8];
    number = number ? number : 5;
    for (int i = 0; i < 12; i++) {
        snprintf(labels[i], sizeof labels[i], "t%d", i);
        CHECK(pthread_create(&running[i], NULL, run_blocking, labels[i]) == 0);
    }
    for (int i = 0; i < 12; i++)
        pthread_join(running[i], NULL);
    CHECK(hawser_client_logins(client) == 1);
}

enum { PERIOD = 251, PIECE_BYTES = 100000 };
static unsigned char pattern[PERIOD + PIECE_BYTES];

static void write_more(void *user)
{
    struct probe *probe = user;
    hawser_stream *stream = hawser_exec_stream(probe->exec);
    while (probe->sent < number) {
        size_t size = MIN(PIECE_BYTES, number - probe->sent), taken = 0;
        CHECK(!hawser_stream_write(stream, pattern + probe->sent % PERIOD, size, &taken, &error));
        probe->sent += taken;
        if (taken < size) {
            probe->stalls++;
            return;
        }
    }
    hawser_stream_end(stream);
}

static void compare_output(void *user, hawser_output which, const void *bytes, size_t size)
{
    const struct probe *probe = user;
    for (size_t at = 0; at < size; at += PIECE_BYTES)
        CHECK(memcmp((const char *)bytes + at, pattern + (probe->received + at) % PERIOD,
                     MIN(PIECE_BYTES, size - at)) == 0);
    count_output(user, which, bytes, size);
}

/* NUMBER bytes go through `cat`. Prints how many other commands ran meanwhile. */
static void duplex(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = i % PERIOD;
    struct probe probe;
    hawser_exec_options options = probed(&probe, "cat");
    options.io.input_writes = true;
    options.io.on_writable = write_more;
    options.io.on_output = compare_output;
    start(&options);
    write_more(&probe);
    int others = 0;
    for (; !probe.dones; others++)
        run_another();
    CHECK(probe.received == number && probe.stalls && probe.exit_code == 0);
    finish(&probe, HAWSER_EXITED);
    printf("%d\n", others);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"destinations", destinations},
        {"pause", pause_and_resume},
        {"status", status_comes_at_once},
        {"cancel", cancel},
        {"close", close_with_work_in_flight},
        {"refusals", refusals},
        {"one-call", one_call},
        {"threads", threads},
        {"duplex", duplex},
    };
    CHECK(argc >= 3);
    number = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
    CHECK(!hawser_client_new(NULL, &client, &error));
    CHECK(!hawser_route_resolve(argv[2], &target.route, &error));
    size_t i = 0;
    while (strcmp(cases[i].name, argv[1]) != 0)
        CHECK(++i < sizeof cases / sizeof *cases);
    cases[i].run();
    hawser_route_release(target.route);
    hawser_client_free(client);
    return 0;
}
