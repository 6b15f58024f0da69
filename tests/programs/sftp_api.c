/* Drives files through the public API:  sftp_api CASE DEST [ARGUMENT] */
#include <hawser/hawser.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define CHECK(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == HAWSER_OK, #call, __LINE__)
#define REQUEST(...) ((hawser_sftp_request){.size = sizeof(hawser_sftp_request), __VA_ARGS__})

enum { DATA_BYTES = 1500001, CREATE = HAWSER_OPEN_WRITE | HAWSER_OPEN_CREATE };

static hawser_client *client;
static hawser_target target;
static hawser_error error;
static const char *argument;
static char data[DATA_BYTES], copy[DATA_BYTES + 999];

static void expect(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, error.message);
    abort();
}

static hawser_sftp *connected(hawser_target where)
{
    hawser_sftp *sftp;
    OK(hawser_sftp_connect(client, where, &sftp, &error));
    return sftp;
}

static hawser_file *opened(hawser_sftp *sftp, const char *path, unsigned flags)
{
    hawser_file *file;
    OK(hawser_file_open(sftp, path, flags, NULL, &file, &error));
    return file;
}

static hawser_code look(hawser_sftp *sftp)
{
    return hawser_sftp_stat(sftp, ".", &(hawser_attrs){0}, &error);
}

static void expect_text(char **text, const char *ending)
{
    CHECK(strlen(*text) >= strlen(ending));
    CHECK(strcmp(*text + strlen(*text) - strlen(ending), ending) == 0);
    free(*text);
}

static void expect_data(hawser_sftp *sftp, const char *path)
{
    hawser_file *file = opened(sftp, path, HAWSER_OPEN_READ);
    size_t size;
    OK(hawser_file_read(file, 0, copy, sizeof copy, &size, &error));
    CHECK(size == sizeof data && memcmp(copy, data, size) == 0);
    OK(hawser_file_read(file, sizeof data - 3, copy, 10, &size, &error));
    CHECK(size == 3 && memcmp(copy, data + sizeof data - 3, size) == 0);
    OK(hawser_file_read(file, sizeof data, copy, 10, &size, &error));
    CHECK(size == 0);
    OK(hawser_file_close(file, &error));
}

static void use_links_and_modes(hawser_sftp *sftp)
{
    hawser_attrs attrs = {HAWSER_ATTR_MODE | HAWSER_ATTR_TIMES, 0640, .atime = 5, .mtime = 1234567};
    OK(hawser_sftp_setstat(sftp, "d/b", &attrs, &error));
    CHECK(hawser_sftp_symlink(sftp, "b", "none/link", &error) != HAWSER_OK);
    OK(hawser_sftp_symlink(sftp, "b", "d/link", &error));
    OK(hawser_sftp_stat(sftp, "d/link", &attrs, &error));
    CHECK(attrs.mode == (S_IFREG | 0640) && attrs.mtime == 1234567);
    OK(hawser_sftp_lstat(sftp, "d/link", &attrs, &error));
    CHECK(S_ISLNK(attrs.mode));
    char *text;
    OK(hawser_sftp_readlink(sftp, "d/link", &text, &error));
    expect_text(&text, "b");
    OK(hawser_sftp_remove(sftp, "d/link", &error));
    OK(hawser_sftp_symlink(sftp, "../nowhere", "d/link", &error));
    OK(hawser_sftp_readlink(sftp, "d/link", &text, &error));
    expect_text(&text, "../nowhere");
    OK(hawser_sftp_remove(sftp, "d/link", &error));
    hawser_file *file = opened(sftp, "d/b", HAWSER_OPEN_WRITE);
    OK(hawser_file_setstat(file, &(hawser_attrs){HAWSER_ATTR_SIZE, .size_bytes = 7}, &error));
    OK(hawser_file_stat(file, &attrs, &error));
    CHECK(attrs.size_bytes == 7);
    OK(hawser_file_close(file, &error));
}

static void use_extensions(hawser_sftp *sftp, hawser_sftp_limits limits)
{
    hawser_file *file = opened(sftp, "d/c", CREATE);
    hawser_code code = hawser_file_sync(file, &error);
    CHECK(code == (limits.fsync ? HAWSER_OK : HAWSER_E_UNSUPPORTED));
    OK(hawser_file_close(file, &error));
    code = hawser_sftp_posix_rename(sftp, "d/c", "d/b", &error);
    CHECK(code == (limits.posix_rename ? HAWSER_OK : HAWSER_E_UNSUPPORTED));
    if (code)
        OK(hawser_sftp_remove(sftp, "d/c", &error));
    hawser_space space;
    code = hawser_sftp_statvfs(sftp, "d", &space, &error);
    CHECK(code ? code == HAWSER_E_UNSUPPORTED : limits.statvfs && space.blocks);
    char *text;
    code = hawser_sftp_expand_path(sftp, "~/d", &text, &error);
    CHECK(code == (limits.expand_path ? HAWSER_OK : HAWSER_E_UNSUPPORTED));
    if (!code)
        expect_text(&text, "/home/d");
}

