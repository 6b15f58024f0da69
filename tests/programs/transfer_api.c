/* Drives the transfer API for tests/e2e/test_transfer_api.py: transfer_api SCENE DEST [DEST].
 * It prints what the test looks at, and exits 1 if a promise of the API is broken. */
#include <hawser/hawser.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

struct job {
    const char *name;
    hawser_transfer *transfer;
    unsigned items, cancel_at;
    bool moving, done;
    hawser_code code;
    hawser_transfer_progress result;
};

static hawser_client *client;
static hawser_target here, first, second;
static hawser_error error;

static void fail(const char *condition, int line)
{
    fprintf(stderr, "line %d: %s (%s)\n", line, condition, error.message);
    exit(1);
}

static void on_item(void *user, const hawser_transfer_item *item)
{
    struct job *job = user;
    CHECK(!job->done && (item->outcome == HAWSER_ITEM_FAILED) == (item->error != NULL));
    if (++job->items == job->cancel_at)
        hawser_transfer_cancel(job->transfer);
}

static void on_progress(void *user, const hawser_transfer_progress *progress)
{
    struct job *job = user;
    CHECK(!job->done && progress->files_copied <= progress->files_found);
    job->moving |= progress->bytes_done > 0;
}

static void on_done(void *user, const hawser_transfer_progress *result, const hawser_error *failure)
{
    struct job *job = user;
    CHECK(!job->done);
    job->done = true;
    job->result = *result;
    job->code = failure ? failure->code : HAWSER_OK;
    printf("%s %s\n", job->name, hawser_code_name(job->code));
}

static hawser_transfer_options options_for(struct job *job, hawser_target from,
                                           const char *const *sources, hawser_target to)
{
    hawser_transfer_options options;
    hawser_transfer_options_init(&options, sizeof options);
    options.from = from;
    options.sources = sources;
    options.to = to;
    options.target = job->name;
    options.recursive = true;
    options.user = job;
    options.on_item = on_item;
    options.on_progress = on_progress;
    options.on_done = on_done;
    return options;
}

static void start(struct job *job, hawser_target from, const char *source, hawser_target to,
                  uint64_t bytes_per_s)
{
    const char *sources[] = {source, NULL};
    hawser_transfer_options options = options_for(job, from, sources, to);
    options.max_bytes_per_s = bytes_per_s;
    CHECK(!hawser_transfer_start(client, &options, &job->transfer, &error));
}

static void await(const bool *condition)
{
    while (!*condition)
        hawser_client_dispatch(client, -1);
}

static void finish(struct job *job)
{
    await(&job->done);
    hawser_transfer_release(job->transfer);
}

static void blocking(void)
{
    const char *sources[] = {"tree", NULL}, *missing[] = {"missing", NULL};
    hawser_connection *connection;
    CHECK(!hawser_connect(client, first.route, &connection, &error));
    struct job up = {"up"}, absent = {"absent"}, refused = {"refused"};
    hawser_transfer_options options =
        options_for(&up, here, sources, hawser_target_connection(connection));
    CHECK(!hawser_transfer_run(client, &options, &error) && up.done && up.result.found_all);
    CHECK(up.result.bytes_done == up.result.bytes_found && up.items == up.result.files_copied + 1);
    hawser_connection_release(connection);

    options = options_for(&absent, first, missing, here);
    CHECK(hawser_transfer_run(client, &options, &error) == HAWSER_E_NOT_FOUND);
    options = options_for(&refused, here, NULL, first);
    CHECK(hawser_transfer_start(client, &options, NULL, &error) == HAWSER_E_INVALID);
}

static void cancel(void)
{
    for (unsigned at = 0; at < 40; at += 3) {
        struct job up = {"up", .cancel_at = at}, down = {"down", .cancel_at = at};
        start(&up, here, "tree/.", first, 0);
        start(&down, first, "tree/.", here, 0);
        if (!at) {
            hawser_transfer_cancel(up.transfer);
            hawser_transfer_cancel(down.transfer);
        }
        finish(&up);
        finish(&down);
    }
    struct job last = {"last"};
    start(&last, first, "tree", here, 10000);
    await(&last.moving);
    hawser_client_free(client);
    client = NULL;
    CHECK(last.code == HAWSER_E_CANCELLED);
    hawser_transfer_release(last.transfer);
}

/* With one permit and one session slot, a slow job of many files lets a late one through. */
static void fair(void)
{
    struct job huge = {"huge"}, small = {"small"};
    start(&huge, here, "tree", first, 20000);
    await(&huge.moving);
    start(&small, here, "tree/f1", first, 0);
    finish(&small);
    hawser_transfer_cancel(huge.transfer);
    finish(&huge);
}

static void crossed(void)
{
    struct job jobs[] = {{"there"}, {"back"}, {"within"}};
    start(&jobs[0], first, "tree", second, 0);
    start(&jobs[1], second, "tree", first, 0);
    start(&jobs[2], first, "tree", first, 0);
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        finish(&jobs[i]);
}

static void on_exit_status(void *user, const hawser_result *result)
{
    printf("command %d\n", hawser_result_exit_code(result));
    *(bool *)user = true;
}

/* Commands get the one slot in the middle of a large file. */
static void share(hawser_target from, hawser_target to)
{
    struct job copy = {"copy"};
    start(&copy, from, "big", to, 3000000);
    await(&copy.moving);
    bool ran = false;
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = "true";
    options.user = &ran;
    options.on_done = on_exit_status;
    CHECK(!hawser_exec_start(client, first, &options, NULL, &error));
    await(&ran);
    finish(&copy);
    CHECK(hawser_client_logins(client) == 1 && !copy.result.redials);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    const char *scene = argv[1];
    hawser_client_options options;
    hawser_client_options_init(&options, sizeof options);
    if (strcmp(scene, "blocking") != 0 && strcmp(scene, "cancel") != 0)
        options.max_sessions = options.max_files = options.max_files_per_host = 1;
    if (strncmp(scene, "share-", 6) == 0)
        options.max_connections = 1;
    CHECK(!hawser_client_new(&options, &client, &error));
    CHECK(!hawser_route_resolve(argv[2], &first.route, &error));
    CHECK(!hawser_route_resolve(argv[argc - 1], &second.route, &error));

    if (strcmp(scene, "blocking") == 0)
        blocking();
    else if (strcmp(scene, "cancel") == 0)
        cancel();
    else if (strcmp(scene, "fair") == 0)
        fair();
    else if (strcmp(scene, "crossed") == 0)
        crossed();
    else if (strcmp(scene, "share-up") == 0)
        share(here, first);
    else
        share(first, here);

    if (client)
        hawser_client_free(client);
    hawser_route_release(first.route);
    hawser_route_release(second.route);
    return 0;
}
