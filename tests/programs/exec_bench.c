/* The benchmark's commands, through the API.
 *   exec_bench DEST COMMAND     runs it on our standard streams
 *   exec_bench DEST <FILE       submits every line at once */
#include <hawser/hawser.h>

#include <stdio.h>
#include <unistd.h>

static size_t running, failures;

static void on_done(void *user, const hawser_result *result)
{
    (void)user;
    fwrite(result->out.bytes, 1, result->out.size, stdout);
    if (result->error.code)
        fprintf(stderr, "%s\n", result->error.message);
    failures += hawser_result_exit_code(result) != 0;
    running--;
}

static void start(hawser_client *client, hawser_route *route, const char *command, bool capture)
{
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = command;
    options.on_done = on_done;
    options.capture = capture;
    options.io.input_fd = capture ? -1 : STDIN_FILENO;
    options.io.stdout_fd = capture ? -1 : STDOUT_FILENO;
    if (hawser_exec_start(client, hawser_target_route(route), &options, NULL, NULL))
        failures++;
    else
        running++;
}

int main(int argc, char **argv)
{
    hawser_client *client = NULL;
    hawser_route *route = NULL;
    if (argc < 2 || hawser_client_new(NULL, &client, NULL) ||
        hawser_route_resolve(argv[1], &route, NULL))
        return 2;
    if (argc > 2)
        start(client, route, argv[2], false);
    for (char line[4096]; argc == 2 && fgets(line, sizeof line, stdin);)
        start(client, route, line, true);
    while (running)
        hawser_client_dispatch(client, -1);
    hawser_route_release(route);
    hawser_client_free(client);
    return failures != 0;
}