/* The argument "plain" is for a server without links and modes. */
static void blocking(void)
{
    hawser_sftp *sftp = connected(target);
    hawser_sftp_limits limits;
    OK(hawser_sftp_get_limits(sftp, &limits, &error));
    printf("%u %u\n", limits.max_read_bytes, limits.max_write_bytes);
    OK(hawser_sftp_mkdir(sftp, "d", NULL, &error));
    hawser_file *file = opened(sftp, "d/a", CREATE | HAWSER_OPEN_TRUNCATE);
    OK(hawser_file_write(file, 0, data, sizeof data, &error));
    OK(hawser_file_close(file, &error));
    OK(hawser_sftp_rename(sftp, "d/a", "d/b", &error));
    expect_data(sftp, "d/b");
    CHECK(hawser_file_open(sftp, "d/a", HAWSER_OPEN_READ, NULL, &file, &error) ==
          HAWSER_E_NOT_FOUND);
    CHECK(!file && strstr(error.message, "cannot open d/a") && error.scope == HAWSER_SCOPE_REQUEST);

    hawser_entry *entries;
    size_t count;
    OK(hawser_sftp_list(sftp, "d", &entries, &count, &error));
    CHECK(count == 1 && strcmp(entries->name, "b") == 0);
    CHECK(entries->attrs.size_bytes == sizeof data);
    free(entries);
    OK(hawser_sftp_glob(sftp, "~/?/*", &entries, &count, &error));
    CHECK(count == 1 && strcmp(entries->name, "d/b") == 0);
    free(entries);
    char *text;
    OK(hawser_sftp_realpath(sftp, "d/../d/b", &text, &error));
    expect_text(&text, "/d/b");
    if (strcmp(argument, "plain") != 0)
        use_links_and_modes(sftp);
    use_extensions(sftp, limits);
    CHECK(hawser_sftp_rmdir(sftp, "d", &error) != HAWSER_OK);
    OK(hawser_sftp_remove(sftp, "d/b", &error));
    OK(hawser_sftp_rmdir(sftp, "d", &error));
    hawser_sftp_release(sftp);
}

struct outcome {
    int count;
    hawser_code code;
    size_t bytes;
};

static void record(void *user, hawser_sftp_result *result, const hawser_error *failure)
{
    struct outcome *outcome = user;
    *outcome = (struct outcome){outcome->count + 1, failure ? failure->code : HAWSER_OK,
                                result ? result->bytes : 0};
}

static void record_close(void *user, const hawser_error *failure)
{
    record(user, NULL, failure);
}

static hawser_sftp_call *submit(hawser_sftp *sftp, hawser_sftp_request request,
                                struct outcome *outcome)
{
    *outcome = (struct outcome){0};
    request.user = outcome;
    request.on_done = record;
    hawser_sftp_call *call;
    OK(hawser_sftp_submit(sftp, &request, &call, &error));
    return call;
}

static hawser_code await(const struct outcome *outcome)
{
    while (!outcome->count)
        hawser_client_dispatch(client, -1);
    CHECK(outcome->count == 1);
    return outcome->code;
}

static hawser_sftp *started(hawser_sftp *elder, hawser_sftp_options options, struct outcome *closed)
{
    options.size = sizeof options;
    options.user = closed;
    options.on_closed = closed ? record_close : NULL;
    hawser_sftp *sftp;
    OK(elder ? hawser_sftp_open_sibling(elder, &options, &sftp, &error)
             : hawser_sftp_open(client, &options, &sftp, &error));
    return sftp;
}

/* Nothing here waits for a reply that it does not need, and the handle goes first of all. */
static void pipelined(void)
{
    struct outcome closed = {0}, steps[5];
    hawser_sftp *sftp = started(NULL, (hawser_sftp_options){.target = target}, &closed);
    hawser_sftp_call_release(submit(sftp, REQUEST(HAWSER_SFTP_MKDIR, .path = "d"), steps));
    hawser_file *file = opened(sftp, "d/a", CREATE | HAWSER_OPEN_READ);
    const hawser_sftp_request requests[] = {
        REQUEST(HAWSER_SFTP_WRITE, .file = file, .data = data, .bytes = sizeof data),
        REQUEST(HAWSER_SFTP_READ, .file = file, .buffer = copy, .bytes = sizeof copy),
        REQUEST(HAWSER_SFTP_CLOSE, .file = file),
        REQUEST(HAWSER_SFTP_RENAME, .path = "d/a", .target = "d/b"),
    };
    for (size_t i = 0; i < 4; i++)
        hawser_sftp_call_release(submit(sftp, requests[i], &steps[i + 1]));
    OK(hawser_sftp_submit(sftp, &REQUEST(HAWSER_SFTP_OPEN, CREATE, "unwanted"), NULL, &error));
    CHECK(hawser_sftp_submit(sftp, &REQUEST(HAWSER_SFTP_READ), NULL, &error) == HAWSER_E_INVALID);
    hawser_sftp_release(sftp);
    OK(await(&closed));
    for (size_t i = 0; i < 5; i++)
        OK(await(&steps[i]));
    CHECK(steps[2].bytes == sizeof data && memcmp(copy, data, sizeof data) == 0);
}

