/* Drives what only the API offers of tunnels and flows, and prints what it is told.
 *
 *   tunnel_api DEST capped SPEC    a -L rule under a small cap on buffers
 *   tunnel_api DEST given SPEC     a -L rule on a connection of the caller's
 *   tunnel_api DEST lenient SPEC   a -L rule that need not bind
 *   tunnel_api DEST flow ADDRESS   sends 5 MB through write calls, and counts the reply
 *
 * A tunnel is drained by a "d" on standard input, and its client is freed by anything else.
 */
#include <hawser/hawser.h>

#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static hawser_error failure;
static hawser_flow *flow;
static size_t unsent_bytes = 5000000, received_bytes;
static bool done;

static void check(hawser_code code)
{
    if (code)
        errx(1, "%s: %s", hawser_code_name(code), failure.message);
}

static void on_rule(void *user, const hawser_rule_info *info)
{
    (void)user;
    printf("%s %u %s\n", hawser_rule_state_name(info->state), info->port,
           hawser_code_name(info->error.code));
}

static void on_flow_error(void *user, const hawser_rule_info *info, const hawser_error *error)
{
    (void)user, (void)info;
    printf("flow %s\n", hawser_code_name(error->code));
}

static void on_done(void *user, const hawser_error *error)
{
    (void)user;
    printf("done %s\n", hawser_code_name(error ? error->code : HAWSER_OK));
    done = true;
}

static hawser_tunnel *run_tunnel(hawser_client *client, hawser_target target, const char *spec,
                                 bool require_rules)
{
    hawser_tunnel_options options;
    hawser_tunnel_options_init(&options, sizeof options);
    options.rules = &(hawser_rule){HAWSER_RULE_LOCAL, spec};
    options.rule_count = 1;
    options.require_rules = require_rules;
    options.on_rule = on_rule;
    options.on_flow_error = on_flow_error;
    options.on_done = on_done;
    hawser_tunnel *tunnel = NULL;
    check(hawser_tunnel_connect(client, target, &options, &tunnel, &failure));
    puts("started");
    while (!done) {
        struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {hawser_client_fd(client), POLLIN, 0}};
        char order = 0;
        poll(fds, 2, -1);
        if (fds[0].revents && (read(STDIN_FILENO, &order, 1) != 1 || order != 'd'))
            break;
        if (order)
            hawser_tunnel_drain(tunnel);
        hawser_client_dispatch(client, 0);
    }
    return tunnel;
}

static void write_more(void *user)
{
    (void)user;
    static const char zeros[100000];
    for (size_t size = 0, taken = 0; unsent_bytes && taken == size; unsent_bytes -= taken) {
        size = unsent_bytes < sizeof zeros ? unsent_bytes : sizeof zeros;
        check(hawser_stream_write(hawser_flow_stream(flow), zeros, size, &taken, &failure));
    }
    if (!unsent_bytes)
        hawser_stream_end(hawser_flow_stream(flow));
}

static void count_output(void *user, hawser_output which, const void *bytes, size_t size)
{
    (void)user, (void)which, (void)bytes;
    received_bytes += size;
}

static void run_flow(hawser_client *client, hawser_target target, const char *address)
{
    hawser_flow_options options;
    hawser_flow_options_init(&options, sizeof options);
    options.address = address;
    options.io.input_writes = true;
    options.io.on_writable = options.on_open = write_more;
    options.io.on_output = count_output;
    options.on_done = on_done;
    check(hawser_flow_open(client, target, &options, &flow, &failure));
    while (!done)
        hawser_client_dispatch(client, -1);
    printf("received %zu\n", received_bytes);
    hawser_flow_release(flow);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: tunnel_api DEST SCENARIO ARGUMENT");
    const char *scenario = argv[2];
    setvbuf(stdout, NULL, _IOLBF, 0);
    hawser_client_options options;
    hawser_client_options_init(&options, sizeof options);
    if (strcmp(scenario, "capped") == 0)
        options.flow_buffer_bytes = (size_t)1 << 20;
    hawser_client *client = NULL;
    hawser_route *route = NULL;
    hawser_connection *connection = NULL;
    check(hawser_client_new(&options, &client, &failure));
    check(hawser_route_resolve(argv[1], &route, &failure));
    if (strcmp(scenario, "given") == 0)
        check(hawser_connect(client, route, &connection, &failure));
    hawser_target target =
        connection ? hawser_target_connection(connection) : hawser_target_route(route);

    hawser_tunnel *tunnel = NULL;
    if (strcmp(scenario, "flow") == 0)
        run_flow(client, target, argv[3]);
    else
        tunnel = run_tunnel(client, target, argv[3], strcmp(scenario, "lenient") != 0);
    if (connection)
        hawser_connection_release(connection);
    hawser_route_release(route);
    hawser_client_free(client);
    if (tunnel) { /* the handle outlives its client */
        hawser_rule late = {HAWSER_RULE_DYNAMIC, "0"};
        printf("add %s\n", hawser_code_name(hawser_tunnel_add(tunnel, late, NULL, NULL)));
        hawser_tunnel_cancel(tunnel);
    }
    hawser_tunnel_release(tunnel);
    return 0;
}
