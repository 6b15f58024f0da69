/* `hawser cp`. */
#include "command.h"
#include "cp_plan.h"
#include "cp_report.h"
#include "lines.h"
#include "output.h"
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { JSON_PROGRESS_MS = 500 };

#define UNSET_MS UINT32_MAX

static hawser_transfer_options wanted = {.retry_ms = UNSET_MS};
static struct hosts hosts;
static struct words excludes, exclude_files;
static bool exact_target;

static struct cp_plan plan;
static FILE *kept_input;                  /* standard input, where many hosts each get all of it */
static hawser_transfer_progress finished; /* of the transfers that have ended */
static uint64_t began_ms;

/* The transfers for one host of many, or else all of them. */
struct copy {
    struct jobs *jobs;
    size_t index, group;
    const char *host;
    hawser_transfer *transfer;
    int input_fd;
    hawser_transfer_progress progress;
    uint64_t next_report_ms;
    hawser_error first_failure;
    void *written; /* for cp_plan_collides */
    bool failed;
};

/* A closed pipe ends the run quietly, also where the library met it first. */
static bool reader_has_gone(struct session *session)
{
    struct pollfd output = {STDOUT_FILENO, POLLOUT, 0};
    if (plan.to_stdout && !session->stop_signal && poll(&output, 1, 0) == 1 &&
        output.revents & (POLLERR | POLLHUP))
        session->stop_signal = SIGPIPE;
    return session->stop_signal == SIGPIPE;
}

static void on_item(void *user, const hawser_transfer_item *item)
{
    struct copy *copy = user;
    if (item->error && !copy->first_failure.code)
        copy->first_failure = *item->error;
    if (!item->error || !reader_has_gone(copy->jobs->session))
        cp_report_item(copy->jobs, copy->host, item);
    if (plan.may_collide && item->outcome == HAWSER_ITEM_COPIED &&
        item->kind != HAWSER_ITEM_FOLDER &&
        cp_plan_collides(&copy->written, copy->group, item->target)) {
        hawser_error error = jobs_error(
            HAWSER_E_EXISTS, copy->host,
            "%s has replaced another host's copy in %s; -H gives each host a folder of its own",
            item->source, item->target);
        jobs_report(copy->jobs, copy->host, &error);
        copy->failed = true;
    }
}

static void on_progress(void *user, const hawser_transfer_progress *progress)
{
    struct copy *copy = user;
    bool json = copy->jobs->session->settings.json;
    bool changed = progress->redialling != copy->progress.redialling;
    /* A quick redial can begin and end between two reports. */
    bool lost = progress->redials + progress->redialling >
                copy->progress.redials + copy->progress.redialling;
    if (json && (changed || progress->elapsed_ms >= copy->next_report_ms)) {
        cp_print_progress(copy->host, progress);
        copy->next_report_ms = progress->elapsed_ms + JSON_PROGRESS_MS;
    } else if (!json && lost) {
        say("%s: the connection was lost; reconnecting", copy->host);
    }
    copy->progress = *progress;
}

static bool start_next(struct copy *copy);

static void copy_free(struct copy *copy)
{
    if (kept_input && copy->input_fd >= 0)
        close(copy->input_fd);
    cp_plan_forget(copy->written);
    free(copy);
}

static void on_done(void *user, const hawser_transfer_progress *result, const hawser_error *error)
{
    struct copy *copy = user;
    cp_add_progress(&finished, result);
    hawser_transfer_release(copy->transfer);
    bool told = error && (strcmp(error->message, copy->first_failure.message) == 0 ||
                          reader_has_gone(copy->jobs->session));
    /* An interrupt is told once, however many hosts it stops. */
    const struct session *session = copy->jobs->session;
    told |= error && error->code == HAWSER_E_CANCELLED && session->stop_signal &&
            !session->settings.json;
    if (error && !told)
        jobs_report(copy->jobs, copy->host, error);
    copy->failed |= error != NULL;
    copy->group++;
    if (start_next(copy))
        return;
    jobs_finish(copy->jobs, copy->index, !copy->failed);
    copy_free(copy);
}

