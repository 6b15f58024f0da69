#include "remote.h"

#include "output.h"

#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PENDING = 2048 };

struct remote_options remote_options;

static struct {
    const struct remote_type *type;
    struct place *places;
    size_t place_count;
    struct words destinations; /* each once */
    uint64_t succeeded, failed;
} run;

struct operand {
    const char *path;
    hawser_entry *matches;
    size_t count;
};

struct kept {
    struct kept *next, **link;
    alignas(max_align_t) char memory[];
};

struct question {
    struct remote *remote;
    remote_reply *reply;
    void *context;
};

void *remote_alloc(struct remote *remote, size_t size)
{
    struct kept *kept = must(calloc(1, sizeof *kept + size));
    kept->link = &remote->kept;
    kept->next = remote->kept;
    if (kept->next)
        kept->next->link = &kept->next;
    remote->kept = kept;
    return kept->memory;
}

void remote_free(void *memory)
{
    struct kept *kept = (void *)((char *)memory - offsetof(struct kept, memory));
    *kept->link = kept->next;
    if (kept->next)
        kept->next->link = kept->link;
    free(kept);
}

json_t *remote_result(const struct remote *remote, const char *path, const char *outcome)
{
    json_t *object = jsonl_new("result");
    jsonl_text(object, "host", remote->host);
    jsonl_bytes(object, "path", path, strlen(path));
    jsonl_text(object, "outcome", outcome);
    (*(strcmp(outcome, "failed") == 0 ? &run.failed : &run.succeeded))++;
    return object;
}

void remote_report(struct remote *remote, const char *path, const char *target, const char *outcome,
                   const hawser_error *error)
{
    remote->failed |= error != NULL;
    if (remote->json) {
        json_t *object = remote_result(remote, path, error ? "failed" : outcome);
        if (target)
            jsonl_bytes(object, "target", target, strlen(target));
        jsonl_error(object, error);
        jsonl_print(object);
    } else if (error) {
        jobs_report(remote->jobs, remote->host, error);
    } else {
        say_verbose("%s: %s %s%s%s", remote->host, outcome, path, target ? " -> " : "",
                    target ? target : "");
    }
}

void remote_halt(struct remote *remote, const hawser_error *error)
{
    if (!remote->halted && remote->jobs->session->stop_signal != SIGPIPE)
        jobs_report(remote->jobs, remote->host, error);
    remote->halted = remote->failed = true;
    hawser_sftp_cancel(remote->sftp);
}

static void destroy(struct remote *remote)
{
    if (run.type->end)
        run.type->end(remote);
    hawser_sftp_release(remote->sftp);
    for (size_t i = 0; i < remote->operand_count; i++)
        free(remote->operands[i].matches);
    for (struct kept *kept = remote->kept, *next = NULL; kept; kept = next) {
        next = kept->next;
        free(kept);
    }
    free(remote);
}

/* As in a shell, every pattern is expanded before anything is changed. */
static void gather_paths(struct remote *remote)
{
    size_t count = 0;
    for (size_t i = 0; i < remote->operand_count; i++)
        count += remote->operands[i].count;
    remote->paths = remote_alloc(remote, count * sizeof *remote->paths);
    for (size_t i = 0; i < remote->operand_count; i++)
        for (size_t match = 0; match < remote->operands[i].count; match++)
            remote->paths[remote->path_count++] = remote->operands[i].matches[match].name;
    remote->expanded = true;
    /* Otherwise a source could be taken for the target. */
    remote->halted |= run.type->target && remote->failed;
}

static void on_done(void *user, hawser_sftp_result *result, const hawser_error *error)
{
    struct question question = *(struct question *)user;
    struct remote *remote = question.remote;
    free(user);
    remote->pending--;
    if (error && (error->scope != HAWSER_SCOPE_REQUEST || error->code == HAWSER_E_CANCELLED))
        remote_halt(remote, error);
    if (!remote->halted)
        question.reply(remote, question.context, result, error);
    if (!remote->expanded && !remote->pending)
        gather_paths(remote);
    while (remote->expanded && !remote->halted && remote->pending < MAX_PENDING &&
           run.type->step(remote))
        continue;
    if (!remote->pending) {
        jobs_finish(remote->jobs, remote->index, !remote->failed);
        destroy(remote);
    }
}

void remote_ask(struct remote *remote, hawser_sftp_request request, remote_reply *reply,
                void *context)
{
    struct question *question = must(malloc(sizeof *question));
    *question = (struct question){remote, reply, context};
    request.size = sizeof request;
    request.user = question;
    request.on_done = on_done;
    hawser_error error;
    if (hawser_sftp_submit(remote->sftp, &request, NULL, &error) == HAWSER_OK) {
        remote->pending++;
    } else {
        free(question);
        remote_halt(remote, &error);
    }
}

