/* usage: terminal_sibling DEST
 * Opens a terminal and an SFTP channel on one connection, closes them in that order, and prints
 * what it sees on the way. */
#include <hawser/hawser.h>

#include <stdio.h>
#include <stdlib.h>

static hawser_error error;
static bool started, ended, closed;

static void check(hawser_code code)
{
    if (code) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void on_state(void *user, hawser_connection_state state, const hawser_error *failure)
{
    (void)user;
    closed = state == HAWSER_CONNECTION_CLOSED;
    if (closed)
        puts(failure ? failure->message : "connection closed");
}

static void on_start(void *user)
{
    (void)user;
    started = true;
}

static void on_done(void *user, const hawser_result *result)
{
    (void)user;
    printf("terminal %s %d\n", hawser_outcome_name(result->outcome), result->exit_code);
    started = ended = true;
}

static void wait_until(hawser_client *client, const bool *condition)
{
    while (!*condition)
        hawser_client_dispatch(client, -1);
}

static hawser_terminal *open_terminal(hawser_client *client, hawser_target target)
{
    hawser_terminal_options options;
    hawser_terminal_options_init(&options, sizeof options);
    options.io.input_writes = true;
    options.on_start = on_start;
    options.on_done = on_done;
    hawser_terminal *terminal;
    check(hawser_terminal_open(client, target, &options, &terminal, &error));
    wait_until(client, &started);
    return terminal;
}

int main(int argc, char **argv)
{
    hawser_client *client;
    hawser_route *route;
    hawser_connection *connection;
    hawser_connection_options options;
    hawser_connection_options_init(&options, sizeof options);
    options.on_state = on_state;
    check(hawser_client_new(NULL, &client, &error));
    check(hawser_route_resolve(argv[argc - 1], &route, &error));
    check(hawser_connection_open(client, route, &options, &connection, &error));

    hawser_terminal *terminal = open_terminal(client, hawser_target_connection(connection));
    hawser_sftp *sftp;
    check(hawser_sftp_connect(client, hawser_target_connection(connection), &sftp, &error));
    hawser_connection_info info;
    hawser_connection_get_info(connection, &info, sizeof info);
    printf("leases %u\n", info.leases);
    hawser_connection_release(connection);

    size_t taken;
    check(hawser_stream_write(hawser_terminal_stream(terminal), "exit 3\r", 7, &taken, &error));
    wait_until(client, &ended);
    hawser_terminal_release(terminal);
    hawser_attrs attrs;
    check(hawser_sftp_stat(sftp, ".", &attrs, &error));
    puts("sibling works");

    hawser_sftp_release(sftp);
    wait_until(client, &closed);
    hawser_route_release(route);
    hawser_client_free(client);
    return 0;
}