/* The DEST of a place, or NULL for this machine. */
static const char *destination_of(const struct copy *copy, const struct place *place)
{
    return place->destination && !*place->destination ? hosts.names[copy->index]
                                                      : place->destination;
}

static hawser_code start_group(struct copy *copy, const struct cp_group *group, hawser_error *error)
{
    struct session *session = copy->jobs->session;
    const char *from = destination_of(copy, group->first), *to = destination_of(copy, plan.target);
    copy->host = hosts_given(&hosts) ? hosts.names[copy->index] : to ? to : from;
    copy->progress = (hawser_transfer_progress){0};
    copy->next_report_ms = 0;
    copy->first_failure.code = HAWSER_OK;

    char *target = cp_plan_target(&plan, copy->host);
    hawser_transfer_options options = wanted;
    options.sources = plan.from_stdin ? NULL : group->paths;
    options.target = plan.to_stdout ? NULL : target;
    options.input_fd = copy->input_fd;
    options.user = copy;
    hawser_code code = from ? session_route(session, from, &options.from.route, error) : HAWSER_OK;
    if (!code && to)
        code = session_route(session, to, &options.to.route, error);
    if (!code)
        code = hawser_transfer_start(session->client, &options, &copy->transfer, error);
    hawser_route_release(options.from.route);
    hawser_route_release(options.to.route);
    free(target);
    return code;
}

/* False once there is none left to start. */
static bool start_next(struct copy *copy)
{
    for (; copy->group < plan.group_count; copy->group++) {
        hawser_error error;
        if (copy->jobs->session->stop_signal) {
            copy->failed = true;
            break;
        }
        if (start_group(copy, &plan.groups[copy->group], &error) == HAWSER_OK)
            return true;
        jobs_report(copy->jobs, copy->host, &error);
        copy->failed = true;
    }
    return false;
}

/* A descriptor with an offset of its own. */
static int reopen_input(void)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/dev/fd/%d", fileno(kept_input));
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void *start(struct jobs *jobs, size_t index)
{
    /* The limit is for the whole run. */
    if (!index && wanted.max_bytes_per_s && hosts_given(&hosts)) {
        size_t at_once = MIN(hosts.count, hosts.parallel ? hosts.parallel : DEFAULT_PARALLEL_HOSTS);
        wanted.max_bytes_per_s = MAX(wanted.max_bytes_per_s / at_once, 1);
    }
    struct copy *copy = must(calloc(1, sizeof *copy));
    copy->jobs = jobs;
    copy->index = index;
    copy->input_fd = kept_input ? reopen_input() : plan.from_stdin ? STDIN_FILENO : -1;
    if (kept_input && copy->input_fd < 0) {
        hawser_error error = jobs_error(HAWSER_E_SYSTEM, hosts.names[index],
                                        "cannot read the kept input: %s", strerror(errno));
        jobs_report(jobs, hosts.names[index], &error);
    } else if (start_next(copy)) {
        return copy;
    }
    copy_free(copy);
    return NULL;
}

static void cancel(void *job)
{
    hawser_transfer_cancel(((struct copy *)job)->transfer);
}

static void tick(struct jobs *jobs)
{
    hawser_transfer_progress total = finished;
    total.bytes_per_s = 0;
    total.redialling = false;
    size_t running = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct copy *copy = jobs->running[i];
        if (!copy)
            continue;
        running++;
        cp_add_progress(&total, &copy->progress);
        total.found_all &= copy->group + 1 == plan.group_count;
    }
    total.found_all &= jobs->finished + running == jobs->count;
    total.elapsed_ms = clock_ms() - began_ms;
    cp_show_progress(jobs, &total);
}