static void on_matches(struct remote *remote, void *context, hawser_sftp_result *result,
                       const hawser_error *error)
{
    struct operand *operand = context;
    operand->matches = result->entries;
    operand->count = result->entry_count;
    result->entries = NULL;
    if (error)
        remote_report(remote, operand->path, NULL, NULL, error);
}

static void expand_operands(struct remote *remote, const char *destination)
{
    remote->operands = remote_alloc(remote, run.place_count * sizeof *remote->operands);
    for (size_t i = 0; i < run.place_count; i++) {
        if (strcmp(run.places[i].destination, destination) != 0)
            continue;
        struct operand *operand = &remote->operands[remote->operand_count++];
        operand->path = run.places[i].path;
        bool wildcards = run.type->wildcards && !remote_options.literal &&
                         !(run.type->target && i == run.place_count - 1);
        remote_ask(remote,
                   (hawser_sftp_request){.op = HAWSER_SFTP_GLOB,
                                         .path = operand->path,
                                         .flags = wildcards ? 0 : HAWSER_GLOB_TILDE_ONLY},
                   on_matches, operand);
    }
}

static void *start(struct jobs *jobs, size_t index)
{
    bool many = jobs->many;
    struct remote *remote = must(calloc(1, run.type->size));
    remote->host = many ? jobs->hosts->names[index] : run.destinations.items[index];
    remote->json = jobs->session->settings.json;
    remote->among_others = many || jobs->count > 1;
    remote->jobs = jobs;
    remote->index = index;

    hawser_sftp_options options;
    hawser_sftp_options_init(&options, sizeof options);
    options.wait_ms = jobs->session->settings.wait_ms;
    options.timeout_ms = remote_options.timeout_ms;
    hawser_error error;
    if (session_route(jobs->session, remote->host, &options.target.route, &error) ||
        hawser_sftp_open(jobs->session->client, &options, &remote->sftp, &error))
        jobs_report(jobs, remote->host, &error);
    else
        expand_operands(remote, many ? "" : remote->host);
    hawser_route_release(options.target.route);
    if (remote->pending)
        return remote;
    destroy(remote);
    return NULL;
}

static void cancel(void *job)
{
    hawser_sftp_cancel(((struct remote *)job)->sftp);
}

static void add_destination(const char *destination)
{
    for (size_t i = 0; i < run.destinations.count; i++)
        if (strcmp(run.destinations.items[i], destination) == 0)
            return;
    words_add(&run.destinations, destination);
}

static int check_places(bool many)
{
    if (run.place_count < 1U + run.type->target)
        return usage_error(run.type->target ? "name a source and a target, each as %s"
                                            : "name at least one path, as %s",
                           many ? ":PATH" : "DEST:PATH");
    for (size_t i = 0; i < run.place_count; i++) {
        const struct place *place = &run.places[i];
        if (many && (!place->destination || *place->destination))
            return usage_error("with many hosts each path is written :PATH, not '%s'", place->word);
        if (!place->destination)
            return usage_error("'%s' is not a remote path; write DEST:PATH, or DEST: for the "
                               "login folder",
                               place->word);
        add_destination(place->destination);
    }
    if (run.type->target && run.destinations.count > 1)
        return usage_error("all paths must be on one host; between hosts, use 'hawser cp' and "
                           "then 'hawser rm'");
    return 0;
}

static void summarise(const struct jobs *jobs)
{
    if (!jobs->session->settings.json) {
        jobs_say_totals(jobs);
    } else if (jobs->many || run.succeeded + run.failed > 1) {
        json_t *summary = jsonl_new("summary");
        jsonl_integer(summary, "succeeded", (int64_t)run.succeeded);
        jsonl_integer(summary, "failed", (int64_t)run.failed);
        jobs_add_totals(jobs, summary);
        jsonl_print(summary);
    }
}

int remote_run(const struct remote_type *type, struct session *session, int argc, char **argv)
{
    bool many = hosts_given(&remote_options.hosts);
    run.type = type;
    run.place_count = (size_t)argc;
    run.places = places_parse(argc, argv, many);
    if (!run.places)
        return EXIT_USAGE;
    int status = check_places(many);
    struct jobs jobs = {session, &remote_options.hosts, run.destinations.count, start, cancel};
    if (!status)
        status = jobs_run(&jobs);
    if (status != EXIT_USAGE && session->stop_signal != SIGPIPE)
        summarise(&jobs);
    free(run.destinations.items);
    places_free(run.places, run.place_count);
    return status;
}
