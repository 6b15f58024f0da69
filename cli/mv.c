/* `hawser mv`. */
#include "command.h"
#include "output.h"
#include "remote.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool keep_existing, exact_target;

struct mover {
    struct remote remote;
    bool asked, known, into_folder;
    size_t next;
    void *targets; /* a tsearch tree of those used */
};

struct move {
    const char *source;
    char *target;
    bool replacing; /* by a request that may do so */
    hawser_error error;
};

static void conclude(struct remote *remote, struct move *move, const char *outcome,
                     const hawser_error *error)
{
    remote_report(remote, move->source, move->target, outcome, error);
    remote_free(move);
}

static void refuse(struct remote *remote, struct move *move, hawser_code code, const char *cause)
{
    move->error = jobs_error(code, remote->host, "cannot move %s to %s: %s", move->source,
                             move->target, cause);
    conclude(remote, move, NULL, &move->error);
}

static void look_at_target(struct remote *remote, struct move *move, remote_reply *reply)
{
    remote_ask(remote, (hawser_sftp_request){.op = HAWSER_SFTP_LSTAT, .path = move->target}, reply,
               move);
}

/* A bare failure is all that most servers say, so the target is looked at for the likely cause. */
static void on_failure_examined(struct remote *remote, void *context, hawser_sftp_result *result,
                                const hawser_error *error)
{
    struct move *move = context;
    if (!error && S_ISDIR(result->attrs.mode))
        refuse(remote, move, HAWSER_E_EXISTS, "a folder is in the way");
    else if (!error && !move->replacing)
        refuse(remote, move, HAWSER_E_EXISTS,
               "it exists, and this server cannot replace a file in one step; remove it first");
    else if (strstr(move->error.message, "gave no reason"))
        refuse(remote, move, HAWSER_E_IO,
               "the server gave no reason; between file systems, use 'hawser cp' and 'hawser rm'");
    else
        conclude(remote, move, NULL, &move->error);
}

static void send_rename(struct remote *remote, struct move *move, bool replacing);

static void on_renamed(struct remote *remote, void *context, hawser_sftp_result *result,
                       const hawser_error *error)
{
    (void)result;
    struct move *move = context;
    if (error && error->code == HAWSER_E_UNSUPPORTED && move->replacing) {
        send_rename(remote, move, false);
    } else if (error && error->code == HAWSER_E_IO) {
        move->error = *error;
        look_at_target(remote, move, on_failure_examined);
    } else {
        conclude(remote, move, "moved", error);
    }
}

static void send_rename(struct remote *remote, struct move *move, bool replacing)
{
    move->replacing = replacing;
    hawser_sftp_request request = {.op = replacing ? HAWSER_SFTP_POSIX_RENAME : HAWSER_SFTP_RENAME,
                                   .path = move->source,
                                   .target = move->target};
    remote_ask(remote, request, on_renamed, move);
}

/* Some servers replace even on a plain RENAME, so -n cannot rest on that alone. */
static void on_checked(struct remote *remote, void *context, hawser_sftp_result *result,
                       const hawser_error *error)
{
    (void)result;
    if (error && error->code == HAWSER_E_NOT_FOUND)
        send_rename(remote, context, false);
    else
        conclude(remote, context, "skipped", error);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void start_move(struct mover *mover, const char *source, const char *target)
{
    struct remote *remote = &mover->remote;
    struct move *move = remote_alloc(remote, sizeof *move);
    char *trimmed = place_trim(source);
    char *path = mover->into_folder ? place_join(target, place_name(trimmed)) : place_trim(target);
    free(trimmed);
    move->source = source;
    move->target = *(char **)must(tsearch(path, &mover->targets, compare_texts));
    if (move->target != path) {
        free(path);
        refuse(remote, move, HAWSER_E_EXISTS, "an earlier source has the same name");
    } else if (keep_existing) {
        look_at_target(remote, move, on_checked);
    } else {
        send_rename(remote, move, true);
    }
}

static void on_target(struct remote *remote, void *context, hawser_sftp_result *result,
                      const hawser_error *error)
{
    (void)context;
    struct mover *mover = (struct mover *)remote;
    const char *target = remote->paths[remote->path_count - 1];
    bool needs_folder = remote->path_count > 2 || target[strlen(target) - 1] == '/';
    mover->known = true;
    mover->into_folder =
        S_ISDIR(result->attrs.mode) || (needs_folder && (error ? error->code != HAWSER_E_NOT_FOUND
                                                               : !(result->attrs.mode & S_IFMT)));
    if (needs_folder && !mover->into_folder) {
        hawser_error missing = jobs_error(HAWSER_E_NOT_FOUND, remote->host,
                                          "cannot move into %s: it is not a folder", target);
        remote_halt(remote, &missing);
    }
}

static bool step(struct remote *remote)
{
    struct mover *mover = (struct mover *)remote;
    size_t sources = remote->path_count - 1;
    const char *target = remote->paths[sources];
    if (exact_target && sources > 1) {
        hawser_error error = jobs_error(HAWSER_E_INVALID, remote->host,
                                        "-T takes one source, but there are %zu", sources);
        remote_halt(remote, &error);
    } else if (!exact_target && !mover->asked) {
        mover->asked = true;
        remote_ask(remote, (hawser_sftp_request){.op = HAWSER_SFTP_STAT, .path = target}, on_target,
                   NULL);
    } else if ((exact_target || mover->known) && mover->next < sources) {
        start_move(mover, remote->paths[mover->next++], target);
        return true;
    }
    return false;
}

static void end(struct remote *remote)
{
    struct mover *mover = (struct mover *)remote;
    while (mover->targets) {
        char *path = *(char **)mover->targets;
        tdelete(path, &mover->targets, compare_texts);
        free(path);
    }
}

static int run(struct session *session, int argc, char **argv)
{
    static const struct remote_type type = {sizeof(struct mover), true, true, step, end};
    if (exact_target && argc > 2)
        return usage_error("-T takes one source");
    return remote_run(&type, session, argc, argv);
}

static const struct option_spec options[] = {
    {'n', "no-clobber", NULL, "leave a source whose target exists", .flag = &keep_existing},
    {'T', NULL, NULL, "TARGET is the new name, even if it is a folder", .flag = &exact_target},
    REMOTE_LITERAL_OPTION,
    REMOTE_OPTIONS,
    {0},
};

const struct command mv_command = {
    .name = "mv",
    .summary = "Rename or move files on a host",
    .usage = "[options] DEST:SOURCE... DEST:TARGET\n[options] -H LIST :SOURCE... :TARGET",
    .examples = "hawser mv web1:app.new web1:app\nhawser mv 'db1:dumps/*.gz' db1:archive/",
    .common = COMMON_FILES,
    .options = options,
    .run = run,
};