static bool keep_input(void)
{
    static char bytes[1 << 16];
    int fd = open_unnamed();
    kept_input = fd < 0 ? NULL : must(fdopen(fd, "w+"));
    size_t size = 1;
    while (kept_input && size && !ferror(kept_input) && !ferror(stdin)) {
        size = fread(bytes, 1, sizeof bytes, stdin);
        (void)fwrite(bytes, 1, size, kept_input);
    }
    if (kept_input && !ferror(stdin) && !ferror(kept_input) && fflush(kept_input) == 0)
        return true;
    say_error("cannot keep a copy of standard input for many hosts: %s; set TMPDIR",
              strerror(errno));
    return false;
}

static bool read_excludes(const char *path, struct words *patterns)
{
    struct lines *lines = lines_open(path);
    if (!lines)
        return false;
    char *text = NULL;
    enum line_result result;
    while ((result = lines_read(lines, &text)) == LINE_READY) {
        size_t size = strlen(text);
        while (size > 1 && strchr(" \t", text[size - 1]) && text[size - 2] != '\\')
            size--;
        words_add(patterns, must(strndup(text, size)));
    }
    lines_close(lines);
    return result == LINE_END;
}

static bool options_use_stdin(const struct settings *settings)
{
    bool used = hosts_use_stdin(&hosts) ||
                (settings->password_file && strcmp(settings->password_file, "-") == 0);
    for (size_t i = 0; i < exclude_files.count; i++)
        used |= strcmp(exclude_files.items[i], "-") == 0;
    return used;
}

/* With -T each host's copy is TARGET/HOST itself, so TARGET is not the transfers' to make. If it
 * cannot be made, they say why. */
static void make_local_folder(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, 0777);
        *slash = '/';
    }
    (void)mkdir(path, 0777);
}

static int copy_all(struct session *session)
{
    struct settings *settings = &session->settings;
    uint64_t kbit_per_s = 0;
    if (settings->user && parse_number(settings->user, 1, UINT32_MAX, &kbit_per_s)) {
        wanted.max_bytes_per_s = kbit_per_s * 1024 / 8; /* as in scp */
        settings->user = NULL;
    }
    hawser_transfer_options defaults;
    hawser_transfer_options_init(&defaults, sizeof defaults);
    wanted.size = sizeof wanted;
    if (wanted.retry_ms == UNSET_MS)
        wanted.retry_ms = defaults.retry_ms;
    wanted.wait_ms = settings->wait_ms;
    wanted.excludes = excludes.items;
    wanted.placement = plan.placement;
    wanted.output_fd = plan.to_stdout ? STDOUT_FILENO : -1;
    wanted.on_item = on_item;
    wanted.on_progress = on_progress;
    wanted.on_done = on_done;
    if (plan.from_stdin && hosts_given(&hosts) && !keep_input())
        return EXIT_FAILURE;
    if (plan.folder_per_host && exact_target && !plan.target->destination && !wanted.dry_run)
        make_local_folder(plan.target->path);

    progress_enable(!settings->json && !wanted.dry_run && !plan.to_stdout &&
                    !(plan.from_stdin && isatty(STDIN_FILENO)));
    finished.found_all = true;
    began_ms = clock_ms();
    struct jobs jobs = {session, &hosts, 1, start, cancel, tick};
    int status = jobs_run(&jobs);
    finished.elapsed_ms = clock_ms() - began_ms;
    finished.bytes_per_s = finished.bytes_done * 1000 / MAX(finished.elapsed_ms, 1);
    if (session->stop_signal == SIGPIPE)
        return plan.to_stdout ? 128 + SIGPIPE : status;
    bool resumable = finished.bytes_done && !plan.from_stdin && !plan.to_stdout && !wanted.inplace;
    if (session->stop_signal && status && !settings->json)
        say_error("the copy was cancelled%s",
                  resumable ? "; run it again with --resume to continue large files" : "");
    if (status != EXIT_USAGE)
        cp_summarise(&jobs, &finished, wanted.dry_run);
    return status;
}

