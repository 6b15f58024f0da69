/* Drives the engine through the public API: engine SCENARIO DEST. A scenario checks
 * what it can see from inside, and aborts on the first thing that is wrong. */
#include "base/util.h"
#include "support/check.h"

#include <hawser/hawser.h>

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define OK(call) CHECK((call) == HAWSER_OK || fputs(error.message, stderr) == EOF)
#define UNTIL(condition)                                                                           \
    while (!(condition))                                                                           \
    hawser_client_dispatch(client, 10)

static hawser_client *client;
static hawser_route *route, *other_route;
static hawser_target pooled;
static _Thread_local hawser_error error;

struct job {
    hawser_exec *exec;
    unsigned started_as, completions;
    hawser_outcome outcome;
    hawser_code code;
};

static unsigned started, done;

static void on_start(void *user)
{
    ((struct job *)user)->started_as = ++started;
}

static void on_done(void *user, const hawser_result *result)
{
    struct job *job = user;
    CHECK(++job->completions == 1);
    job->outcome = result->outcome;
    job->code = result->error.code;
    done++;
}

/* Each runs until its input is ended. */
static void start_jobs(hawser_target target, struct job *jobs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hawser_exec_options options;
        hawser_exec_options_init(&options, sizeof options);
        options.command = "exec cat";
        options.io.input_writes = true;
        options.user = &jobs[i];
        options.on_start = on_start;
        options.on_done = on_done;
        jobs[i] = (struct job){0};
        OK(hawser_exec_start(client, target, &options, &jobs[i].exec, &error));
    }
}

static void end_jobs(struct job *jobs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hawser_stream_end(hawser_exec_stream(jobs[i].exec));
        hawser_exec_release(jobs[i].exec);
    }
    for (size_t i = 0; i < count; i++)
        UNTIL(jobs[i].completions);
}

static hawser_code run(hawser_target target, const char *command)
{
    hawser_exec_options options;
    hawser_result *result;
    hawser_exec_options_init(&options, sizeof options);
    options.command = command;
    hawser_code code = hawser_exec_run(client, target, &options, &result, &error);
    hawser_result_free(result);
    return code;
}

struct census {
    unsigned count;
    hawser_connection_info last;
};

static void count_connection(void *user, const hawser_connection_info *info)
{
    struct census *census = user;
    census->count += info->state != HAWSER_CONNECTION_CLOSED;
    census->last = *info;
}

static struct census census(void)
{
    struct census census = {0};
    OK(hawser_client_connections(client, count_connection, &census, &error));
    return census;
}

static void ceiling(void)
{
    struct job jobs[6];
    hawser_client_set_max_sessions(client, 2);
    start_jobs(pooled, jobs, 6);
    UNTIL(started == 2 && census().last.waiters == 4);
    hawser_client_set_max_sessions(client, 4);
    UNTIL(started == 4);
    hawser_client_set_max_sessions(client, 0);
    UNTIL(census().last.waiters == 2 && census().last.leases == 4);
    hawser_exec_cancel(jobs[4].exec);
    UNTIL(done == 1 && census().last.waiters == 1);
    CHECK(jobs[4].code == HAWSER_E_CANCELLED && !jobs[4].started_as);
    end_jobs(jobs, 3);
    CHECK(started == 4);
    end_jobs(jobs + 3, 3);
    CHECK(jobs[5].outcome == HAWSER_EXITED && hawser_client_logins(client) == 1);
}

struct states {
    unsigned ready, closed;
    hawser_code code;
};

static void on_state(void *user, hawser_connection_state state, const hawser_error *why)
{
    struct states *states = user;
    CHECK(!states->closed);
    states->ready += state == HAWSER_CONNECTION_READY;
    states->closed += state == HAWSER_CONNECTION_CLOSED;
    states->code = why ? why->code : HAWSER_OK;
}

static hawser_connection *open_connection(struct states *states)
{
    hawser_connection_options options;
    hawser_connection *connection;
    hawser_connection_options_init(&options, sizeof options);
    options.user = states;
    options.on_state = on_state;
    OK(hawser_connection_open(client, route, &options, &connection, &error));
    return connection;
}

static void abort_fails_all(void)
{
    struct states states = {0};
    struct job jobs[4];
    hawser_connection *connection = open_connection(&states);
    hawser_client_set_max_sessions(client, 2);
    start_jobs(hawser_target_connection(connection), jobs, 4);
    UNTIL(started == 2);
    hawser_connection_abort(connection);
    UNTIL(done == 4 && states.closed);
    CHECK(states.ready == 1 && states.code == HAWSER_OK);
    CHECK(jobs[1].outcome == HAWSER_UNKNOWN && jobs[2].outcome == HAWSER_NOT_STARTED);
    end_jobs(jobs, 4);
    hawser_connection_release(connection);
}

