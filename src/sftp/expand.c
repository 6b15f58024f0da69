#include "sftp/expand.h"

#include "base/error.h"
#include "sftp/glob.h"
#include "sftp/listing.h"
#include "sftp/path.h"
#include "sftp/state.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_ACTIVE_STEPS = 32, MAX_HELD_BYTES = 256 << 20 };

struct expansion {
    struct sftp_session *session;
    sftp_expanded *done;
    void *user;
    bool wildcards;
    struct sftp_request start;
    char *home;          /* what ~user stands for */
    const char *pattern; /* what follows that, inside `path` */
    struct strings alternatives;
    bool matched[SFTP_MAX_ALTERNATIVES];
    struct strings found;
    struct list waiting;
    size_t active, held, held_bytes;
    hawser_error error;
    bool stopped;
    char path[];
};

/* One folder to search, or one path to look for. */
struct step {
    struct node node;
    struct sftp_request request;
    struct expansion *expansion;
    size_t alternative;
    char *path;
    char *component;  /* the wildcard to match in the folder; NULL to look for `path` */
    const char *rest; /* of the alternative, behind that */
    bool doubtful;    /* it may not be a folder at all */
};

static const char *skip_slashes(const char *text)
{
    return text + strspn(text, "/");
}

static bool names_a_user(const char *path)
{
    return path[0] == '~' && path[1] && path[1] != '/';
}

const char *sftp_plain_path(const char *path, bool wildcards)
{
    if (names_a_user(path) || (wildcards && strpbrk(path, "*?[{\\")))
        return NULL;
    if (path[0] == '~')
        path = skip_slashes(path + 1);
    return *path ? path : ".";
}

void sftp_paths_free(char **paths, size_t count)
{
    strings_free(&(struct strings){paths, count});
}

static void stop(struct expansion *expansion, hawser_code code, const char *cause)
{
    if (!expansion->stopped)
        error_at(&expansion->error, code, HAWSER_SCOPE_REQUEST,
                 sftp_session_host(expansion->session), "cannot expand %s: %s", expansion->path,
                 cause);
    expansion->stopped = true;
}

/* Counts a path against the limits. False if it is NULL or past them. */
static bool hold(struct expansion *expansion, const char *path)
{
    if (!path)
        stop(expansion, HAWSER_E_NO_MEMORY, "out of memory");
    else if (++expansion->held > SFTP_MAX_MATCHES ||
             (expansion->held_bytes += strlen(path)) > MAX_HELD_BYTES)
        stop(expansion, HAWSER_E_LIMIT,
             "it matches more than a million paths or 256 MiB of them; name their folder instead");
    return !expansion->stopped;
}

static void add_found(struct expansion *expansion, char *path)
{
    if (!hold(expansion, path))
        free(path);
    else if (!strings_take(&expansion->found, path))
        hold(expansion, NULL);
}

static void step_free(struct step *step)
{
    free(step->path);
    free(step->component);
    free(step);
}

/* Queues the search for `rest` below `base`, going straight past components without a wildcard. */
static void add_step(struct expansion *expansion, size_t alternative, const char *base,
                     const char *rest, bool doubtful)
{
    struct step *step = calloc(1, sizeof *step);
    if (!step) {
        hold(expansion, NULL);
        return;
    }
    struct buffer path = {0};
    buffer_add_text(&path, base);
    size_t size = strcspn(rest, "/");
    while (*rest && !glob_has_wildcard(rest, size)) {
        size += rest[size] == '/';
        glob_add_unquoted(&path, rest, size);
        rest += size;
        size = strcspn(rest, "/");
    }
    step->expansion = expansion;
    step->alternative = alternative;
    step->path = buffer_take(&path);
    step->component = *rest ? strndup(rest, size) : NULL;
    step->rest = rest + size;
    step->doubtful = doubtful;
    if (hold(expansion, *rest && !step->component ? NULL : step->path))
        list_append(&expansion->waiting, &step->node);
    else
        step_free(step);
}

