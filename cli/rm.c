/* `hawser rm`. */
#include "command.h"
#include "output.h"
#include "remote.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Each listing holds a handle on the server, and all of its names here. */
enum { MAX_LISTINGS = 64 };

static bool recursive, force;

struct victim {
    struct victim *parent;
    struct victim *below; /* on whichever stack it is */
    unsigned depth;
    bool must_be_folder;
    bool spared;    /* something inside it stays */
    size_t holders; /* entries not yet gone, and one more while it is on a stack */
    hawser_entry *entries;
    size_t count, next;
    char path[];
};

/* Both stacks make the walk go deep before it goes wide, which bounds what is held. */
struct remover {
    struct remote remote;
    size_t next;
    struct victim *unlisted, *listed;
    size_t listings; /* in flight, or on the stack */
};

static void ask(struct remote *remote, hawser_sftp_op op, struct victim *victim,
                remote_reply *reply)
{
    remote_ask(remote, (hawser_sftp_request){.op = op, .path = victim->path}, reply, victim);
}

static void on_removed(struct remote *remote, void *context, hawser_sftp_result *result,
                       const hawser_error *error);

/* Lets go of a folder, and removes it after the last of its entries. */
static void let_go(struct remote *remote, struct victim *folder, bool spared)
{
    while (folder) {
        folder->spared |= spared;
        if (--folder->holders)
            return;
        if (!folder->spared) {
            ask(remote, HAWSER_SFTP_RMDIR, folder, on_removed);
            return;
        }
        struct victim *parent = folder->parent;
        remote_free(folder);
        folder = parent;
        spared = true;
    }
}

static void conclude(struct remote *remote, struct victim *victim, const hawser_error *error)
{
    bool absent = error && error->code == HAWSER_E_NOT_FOUND && (force || victim->parent);
    remote_report(remote, victim->path, NULL, absent ? "skipped" : "removed",
                  absent ? NULL : error);
    struct victim *parent = victim->parent;
    remote_free(victim);
    let_go(remote, parent, error && !absent);
}

static void refuse(struct remote *remote, struct victim *victim, hawser_code code,
                   const char *cause)
{
    hawser_error error =
        jobs_error(code, remote->host, "cannot remove %s: %s", victim->path, cause);
    conclude(remote, victim, &error);
}

static void on_removed(struct remote *remote, void *context, hawser_sftp_result *result,
                       const hawser_error *error)
{
    (void)result;
    conclude(remote, context, error);
}

static void on_listed(struct remote *remote, void *context, hawser_sftp_result *result,
                      const hawser_error *error)
{
    struct remover *remover = (struct remover *)remote;
    struct victim *folder = context;
    if (error && !result->entry_count) {
        remover->listings--;
        conclude(remote, folder, error);
        return;
    }
    if (error)
        remote_report(remote, folder->path, NULL, NULL, error);
    folder->spared = error != NULL;
    folder->holders = 1;
    folder->entries = result->entries;
    folder->count = result->entry_count;
    result->entries = NULL;
    folder->below = remover->listed;
    remover->listed = folder;
}

/* Only LSTAT may say that something is a folder: some servers' listings follow links. */
static void on_examined(struct remote *remote, void *context, hawser_sftp_result *result,
                        const hawser_error *error)
{
    struct remover *remover = (struct remover *)remote;
    struct victim *victim = context;
    if (error && error->code == HAWSER_E_NOT_FOUND) {
        refuse(remote, victim, error->code, "no such file or folder");
    } else if (!S_ISDIR(result->attrs.mode) && victim->must_be_folder) {
        refuse(remote, victim, HAWSER_E_INVALID,
               "it is not a folder, but its name was written with a final slash");
    } else if (!S_ISDIR(result->attrs.mode)) {
        ask(remote, HAWSER_SFTP_REMOVE, victim, on_removed);
    } else if (!recursive) {
        refuse(remote, victim, HAWSER_E_INVALID, "it is a folder; -r removes it with all inside");
    } else if (victim->depth >= HAWSER_MAX_FOLDER_DEPTH) {
        hawser_error deep =
            jobs_error(HAWSER_E_LIMIT, remote->host, "folders lie more than %d deep at %s",
                       HAWSER_MAX_FOLDER_DEPTH, victim->path);
        remote_halt(remote, &deep);
    } else {
        victim->below = remover->unlisted;
        remover->unlisted = victim;
    }
}

/* Takes `path` over. */
static struct victim *victim_new(struct remote *remote, struct victim *parent, char *path)
{
    size_t size = strlen(path) + 1;
    struct victim *victim = remote_alloc(remote, sizeof *victim + size);
    memcpy(victim->path, path, size);
    free(path);
    victim->parent = parent;
    if (parent) {
        victim->depth = parent->depth + 1;
        parent->holders++;
    }
    return victim;
}

static void start_named(struct remote *remote, const char *path)
{
    struct victim *victim = victim_new(remote, NULL, place_trim(path));
    const char *name = place_name(victim->path);
    victim->must_be_folder = strcmp(path, victim->path) != 0;
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        refuse(remote, victim, HAWSER_E_INVALID,
               "the login folder, '.', '..' and '/' are never removed; name what is inside");
    else
        ask(remote, HAWSER_SFTP_LSTAT, victim, on_examined);
}

static void start_entry(struct remover *remover, struct victim *folder)
{
    struct remote *remote = &remover->remote;
    if (folder->next == folder->count) {
        remover->listed = folder->below;
        remover->listings--;
        free(folder->entries);
        let_go(remote, folder, false);
        return;
    }
    const hawser_entry *entry = &folder->entries[folder->next++];
    struct victim *victim = victim_new(remote, folder, place_join(folder->path, entry->name));
    if (S_ISDIR(entry->attrs.mode) || !(entry->attrs.mode & S_IFMT))
        ask(remote, HAWSER_SFTP_LSTAT, victim, on_examined);
    else
        ask(remote, HAWSER_SFTP_REMOVE, victim, on_removed);
}

static bool step(struct remote *remote)
{
    struct remover *remover = (struct remover *)remote;
    struct victim *folder = remover->unlisted;
    if (folder && remover->listings < MAX_LISTINGS) {
        remover->unlisted = folder->below;
        remover->listings++;
        ask(remote, HAWSER_SFTP_LIST, folder, on_listed);
    } else if (remover->listed) {
        start_entry(remover, remover->listed);
    } else if (remover->next < remote->path_count) {
        start_named(remote, remote->paths[remover->next++]);
    } else {
        return false;
    }
    return true;
}

static void end(struct remote *remote)
{
    for (struct victim *folder = ((struct remover *)remote)->listed; folder; folder = folder->below)
        free(folder->entries);
}

static int run(struct session *session, int argc, char **argv)
{
    static const struct remote_type type = {sizeof(struct remover), true, false, step, end};
    return remote_run(&type, session, argc, argv);
}

static const struct option_spec options[] = {
    {'r', "recursive", NULL, "remove folders with all inside; links are not followed",
     .flag = &recursive},
    {'R', NULL, NULL, "the same as -r", .flag = &recursive},
    {'f', "force", NULL, "a path that does not exist is fine", .flag = &force},
    REMOTE_LITERAL_OPTION,
    REMOTE_OPTIONS,
    {0},
};

const struct command rm_command = {
    .name = "rm",
    .summary = "Remove remote files and folders",
    .usage = "[options] DEST:PATH...\n[options] -H LIST :PATH...",
    .examples = "hawser rm 'web1:logs/*.old'\nhawser rm -rf -H 'web[01-20]' :releases/41",
    .common = COMMON_FILES,
    .options = options,
    .run = run,
};