static void loss_is_final(void)
{
    struct states states = {0};
    hawser_connection_info info;
    hawser_connection *connection = open_connection(&states);
    hawser_target own = hawser_target_connection(connection);
    OK(run(pooled, "true"));
    CHECK(run(own, "kill -9 $PPID") == HAWSER_E_CONNECTION_LOST);
    UNTIL(states.closed);
    CHECK(states.ready == 1 && states.code == HAWSER_E_CONNECTION_LOST);
    CHECK(run(own, "true") == HAWSER_E_CONNECTION_LOST);
    hawser_connection_get_info(connection, &info, sizeof info);
    CHECK(info.state == HAWSER_CONNECTION_CLOSED && info.sessions == 1 && info.bytes_out > 0);
    hawser_connection_release(connection);
    OK(run(pooled, "true"));
    CHECK(hawser_client_logins(client) == 2);
}

static void release_waits_for_work(void)
{
    struct states states = {0};
    struct job job;
    hawser_connection *connection = open_connection(&states);
    start_jobs(hawser_target_connection(connection), &job, 1);
    UNTIL(started && states.ready);
    hawser_connection_release(connection);
    hawser_client_dispatch(client, 50);
    CHECK(!states.closed);
    end_jobs(&job, 1);
    UNTIL(states.closed && !census().count);
    CHECK(job.outcome == HAWSER_EXITED && states.code == HAWSER_OK);
}

static void expiry(void)
{
    struct job job;
    start_jobs(pooled, &job, 1);
    UNTIL(started);
    OK(run(pooled, "sleep 0.4"));
    CHECK(census().last.expires_in_ms == -1 && hawser_client_logins(client) == 1);
    end_jobs(&job, 1);
    CHECK(job.outcome == HAWSER_EXITED);
    UNTIL(!census().count);
    OK(run(pooled, "true"));
    CHECK(hawser_client_logins(client) == 2);
}

static void retire(void)
{
    struct job job;
    start_jobs(pooled, &job, 1);
    UNTIL(started);
    CHECK(hawser_client_retire(client, "another", true) == 0);
    CHECK(hawser_client_retire(client, hawser_route_name(route), false) == 1);
    OK(run(pooled, "true"));
    CHECK(census().count == 2);
    end_jobs(&job, 1);
    CHECK(job.outcome == HAWSER_EXITED);
    UNTIL(census().count == 1);
}

static void spare(void)
{
    struct job jobs[2];
    hawser_client_set_max_sessions(client, 2);
    OK(run(pooled, "true"));
    UNTIL(census().last.spares == 1 && census().last.expires_in_ms > 0);
    start_jobs(pooled, jobs, 2);
    UNTIL(started == 2 && census().last.spares == 0);
    end_jobs(jobs, 2);
}

static void resolve_other(const char *option)
{
    hawser_config *config;
    OK(hawser_config_new(&config, &error));
    OK(hawser_config_flag(config, 'o', option, &error));
    OK(hawser_config_resolve(config, hawser_route_name(route), &other_route, &error));
    hawser_config_free(config);
}

/* The server's only slot holds a spare with a variable that the next command must not have. */
static void unfit_spare(void)
{
    resolve_other("SetEnv=COLOUR=red");
    hawser_client_set_max_sessions(client, 1);
    for (int i = 0; i < 5; i++) {
        OK(run(hawser_target_route(other_route), "true"));
        UNTIL(census().last.spares == 1);
        OK(run(pooled, "true"));
    }
    CHECK(hawser_client_logins(client) == 1);
}

/* The other route leads to the same place, but does not trust its key. */
static void stricter_route(void)
{
    resolve_other("UserKnownHostsFile=/dev/null");
    OK(run(pooled, "true"));
    CHECK(run(hawser_target_route(other_route), "true") == HAWSER_E_HOST_KEY_UNKNOWN);
    OK(run(pooled, "true"));
    CHECK(hawser_client_logins(client) == 1);
}

static void *run_many(void *unused)
{
    for (int i = 0; i < 10; i++)
        OK(run(pooled, "true"));
    return unused;
}

static void threads(void)
{
    pthread_t all[16];
    for (size_t i = 0; i < COUNT_OF(all); i++)
        CHECK(pthread_create(&all[i], NULL, run_many, NULL) == 0);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        pthread_join(all[i], NULL);
    CHECK(hawser_client_logins(client) == 1);
}

