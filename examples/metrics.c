/* Polls a host's load and memory from two threads, over one connection of their own. Each sample
 * has the connection to itself, so one never measures the other.
 *
 *     cc metrics.c -o metrics -pthread $(pkg-config --cflags --libs hawser)
 *     ./metrics DEST [SAMPLES]
 */
#include <hawser/hawser.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static hawser_client *client;
static hawser_exclusive *exclusive;
static long samples = 3;

struct metric {
    const char *name, *command;
    hawser_error error;
};

static hawser_code sample(struct metric *metric)
{
    hawser_turn *turn;
    hawser_connection *connection;
    hawser_result *result;
    hawser_code code = hawser_turn_take(exclusive, &turn, &connection, &metric->error);
    if (code)
        return code;
    code = hawser_run(client, hawser_target_connection(connection), metric->command, NULL, 10,
                      &result, &metric->error);
    if (!code)
        printf("%s: %s", metric->name, result->out.bytes);
    hawser_result_free(result);
    hawser_turn_end(turn);
    return code;
}

static void *poll_metric(void *metric)
{
    for (long done = 1; !sample(metric) && done < samples; done++)
        sleep(1);
    return NULL;
}

int main(int argc, char **argv)
{
    struct metric load = {"load", "cut -d' ' -f1-3 /proc/loadavg", {0}};
    struct metric memory = {"memory", "awk '/^MemAvailable/ {print $2, $3}' /proc/meminfo", {0}};
    hawser_route *route = NULL;
    hawser_connection *connection = NULL;
    hawser_error error = {0};
    pthread_t thread;
    if (argc < 2 || (argc > 2 && (samples = strtol(argv[2], NULL, 10)) < 1)) {
        fprintf(stderr, "usage: metrics DEST [SAMPLES]\n");
        return 2;
    }
    if (hawser_client_new(NULL, &client, &error) || hawser_route_resolve(argv[1], &route, &error) ||
        hawser_connect(client, route, &connection, &error) ||
        hawser_exclusive_new(client, connection, &exclusive, &error)) {
        hawser_connection_release(connection);
    } else if (pthread_create(&thread, NULL, poll_metric, &load) == 0) {
        poll_metric(&memory);
        pthread_join(thread, NULL);
        error = load.error.code ? load.error : memory.error;
    }
    if (error.code)
        fprintf(stderr, "%s\n", error.message);
    hawser_exclusive_free(exclusive);
    hawser_route_release(route);
    hawser_client_free(client);
    return error.code ? 1 : 0;
}
