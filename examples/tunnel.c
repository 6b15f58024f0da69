/* Runs a local program with a tunnel in place, on a free port that it finds in $PORT.
 *
 *     cc tunnel.c -o tunnel $(pkg-config --cflags --libs hawser)
 *     ./tunnel db1 localhost:5432 'psql -h localhost -p $PORT'
 */
#include <hawser/hawser.h>

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): POSIX puts it in no header */

static void note_port(void *port, const hawser_rule_info *info)
{
    *(unsigned *)port = info->port;
}

static hawser_code forward(hawser_client *client, hawser_route *route, const char *address,
                           unsigned *port, hawser_error *error)
{
    char spec[300];
    snprintf(spec, sizeof spec, "0:%s", address);
    hawser_tunnel_options options;
    hawser_tunnel_options_init(&options, sizeof options);
    options.rules = &(hawser_rule){HAWSER_RULE_LOCAL, spec};
    options.rule_count = 1;

    hawser_tunnel *tunnel;
    hawser_code code =
        hawser_tunnel_connect(client, hawser_target_route(route), &options, &tunnel, error);
    if (code == HAWSER_OK)
        hawser_tunnel_rules(tunnel, note_port, port);
    hawser_tunnel_release(tunnel); /* it runs, and redials, until the client is freed */
    return code;
}

static bool run(unsigned port, const char *command)
{
    char variable[16];
    snprintf(variable, sizeof variable, "PORT=%u", port);
    const char *words[] = {"env", variable, "sh", "-c", command, NULL};
    pid_t child;
    int status;
    return posix_spawnp(&child, "env", NULL, NULL, (char **)words, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s DEST HOST:PORT COMMAND\n", argv[0]);
        return 2;
    }
    hawser_error error;
    hawser_client *client = NULL;
    hawser_route *route = NULL;
    unsigned port = 0;
    int failed = hawser_client_new(NULL, &client, &error) ||
                 hawser_route_resolve(argv[1], &route, &error) ||
                 forward(client, route, argv[2], &port, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        failed = !run(port, argv[3]);
    hawser_route_release(route);
    hawser_client_free(client);
    return failed;
}