/* With two slots. */
static void siblings(void)
{
    hawser_connection *connection;
    OK(hawser_connect(client, target.route, &connection, &error));
    hawser_sftp *primary =
        started(NULL, (hawser_sftp_options){.target.connection = connection}, NULL);
    hawser_sftp *second = started(primary, (hawser_sftp_options){0}, NULL);
    OK(look(second));
    hawser_sftp *hurried = started(second, (hawser_sftp_options){.wait_ms = 50}, NULL);
    CHECK(look(hurried) == HAWSER_E_TIMEOUT);
    hawser_sftp_release(hurried);

    struct outcome waiting;
    hawser_sftp *third = started(primary, (hawser_sftp_options){0}, NULL);
    hawser_sftp_call_release(submit(third, REQUEST(HAWSER_SFTP_STAT, .path = "."), &waiting));
    OK(look(primary));
    OK(look(second));
    hawser_client_dispatch(client, 0);
    CHECK(!waiting.count);
    hawser_sftp_release(primary);
    OK(await(&waiting));
    OK(look(second));
    CHECK(hawser_client_logins(client) == 1);
    hawser_connection_release(connection);
    OK(look(third));
    hawser_sftp_release(second);
    hawser_sftp_release(third);
}

static void own_connection(void)
{
    struct outcome closed = {0};
    hawser_sftp *owner =
        started(NULL, (hawser_sftp_options){.target = target, .own_connection = true}, NULL);
    hawser_sftp *sibling = started(owner, (hawser_sftp_options){0}, &closed);
    hawser_sftp *pooled = connected(target);
    OK(look(sibling));
    CHECK(hawser_client_logins(client) == 2);
    hawser_sftp_release(owner);
    CHECK(await(&closed) != HAWSER_OK && look(sibling) == closed.code);
    OK(look(pooled));
    hawser_sftp_release(sibling);
    hawser_sftp_release(pooled);
}

static hawser_code run_command(uint32_t wait_ms)
{
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = "true";
    options.wait_ms = wait_ms;
    return hawser_exec_run(client, target, &options, NULL, &error);
}

/* With one slot. */
static void gives_way(void)
{
    hawser_sftp *sftp = connected(target);
    for (int turn = 0; turn < 3; turn++) {
        OK(run_command(0));
        OK(look(sftp));
    }
    hawser_file *file = opened(sftp, "held", CREATE);
    CHECK(run_command(50) == HAWSER_E_TIMEOUT);
    OK(hawser_file_write(file, 0, "x", 1, &error));
    OK(hawser_file_close(file, &error));
    OK(run_command(0));
    hawser_sftp *sibling = started(sftp, (hawser_sftp_options){0}, NULL);
    OK(look(sibling));
    hawser_sftp_release(sibling);
    OK(look(sftp));
    CHECK(hawser_client_logins(client) == 1);
    hawser_sftp_release(sftp);
}

static void count_open(void *user, const hawser_connection_info *info)
{
    *(int *)user += info->state != HAWSER_CONNECTION_CLOSED;
}

static void outlives_expiry(void)
{
    hawser_sftp *sftp = connected(target);
    for (int open = 1; open; hawser_client_dispatch(client, 10)) {
        open = 0;
        OK(hawser_client_connections(client, count_open, &open, &error));
    }
    OK(look(sftp));
    CHECK(hawser_client_logins(client) >= 2);
    hawser_sftp_release(sftp);
}

