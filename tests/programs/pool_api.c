/* A library user of the background pool.
 *   pool_api HAWSER DEST IDLE_MS SILENCE_MS <FILE
 * Runs each line as it is read, and prints "OUTCOME LOGINS OUTPUT". At the end it prints what a
 * program would mind having been left with. */
#include <hawser/hawser.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static void run(hawser_client *client, hawser_route *route, const char *command)
{
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = command;
    options.capture = true;
    hawser_result *result = NULL;
    hawser_error error = {0};
    if (hawser_exec_run(client, hawser_target_route(route), &options, &result, &error))
        fprintf(stderr, "%s\n", error.message);
    if (!result)
        exit(1);
    const char *output = result->out.size ? result->out.bytes : "";
    printf("%s %ju %.*s\n", hawser_outcome_name(result->outcome),
           (uintmax_t)hawser_client_logins(client), (int)strcspn(output, "\n"), output);
    fflush(stdout);
    hawser_result_free(result);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    /* None of this may reach the pool. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGTERM, SIG_IGN);

    hawser_client_options options;
    hawser_client_options_init(&options, sizeof options);
    options.pool_program = argv[1];
    options.idle_expiry_ms = (uint32_t)strtoul(argv[3], NULL, 10);
    options.silence_timeout_ms = (uint32_t)strtoul(argv[4], NULL, 10);
    hawser_client *client = NULL;
    hawser_route *route = NULL;
    if (hawser_client_new(&options, &client, NULL) || hawser_route_resolve(argv[2], &route, NULL))
        return 2;
    for (char line[4096]; fgets(line, sizeof line, stdin);)
        run(client, route, line);
    hawser_route_release(route);
    hawser_client_free(client);
    puts(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD ? "no children" : "a child is left");
    return 0;
}
