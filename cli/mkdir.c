/* `hawser mkdir`. */
#include "command.h"
#include "output.h"
#include "remote.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool with_parents;
static hawser_attrs wanted;

struct maker {
    struct remote remote;
    size_t next;
};

/* All of its requests leave together. The looks before and after tell why a MKDIR failed, which
 * the server does not, and catch a server that reports success for a folder that was there. */
struct folder {
    const char *path;
    unsigned pending;
    bool existed, is_folder;
    hawser_error error, parent_error;
};

static void on_mode_set(struct remote *remote, void *context, hawser_sftp_result *result,
                        const hawser_error *error)
{
    (void)result;
    remote_report(remote, context, NULL, "created", error);
}

static void conclude(struct remote *remote, struct folder *folder)
{
    if (--folder->pending)
        return;
    const char *path = folder->path;
    hawser_error *error = &folder->error;
    if (error->code == HAWSER_E_NOT_FOUND && folder->parent_error.code)
        error = &folder->parent_error;
    if (with_parents && folder->is_folder && (folder->existed || error->code)) {
        remote_report(remote, path, NULL, "skipped", NULL);
    } else if (folder->existed) {
        *error =
            jobs_error(HAWSER_E_EXISTS, remote->host, "cannot make the folder %s: %s", path,
                       folder->is_folder ? "it exists; -p allows that" : "a file has that name");
        remote_report(remote, path, NULL, NULL, error);
    } else if (!error->code && wanted.has) { /* the server's umask has had its say */
        remote_ask(remote,
                   (hawser_sftp_request){.op = HAWSER_SFTP_SETSTAT, .path = path, .attrs = wanted},
                   on_mode_set, (void *)path);
    } else {
        if (error->code == HAWSER_E_NOT_FOUND && !with_parents)
            *error = jobs_error(
                error->code, remote->host,
                "cannot make the folder %s: its parent is missing; -p makes that too", path);
        remote_report(remote, path, NULL, "created", error->code ? error : NULL);
    }
    remote_free(folder);
}

static void on_before(struct remote *remote, void *context, hawser_sftp_result *result,
                      const hawser_error *error)
{
    struct folder *folder = context;
    folder->existed = !error;
    folder->is_folder |= S_ISDIR(result->attrs.mode);
    conclude(remote, folder);
}

static void on_parent(struct remote *remote, void *context, hawser_sftp_result *result,
                      const hawser_error *error)
{
    (void)result;
    struct folder *folder = context;
    if (error && error->code == HAWSER_E_PERMISSION)
        folder->parent_error = *error;
    conclude(remote, folder);
}

static void on_made(struct remote *remote, void *context, hawser_sftp_result *result,
                    const hawser_error *error)
{
    (void)result;
    struct folder *folder = context;
    if (error)
        folder->error = *error;
    conclude(remote, folder);
}

static void on_after(struct remote *remote, void *context, hawser_sftp_result *result,
                     const hawser_error *error)
{
    (void)error;
    struct folder *folder = context;
    folder->is_folder |= S_ISDIR(result->attrs.mode);
    conclude(remote, folder);
}

static void ask(struct remote *remote, struct folder *folder, hawser_sftp_op op, const char *path,
                remote_reply *reply)
{
    hawser_sftp_request request = {.op = op, .path = path};
    if (reply == on_made)
        request.attrs = wanted;
    folder->pending++;
    remote_ask(remote, request, reply, folder);
}

static bool step(struct remote *remote)
{
    struct maker *maker = (struct maker *)remote;
    if (maker->next == remote->path_count)
        return false;
    struct folder *folder = remote_alloc(remote, sizeof *folder);
    folder->path = remote->paths[maker->next++];
    char *path = place_trim(folder->path);
    ask(remote, folder, HAWSER_SFTP_STAT, path, on_before);
    for (char *slash = path; with_parents && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (slash[-1] != '/')
            ask(remote, folder, HAWSER_SFTP_MKDIR, path, on_parent);
        *slash = '/';
    }
    ask(remote, folder, HAWSER_SFTP_MKDIR, path, on_made);
    if (with_parents)
        ask(remote, folder, HAWSER_SFTP_STAT, path, on_after);
    free(path);
    return true;
}

static bool parse_mode(const char *argument)
{
    size_t digits = strspn(argument, "01234567");
    if (!digits || digits > 4 || argument[digits]) {
        usage_error("-m takes an octal mode such as 750, not '%s'", argument);
        return false;
    }
    wanted = (hawser_attrs){.has = HAWSER_ATTR_MODE, .mode = (uint32_t)strtoul(argument, NULL, 8)};
    return true;
}

static int run(struct session *session, int argc, char **argv)
{
    static const struct remote_type type = {.size = sizeof(struct maker), .step = step};
    return remote_run(&type, session, argc, argv);
}

static const struct option_spec options[] = {
    {'p', "parents", NULL, "make missing parents; a folder that exists is fine",
     .flag = &with_parents},
    {'m', "mode", "MODE", "the new folder's mode, in octal", .parse = parse_mode},
    REMOTE_OPTIONS,
    {0},
};

const struct command mkdir_command = {
    .name = "mkdir",
    .summary = "Make remote folders",
    .usage = "[options] DEST:PATH...\n[options] -H LIST :PATH...",
    .examples = "hawser mkdir web1:releases\nhawser mkdir -p -H 'web[01-20]' :app/shared/log",
    .common = COMMON_FILES,
    .options = options,
    .run = run,
};