/* The server never answers for the path "stuck". */
static void stops(void)
{
    struct outcome cancelled, late, cut, orphan;
    const hawser_sftp_request stuck = REQUEST(HAWSER_SFTP_STAT, .path = "stuck");
    hawser_sftp *sftp = connected(target), *other = connected(target);
    hawser_file *file = opened(sftp, "a", CREATE);
    hawser_sftp_call *call = submit(sftp, stuck, &cancelled);
    hawser_sftp_call_release(submit(sftp, stuck, &cut));
    hawser_sftp_call_release(
        submit(sftp, REQUEST(HAWSER_SFTP_LIST, .path = ".", .timeout_ms = 30), &late));
    CHECK(await(&late) == HAWSER_E_TIMEOUT);
    hawser_sftp_call_cancel(call);
    CHECK(await(&cancelled) == HAWSER_E_CANCELLED && !cut.count);
    hawser_sftp_cancel(sftp);
    CHECK(await(&cut) == HAWSER_E_CANCELLED);
    CHECK(hawser_file_write(file, 0, "x", 1, &error) == HAWSER_E_CANCELLED);
    CHECK(hawser_file_close(file, &error) == HAWSER_E_CANCELLED);

    file = opened(other, "a", HAWSER_OPEN_READ);
    hawser_sftp_call_release(submit(other, stuck, &orphan));
    hawser_client_free(client);
    client = NULL;
    CHECK(orphan.count == 1 && orphan.code == HAWSER_E_CANCELLED && cancelled.count == 1);
    CHECK(look(other) == HAWSER_E_CANCELLED && hawser_file_close(file, NULL) != HAWSER_OK);
    hawser_sftp_call_cancel(call);
    hawser_sftp_call_release(call);
    hawser_sftp_release(sftp);
    hawser_sftp_release(other);
}

static void *work_alone(void *sftp)
{
    char path[32], back[3000];
    snprintf(path, sizeof path, "%p", (void *)path);
    for (size_t turn = 0; turn < 20; turn++) {
        hawser_file *file;
        size_t size;
        OK(hawser_file_open(sftp, path, CREATE | HAWSER_OPEN_READ, NULL, &file, NULL));
        OK(hawser_file_write(file, 0, data + turn, sizeof back, NULL));
        OK(hawser_file_read(file, 0, back, sizeof back, &size, NULL));
        CHECK(size == sizeof back && memcmp(back, data + turn, size) == 0);
        OK(hawser_file_close(file, NULL));
        hawser_sftp_call *call;
        OK(hawser_sftp_submit(sftp, &REQUEST(HAWSER_SFTP_GLOB, .path = "*"), &call, NULL));
        hawser_sftp_call_cancel(call);
        hawser_sftp_call_release(call);
    }
    return NULL;
}

static void threads(void)
{
    hawser_sftp *sftp = connected(target);
    pthread_t workers[6];
    for (size_t i = 0; i < 6; i++)
        CHECK(pthread_create(&workers[i], NULL, work_alone, sftp) == 0);
    for (size_t i = 0; i < 6; i++)
        pthread_join(workers[i], NULL);
    hawser_sftp_release(sftp);
}

/* Prints the error of reading the file that the argument names. */
static void fails(void)
{
    hawser_sftp *sftp = started(NULL, (hawser_sftp_options){.target = target}, NULL);
    hawser_file *file;
    size_t size;
    CHECK(hawser_file_open(sftp, argument, HAWSER_OPEN_READ, NULL, &file, &error) ||
          hawser_file_read(file, 0, copy, sizeof copy, &size, &error));
    printf("%s: %s\n", hawser_code_name(error.code), error.message);
    hawser_file_close(file, NULL);
    hawser_sftp_release(sftp);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
        unsigned max_sessions;
        uint32_t idle_expiry_ms, sftp_timeout_ms;
    } cases[] = {
        {"blocking", blocking},
        {"pipelined", pipelined},
        {"siblings", siblings, 2},
        {"own_connection", own_connection},
        {"gives_way", gives_way, 1},
        {"outlives_expiry", outlives_expiry, .idle_expiry_ms = 100},
        {"stops", stops},
        {"threads", threads},
        {"fails", fails},
        {"silence", fails, .sftp_timeout_ms = 300},
    };
    CHECK(argc >= 3);
    argument = argc > 3 ? argv[3] : "";
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (char)(i * i >> 7);
    size_t chosen = 0;
    while (strcmp(cases[chosen].name, argv[1]) != 0)
        CHECK(++chosen < sizeof cases / sizeof *cases);

    hawser_client_options options;
    hawser_client_options_init(&options, sizeof options);
    if (cases[chosen].max_sessions)
        options.max_sessions = cases[chosen].max_sessions;
    if (cases[chosen].idle_expiry_ms)
        options.idle_expiry_ms = cases[chosen].idle_expiry_ms;
    if (cases[chosen].sftp_timeout_ms)
        options.sftp_timeout_ms = cases[chosen].sftp_timeout_ms;
    OK(hawser_client_new(&options, &client, &error));
    OK(hawser_route_resolve(argv[2], &target.route, &error));
    cases[chosen].run();
    hawser_client_free(client);
    hawser_route_release(target.route);
    return 0;
}