static int run(struct session *session, int argc, char **argv)
{
    struct cp_wishes wishes = {hosts_given(&hosts), exact_target, session->settings.json,
                               options_use_stdin(&session->settings)};
    int status = cp_plan_make(&plan, argc, argv, wishes);
    size_t borrowed = excludes.count;
    for (size_t i = 0; !status && i < exclude_files.count; i++)
        if (!read_excludes(exclude_files.items[i], &excludes))
            status = EXIT_USAGE;
    words_add(&excludes, NULL);
    if (!status)
        status = copy_all(session);
    for (size_t i = borrowed; i < excludes.count; i++)
        free((char *)excludes.items[i]);
    if (kept_input)
        (void)fclose(kept_input);
    cp_plan_free(&plan);
    return status;
}

static bool parse_mode(const char *argument)
{
    static const char *const names[] = {
        [HAWSER_TRANSFER_CONNECTIONS] = "connections",
        [HAWSER_TRANSFER_SIBLINGS] = "siblings",
        [HAWSER_TRANSFER_ONE_CHANNEL] = "one",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(argument, names[i]) == 0) {
            wanted.mode = (hawser_transfer_mode)i;
            return true;
        }
    }
    usage_error("--channels takes one, siblings or connections, not '%s'", argument);
    return false;
}

static bool parse_archive(const char *argument)
{
    (void)argument;
    wanted.recursive = wanted.preserve = true;
    return true;
}

static const struct option_spec options[] = {
    {'r', "recursive", NULL, "copy folders; links inside stay links", .flag = &wanted.recursive},
    {'p', "preserve", NULL, "keep modes and times", .flag = &wanted.preserve},
    {'a', NULL, NULL, "both of those", .parse = parse_archive},
    {'R', .flag = &wanted.recursive},
    {'3'}, /* scp's: a copy between hosts always passes through here */
    {'T', NULL, NULL, "TARGET is the copy itself, even if it is a folder", .flag = &exact_target},
    {'u', "update", NULL, "skip files of equal size and time; keeps times", .flag = &wanted.update},
    {0, "resume", NULL, "continue the large files of an interrupted run", .flag = &wanted.resume},
    {0, "inplace", NULL, "write into targets, with no temporary file", .flag = &wanted.inplace},
    {0, "allow-changing", NULL, "accept a source that changes, such as a live log",
     .flag = &wanted.allow_changing},
    {0, "sync", NULL, "flush each file to disk before its rename", .flag = &wanted.sync},
    {0, "exclude", "PATTERN", "leave out what matches, such as '*.o' or .git/", .words = &excludes},
    {0, "exclude-from", "FILE", "the same, one PATTERN a line", .words = &exclude_files},
    {0, "literal", NULL, "take * ? [ { and \\ in paths as they stand", .flag = &wanted.literal},
    {'n', "dry-run", NULL, "show what would be copied", .flag = &wanted.dry_run},
    {0, "limit-rate", "BYTES", "most bytes a second, such as 10M",
     .bytes = &wanted.max_bytes_per_s},
    {0, "channels", "MODE", "at most: one, siblings or connections (default)", .parse = parse_mode},
    {0, "timeout", "SECONDS", "deadline from the start of the work",
     .duration_ms = &wanted.timeout_ms},
    {0, "retry-for", "SECONDS", "redial this long without progress (default 600)",
     .duration_ms = &wanted.retry_ms, .zero_allowed = true},
    HOSTS_OPTIONS(hosts),
    {0},
};

const struct command cp_command = {
    .name = "cp",
    .summary = "Copy files and folders to, from and between hosts",
    .usage = "[options] SOURCE... TARGET    each a PATH, DEST:PATH or -",
    .examples = "hawser cp -rT --update site web1:/srv/site\n"
                "hawser cp -H 'web[01-20]' ':/var/log/app/*.log' logs",
    .common = COMMON_FILES,
    .options = options,
    .run = run,
};
