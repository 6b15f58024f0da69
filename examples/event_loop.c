/* Runs commands side by side from the program's own event loop, here libuv's. Ctrl-C stops them.
 *   event_loop web1 uptime 'sleep 1; date' 'df -h /'
 * Build: cc event_loop.c $(pkg-config --cflags --libs hawser libuv) */
#include <hawser/hawser.h>

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

struct job {
    const char *command;
    hawser_exec *exec;
};

static hawser_client *client;
static struct job *jobs;
static int job_count, running, failures;
static uv_poll_t events;
static uv_signal_t interrupt;

static void on_output(void *user, hawser_output which, const void *bytes, size_t size)
{
    (void)user;
    fwrite(bytes, 1, size, which == HAWSER_STDOUT ? stdout : stderr);
    fflush(stdout);
}

static void on_done(void *user, const hawser_result *result)
{
    const struct job *job = user;
    if (result->error.code)
        fprintf(stderr, "[%s] %s\n", job->command, result->error.message);
    else
        fprintf(stderr, "[%s] exit code %d\n", job->command, hawser_result_exit_code(result));
    failures += hawser_result_exit_code(result) != 0;
    if (--running == 0)
        uv_stop(uv_default_loop());
}

/* One descriptor joins the client to any loop. Every callback runs inside this call. */
static void on_events(uv_poll_t *handle, int status, int ready)
{
    (void)handle, (void)status, (void)ready;
    hawser_client_dispatch(client, 0);
}

static void on_interrupt(uv_signal_t *handle, int number)
{
    (void)handle, (void)number;
    for (int i = job_count; i--;) {
        if (jobs[i].exec)
            hawser_exec_cancel(jobs[i].exec);
    }
}

static void start(struct job *job, hawser_route *route, const char *command)
{
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = job->command = command;
    options.timeout_ms = 60000;
    options.user = job;
    options.io.on_output = on_output;
    options.on_done = on_done;
    hawser_error error;
    if (hawser_exec_start(client, hawser_target_route(route), &options, &job->exec, &error)) {
        fprintf(stderr, "[%s] %s\n", command, error.message);
        failures++;
    } else {
        running++;
    }
}

static void run_loop(uv_loop_t *loop)
{
    uv_poll_init(loop, &events, hawser_client_fd(client));
    uv_poll_start(&events, UV_READABLE, on_events);
    uv_signal_init(loop, &interrupt);
    uv_signal_start(&interrupt, on_interrupt, SIGINT);
    if (running)
        uv_run(loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&events, NULL);
    uv_close((uv_handle_t *)&interrupt, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}

int main(int argc, char **argv)
{
    hawser_error error = {.message = "usage: event_loop DEST COMMAND..."};
    hawser_route *route = NULL;
    if (argc < 3 || hawser_route_resolve(argv[1], &route, &error) ||
        hawser_client_new(NULL, &client, &error)) {
        fprintf(stderr, "%s\n", error.message);
        hawser_route_release(route);
        return 2;
    }
    job_count = argc - 2;
    jobs = calloc((size_t)job_count, sizeof *jobs);
    if (!jobs)
        return 1;
    for (int i = 0; i < job_count; i++)
        start(&jobs[i], route, argv[i + 2]);

    run_loop(uv_default_loop());

    for (int i = 0; i < job_count; i++)
        hawser_exec_release(jobs[i].exec);
    free(jobs);
    hawser_route_release(route);
    hawser_client_free(client);
    return failures != 0;
}