static void block_in_callback(void *user, const hawser_result *result)
{
    (void)result;
    *(hawser_code *)user = run(pooled, "true");
}

static void callbacks(void)
{
    struct job bystander;
    hawser_code code = HAWSER_OK;
    hawser_exec_options options;
    start_jobs(pooled, &bystander, 1);
    OK(run(pooled, "true"));
    CHECK(!started);
    hawser_exec_options_init(&options, sizeof options);
    options.command = "true";
    options.user = &code;
    options.on_done = block_in_callback;
    OK(hawser_exec_start(client, pooled, &options, NULL, &error));
    UNTIL(code == HAWSER_E_INVALID);
    end_jobs(&bystander, 1);
}

static void free_in_flight(void)
{
    struct job jobs[30];
    struct states states = {0};
    hawser_connection *connection = open_connection(&states);
    start_jobs(pooled, jobs, 15);
    start_jobs(hawser_target_connection(connection), jobs + 15, 15);
    UNTIL(started >= 5);
    hawser_client_free(client);
    client = NULL;
    CHECK(done == 30 && states.closed);
    hawser_exec_cancel(jobs[0].exec);
    end_jobs(jobs, 30);
    hawser_connection_abort(connection);
    hawser_connection_release(connection);
}

static void dawdle(void)
{
    poll(NULL, 0, 100);
}

/* Handlers run in reverse, so this one keeps the process alive after any that libcrypto adds. */
static void exit_in_flight(void)
{
    struct job job = {0};
    hawser_exec_options options;
    CHECK(atexit(dawdle) == 0);
    hawser_exec_options_init(&options, sizeof options);
    options.command = "cat >/dev/null";
    options.io.input_fd = open("/dev/zero", O_RDONLY);
    options.user = &job;
    options.on_start = on_start;
    OK(hawser_exec_start(client, pooled, &options, NULL, &error));
    UNTIL(started);
    exit(0);
}

struct asker {
    hawser_turn *turn;
    unsigned served_as;
    bool cancelled;
};

static void on_turn(void *user, hawser_turn *turn, hawser_connection *connection,
                    const hawser_error *why)
{
    struct asker *asker = user;
    CHECK(turn == asker->turn && !connection == (why != NULL));
    asker->served_as = connection ? ++started : 0;
    asker->cancelled = !connection;
}

static void exclusive(void)
{
    hawser_connection *connection;
    hawser_exclusive *line;
    struct asker askers[4] = {0};
    OK(hawser_connect(client, route, &connection, &error));
    OK(hawser_exclusive_new(client, connection, &line, &error));
    for (size_t i = 0; i < 4; i++)
        OK(hawser_turn_request(line, on_turn, &askers[i], &askers[i].turn, &error));
    hawser_turn_cancel(askers[1].turn);
    UNTIL(askers[0].served_as && askers[1].cancelled);
    OK(run(hawser_target_connection(connection), "true"));
    hawser_client_dispatch(client, 0);
    CHECK(started == 1);
    hawser_turn_end(askers[0].turn);
    UNTIL(askers[2].served_as == 2);
    hawser_exclusive_free(line);
    UNTIL(askers[3].cancelled);
    OK(run(hawser_target_connection(connection), "true"));
    for (size_t i = 1; i < 4; i++)
        hawser_turn_end(askers[i].turn);
    UNTIL(!census().count);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenarios[] = {
        {"ceiling", ceiling},
        {"abort_fails_all", abort_fails_all},
        {"loss_is_final", loss_is_final},
        {"release_waits_for_work", release_waits_for_work},
        {"expiry", expiry},
        {"retire", retire},
        {"spare", spare},
        {"unfit_spare", unfit_spare},
        {"stricter_route", stricter_route},
        {"threads", threads},
        {"callbacks", callbacks},
        {"free_in_flight", free_in_flight},
        {"exit_in_flight", exit_in_flight},
        {"exclusive", exclusive},
    };
    size_t chosen = 0;
    CHECK(argc >= 3);
    while (strcmp(scenarios[chosen].name, argv[1]) != 0)
        CHECK(++chosen < COUNT_OF(scenarios));

    hawser_client_options options;
    hawser_client_options_init(&options, sizeof options);
    if (scenarios[chosen].play == expiry)
        options.idle_expiry_ms = 100;
    OK(hawser_client_new(&options, &client, &error));
    OK(hawser_route_resolve(argv[2], &route, &error));
    pooled = hawser_target_route(route);

    scenarios[chosen].play();
    hawser_client_free(client);
    hawser_route_release(route);
    hawser_route_release(other_route);
    return 0;
}