static void on_entry(void *user, const struct sftp_entry *entry)
{
    struct step *step = user;
    struct expansion *expansion = step->expansion;
    uint32_t mode = entry->attrs.mode;
    bool may_be_folder = S_ISDIR(mode) || S_ISLNK(mode) || !(mode & S_IFMT);
    if (expansion->stopped || (*step->rest && !may_be_folder) ||
        !glob_matches(step->component, entry->name))
        return;
    char *path = path_join(step->path, entry->name);
    if (*step->rest && path) {
        add_step(expansion, step->alternative, path, step->rest, !S_ISDIR(mode));
        free(path);
    } else {
        expansion->matched[step->alternative] = true;
        add_found(expansion, path);
    }
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void add_literal(struct expansion *expansion, const char *pattern)
{
    const char *home = expansion->home ? expansion->home : "";
    add_found(expansion, *pattern ? path_join(home, pattern) : strdup(*home ? home : "."));
}

/* What matches nothing stands for itself, so that its absence is reported. */
static void add_unmatched(struct expansion *expansion)
{
    if (!expansion->found.count)
        add_literal(expansion, expansion->pattern);
    else
        for (size_t i = 0; i < expansion->alternatives.count; i++)
            if (!expansion->matched[i] && *expansion->alternatives.items[i])
                add_literal(expansion, expansion->alternatives.items[i]);
}

static void sort_and_merge(struct strings *paths)
{
    if (!paths->count)
        return;
    qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
    size_t kept = 1;
    for (size_t i = 1; i < paths->count; i++) {
        if (strcmp(paths->items[i], paths->items[kept - 1]) != 0)
            paths->items[kept++] = paths->items[i];
        else
            free(paths->items[i]);
    }
    paths->count = kept;
    paths->items[kept] = NULL;
}

static void finish(struct expansion *expansion)
{
    if (sftp_session_error(expansion->session)) {
        expansion->error = *sftp_session_error(expansion->session);
        expansion->stopped = true;
    }
    if (!expansion->error.code)
        add_unmatched(expansion);
    if (expansion->stopped)
        strings_free(&expansion->found);
    sort_and_merge(&expansion->found);
    expansion->done(expansion->user, expansion->found.items, expansion->found.count,
                    expansion->error.code ? &expansion->error : NULL);
    strings_free(&expansion->alternatives);
    free(expansion->home);
    free(expansion);
}

static bool start_step(struct step *step);

static void proceed(struct expansion *expansion)
{
    while (expansion->waiting.first && expansion->active < MAX_ACTIVE_STEPS) {
        struct step *step = CONTAINER_OF(list_pop(&expansion->waiting), struct step, node);
        if (!expansion->stopped && !sftp_session_error(expansion->session) && start_step(step))
            expansion->active++;
        else
            step_free(step);
    }
    if (!expansion->active)
        finish(expansion);
}

static void end_step(struct step *step)
{
    struct expansion *expansion = step->expansion;
    step_free(step);
    expansion->active--;
    proceed(expansion);
}

static void on_listed(void *user, const hawser_error *error)
{
    struct step *step = user;
    bool no_folder = error && (error->code == HAWSER_E_NOT_FOUND ||
                               (error->code == HAWSER_E_IO && step->doubtful));
    if (error && !no_folder && !step->expansion->error.code)
        step->expansion->error = *error;
    end_step(step);
}

static bool wants_folder(const struct step *step)
{
    return *step->path && step->path[strlen(step->path) - 1] == '/';
}

/* A path that cannot be examined is kept, for its user to report why. */
static void on_examined(struct sftp_request *request, struct sftp_reply *reply)
{
    struct step *step = CONTAINER_OF(request, struct step, request);
    uint32_t mode = reply->attrs.mode;
    bool absent = reply->code == HAWSER_E_NOT_FOUND ||
                  (reply->code == HAWSER_E_IO && step->doubtful) ||
                  (wants_folder(step) && (mode & S_IFMT) && !S_ISDIR(mode));
    if (!absent) {
        step->expansion->matched[step->alternative] = true;
        add_found(step->expansion, step->path);
        step->path = NULL;
    }
    end_step(step);
}

static bool start_step(struct step *step)
{
    static const struct sftp_listing_type search = {on_entry, on_listed};
    struct sftp_session *session = step->expansion->session;
    if (!step->component) {
        step->request.done = on_examined;
        (wants_folder(step) ? sftp_stat : sftp_lstat)(session, &step->request, step->path);
        return true;
    }
    return sftp_listing_start(session, *step->path ? step->path : ".", &search, step) ||
           hold(step->expansion, NULL);
}

static void add_first_steps(struct expansion *expansion)
{
    hawser_code code = strlen(expansion->pattern) > SFTP_MAX_PATH_BYTES
                           ? HAWSER_E_LIMIT
                           : glob_alternatives(expansion->pattern, SFTP_MAX_ALTERNATIVES,
                                               &expansion->alternatives);
    char *base = path_join(expansion->home ? expansion->home : "", "");
    if (code == HAWSER_E_LIMIT)
        stop(expansion, code, "a pattern may have at most 16 KiB and 1024 alternatives");
    else if (code || !base)
        hold(expansion, NULL);
    for (size_t i = 0; base && !expansion->stopped && i < expansion->alternatives.count; i++)
        if (*expansion->alternatives.items[i])
            add_step(expansion, i, base, expansion->alternatives.items[i], false);
    free(base);
}

static void on_start(struct sftp_request *request, struct sftp_reply *reply)
{
    struct expansion *expansion = CONTAINER_OF(request, struct expansion, start);
    if (reply->code == HAWSER_E_UNSUPPORTED)
        stop(expansion, reply->code,
             "this server cannot tell another user's home; give the whole path, or ./~NAME for a "
             "file of that name");
    else if (reply->code == HAWSER_E_NOT_FOUND)
        stop(expansion, reply->code, "no such user or home; write ./~NAME for a file of that name");
    else if (reply->code)
        sftp_reply_error(reply, &expansion->error, "cannot expand %s", expansion->path);
    else if (reply->path && !(expansion->home = strdup(reply->path)))
        hold(expansion, NULL);
    if (!expansion->error.code && expansion->wildcards)
        add_first_steps(expansion);
    proceed(expansion);
}

bool sftp_expand(struct sftp_session *session, const char *path, bool wildcards,
                 sftp_expanded *done, void *user)
{
    size_t size = strlen(path) + 1;
    size_t tilde_size = path[0] == '~' ? strcspn(path, "/") : 0;
    struct expansion *expansion = calloc(1, sizeof *expansion + size);
    char *tilde = strndup(path, tilde_size);
    if (!expansion || !tilde) {
        free(expansion);
        free(tilde);
        return false;
    }
    memcpy(expansion->path, path, size);
    expansion->session = session;
    expansion->done = done;
    expansion->user = user;
    expansion->wildcards = wildcards;
    expansion->pattern = tilde_size ? skip_slashes(expansion->path + tilde_size) : expansion->path;
    expansion->start.done = on_start;
    if (names_a_user(path))
        sftp_expand_path(session, &expansion->start, tilde);
    else
        sftp_defer(session, &expansion->start, HAWSER_OK);
    free(tilde);
    return true;
}
