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
    unsigned looks; /* in flight */
    bool meets_link, target_exists, target_is_folder;
    bool replacing; /* by a request that may do so */
};

static void conclude(struct remote *remote, struct move *move, const char *outcome,
                     const hawser_error *error)
{
    remote_report(remote, move->source, move->target, outcome, error);
    remote_free(move);
}

static void refuse(struct remote *remote, struct move *move, hawser_code code, const char *cause)
{
    hawser_error error = jobs_error(code, remote->host, "cannot move %s to %s: %s", move->source,
                                    move->target, cause);
    conclude(remote, move, NULL, &error);
}

static void send_rename(struct remote *remote, struct move *move, bool replacing);

/* A bare failure is all that most servers say, so what was at the target gives the likely cause. */
static void on_renamed(struct remote *remote, void *context, hawser_sftp_result *result,
                       const hawser_error *error)
{
    (void)result;
    struct move *move = context;
    bool bare = error && error->code == HAWSER_E_IO;
    if (error && error->code == HAWSER_E_UNSUPPORTED && move->replacing)
        send_rename(remote, move, false);
    else if (bare && move->target_is_folder)
        refuse(remote, move, HAWSER_E_EXISTS, "a folder is in the way");
    else if (bare && move->target_exists && !move->replacing)
        refuse(remote, move, HAWSER_E_EXISTS,
               "it exists, and this server cannot replace a file in one step; remove it first");
    else if (bare && strstr(error->message, "gave no reason"))
        refuse(remote, move, HAWSER_E_IO,
               "the server gave no reason; between file systems, use 'hawser cp' and 'hawser rm'");
    else
        conclude(remote, move, "moved", error);
}

static void send_rename(struct remote *remote, struct move *move, bool replacing)
{
    move->replacing = replacing;
    hawser_sftp_request request = {.op = replacing ? HAWSER_SFTP_POSIX_RENAME : HAWSER_SFTP_RENAME,
                                   .path = move->source,
                                   .target = move->target};
    remote_ask(remote, request, on_renamed, move);
}

static void on_limits(struct remote *remote, void *context, hawser_sftp_result *result,
                      const hawser_error *error)
{
    (void)error;
    if (result->limits.follows_links)
        refuse(remote, context, HAWSER_E_UNSUPPORTED,
               "one is a link, and this server would move or replace what it leads to");
    else
        send_rename(remote, context, !keep_existing);
}

static void on_looked(struct remote *remote, void *context, hawser_sftp_result *result,
                      const hawser_error *error)
{
    (void)error;
    struct move *move = context;
    move->meets_link |= S_ISLNK(result->attrs.mode);
    if (--move->looks)
        return;
    /* Some servers replace even on a plain RENAME, so -n cannot rest on that alone. */
    if (keep_existing && move->target_exists)
        conclude(remote, move, "skipped", NULL);
    else if (move->meets_link)
        remote_ask(remote, (hawser_sftp_request){.op = HAWSER_SFTP_LIMITS}, on_limits, move);
    else
        send_rename(remote, move, !keep_existing);
}

static void on_looked_at_target(struct remote *remote, void *context, hawser_sftp_result *result,
                                const hawser_error *error)
{
    struct move *move = context;
    move->target_exists = !error;
    move->target_is_folder = S_ISDIR(result->attrs.mode);
    on_looked(remote, move, result, error);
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
        return;
    }
    move->looks = 2;
    remote_ask(remote, (hawser_sftp_request){.op = HAWSER_SFTP_LSTAT, .path = source}, on_looked,
               move);
    remote_ask(remote, (hawser_sftp_request){.op = HAWSER_SFTP_LSTAT, .path = path},
               on_looked_at_target, move);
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
