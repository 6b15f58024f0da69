/* What the sources and the target mean: expands ~ and wildcards, decides whether the target is a
 * folder to copy into, and feeds the named sources to the queue. */
#include "base/error.h"
#include "base/hash.h"
#include "sftp/expand.h"
#include "sftp/path.h"
#include "transfer/job.h"

#include <stdlib.h>

/* One source as the caller gave it; the last is the target. */
struct plan_source {
    hawser_transfer *transfer;
    const char *text;
    struct site *site;
    struct conduit *conduit; /* while it is being expanded */
    bool wildcards, matched;
    const char *plain; /* its one path, or else: */
    char **paths;
    size_t count;
};

/* What is asked about the target, all in one round trip, and about an only source. */
enum { ASK_FOLLOWED, ASK_ITSELF, ASK_INSIDE, ASK_SOURCE, ASK_COUNT };

struct plan_call {
    struct fs_call call;
    char *path;
    struct old found;
    hawser_error error;
};

static const char *path_at(const struct plan_source *source, size_t index)
{
    return source->plain ? source->plain : source->paths[index];
}

static size_t named_count(const struct plan *plan)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += plan->sources[i].count;
    return count;
}

/* Such a source, as "a/." or "/", stands for what it holds. */
static bool is_nameless(const char *source)
{
    size_t end = strlen(source);
    while (end && source[end - 1] == '/')
        end--;
    size_t start = end;
    while (start && end - start < 2 && source[start - 1] == '.')
        start--;
    return !start || source[start - 1] == '/';
}

static char *path_inside(const char *folder, const char *source)
{
    if (is_nameless(source))
        return strdup(folder);
    char *name = path_name(source);
    char *path = name ? path_join(strcmp(folder, ".") ? folder : "", name) : NULL;
    free(name);
    return path;
}

char *plan_target(const hawser_transfer *transfer, const char *source)
{
    const struct plan *plan = &transfer->plan;
    return plan->into_folder ? path_inside(plan->target, source) : strdup(plan->target);
}

const struct attrs *plan_source_attrs(const hawser_transfer *transfer)
{
    const struct old *found = &transfer->plan.calls[ASK_SOURCE].found;
    return found->state == OLD_PRESENT ? &found->attrs : NULL;
}

static void on_answer(struct fs_call *call, const hawser_error *error)
{
    hawser_transfer *transfer = call->owner;
    struct plan_call *asked = CONTAINER_OF(call, struct plan_call, call);
    asked->found = old_from(call, error);
    asked->error.code = HAWSER_OK;
    if (error)
        asked->error = *error;
    transfer->plan.pending--;
}

/* Takes over `path`. */
static void ask(hawser_transfer *transfer, size_t index, enum fs_op op, char *path)
{
    struct plan_call *asked = &transfer->plan.calls[index];
    free(asked->path);
    asked->path = path;
    if (!path) {
        transfer_stop_for_memory(transfer);
        return;
    }
    asked->call = (struct fs_call){.op = op,
                                   .path = path,
                                   .other = path,
                                   .attrs = {.has = HAWSER_ATTR_MODE, .mode = 0777},
                                   .done = on_answer,
                                   .owner = transfer};
    transfer->plan.pending++;
    site_submit(index == ASK_SOURCE ? transfer->from : transfer->to, &asked->call);
}

/* Notes the name of a source, and returns whether another source had it before. */
static bool is_namesake(hawser_transfer *transfer, const char *path)
{
    struct plan *plan = &transfer->plan;
    if (!plan->into_folder)
        return false;
    char *name = path_name(path);
    bool new_name = !name || hash_set_add(&plan->names, hash_text(transfer->token, name));
    uint64_t path_hash = hash_text(transfer->token, path);
    if (new_name)
        hash_set_add(&plan->paths, path_hash);
    if (!name || plan->names.failed || plan->paths.failed)
        transfer_stop_for_memory(transfer);
    free(name);
    return !new_name && !hash_set_has(&plan->paths, path_hash);
}

static void feed(hawser_transfer *transfer)
{
    struct plan *plan = &transfer->plan;
    /* This question follows INIT at once, where a copy would wait for the answer to that. */
    if (!transfer->from->reached && !plan->calls[ASK_SOURCE].path && named_count(plan) == 1) {
        plan->step = feed;
        ask(transfer, ASK_SOURCE, FS_STAT, strdup(path_at(plan->sources, 0)));
        return;
    }
    plan->ready = true;
    while (plan->next < plan->count && transfer->admission.waiting.count < WALK_AHEAD_ITEMS) {
        const struct plan_source *source = &plan->sources[plan->next];
        if (plan->next_path == source->count) {
            plan->next++;
            plan->next_path = 0;
            continue;
        }
        /* Where folders merge the later source wins, as with scp, so it waits for the earlier. */
        const char *path = path_at(source, plan->next_path);
        bool namesake = is_namesake(transfer, path), spills = is_nameless(path);
        if (transfer->options.recursive && (namesake || spills || plan->spilt) &&
            !transfer_idle(transfer))
            break;
        plan->next_path++;
        plan->spilt = spills;
        struct item *item = item_new(transfer, NULL, path);
        if (!item)
            return;
        item->matched = source->matched && plan->into_folder;
        item->namesake = namesake;
        item->old = plan->old;
        transfer->unexamined++;
        admit_add(transfer, item);
    }
    plan->step = plan->next < plan->count ? feed : NULL;
}

static void note_rename(hawser_transfer *transfer)
{
    hawser_code code = transfer->plan.calls[ASK_ITSELF].error.code;
    transfer->to->no_rename = code == HAWSER_E_UNSUPPORTED || code == HAWSER_E_PERMISSION;
    feed(transfer);
}

/* A server that has no rename may have no remove either, and would be left with a temporary. So
 * one that looks restricted is first asked to rename what is not there. */
static void probe_rename(hawser_transfer *transfer, bool hidden)
{
    struct plan *plan = &transfer->plan;
    const hawser_transfer_options *options = &transfer->options;
    bool offered = transfer->to->server.extensions & SFTP_HAS_POSIX_RENAME;
    if (!transfer->to->source || options->dry_run || options->inplace || (offered && !hidden)) {
        feed(transfer);
        return;
    }
    char *sample = plan_target(transfer, "probe");
    plan->step = note_rename;
    ask(transfer, ASK_ITSELF, offered ? FS_REPLACE : FS_RENAME,
        sample ? record_temporary(~transfer->token, sample) : NULL);
    free(sample);
}

static void examine_target(hawser_transfer *transfer);

/* From the top down. Those that exist already fail, and the result is examined again. */
static void make_folder(hawser_transfer *transfer)
{
    struct plan *plan = &transfer->plan;
    const char *rest = plan->target + plan->made_bytes;
    rest += strspn(rest, "/");
    rest += strcspn(rest, "/");
    bool last = !rest[strspn(rest, "/")];
    plan->made_bytes = (size_t)(rest - plan->target);
    plan->step = last ? examine_target : make_folder;
    if (last || transfer->options.placement == HAWSER_PLACE_CREATE)
        ask(transfer, ASK_ITSELF, FS_MKDIR, strndup(plan->target, plan->made_bytes));
}

static void refuse_target(hawser_transfer *transfer, const char *why)
{
    const struct plan_call *asked = &transfer->plan.calls[ASK_FOLLOWED];
    hawser_error error;
    site_error(transfer->to, &error, asked->error.code ? asked->error.code : HAWSER_E_INVALID,
               "cannot copy to %s: %s", transfer->plan.target, why);
    transfer_stop(transfer, &error);
}

/* A real run would learn of a missing folder when it created a file. */
static void check_holder(hawser_transfer *transfer)
{
    if (transfer->plan.calls[ASK_INSIDE].found.state == OLD_ABSENT)
        refuse_target(transfer, "no such folder");
    else
        feed(transfer);
}

static void place(hawser_transfer *transfer)
{
    struct plan *plan = &transfer->plan;
    const hawser_transfer_options *options = &transfer->options;
    const struct old *found = &plan->calls[ASK_FOLLOWED].found;
    bool several = named_count(plan) > 1, hidden = found->state == OLD_HIDDEN;
    bool must_be_folder = several || options->placement >= HAWSER_PLACE_INSIDE;
    bool is_folder = hidden ? must_be_folder || path_must_be_folder(plan->target)
                            : attrs_type(&found->attrs) == S_IFDIR;
    /* scp makes the folder for several sources, though only on a host. */
    bool may_make = options->placement == HAWSER_PLACE_CREATE ||
                    (options->placement == HAWSER_PLACE_AUTO && several && transfer->to->source);
    bool missing = found->state == OLD_ABSENT;
    plan->into_folder = options->placement != HAWSER_PLACE_EXACT && (is_folder || must_be_folder);

    if (several && options->placement == HAWSER_PLACE_EXACT) {
        refuse_target(transfer, "there are several sources, and -T takes one");
    } else if (options->input_fd >= 0 && plan->into_folder) {
        refuse_target(transfer, "it is a folder, and standard input has no name; name a file");
    } else if (missing && may_make && options->dry_run) {
        plan->old.state = OLD_ABSENT;
        feed(transfer);
    } else if (missing && may_make && !plan->made_bytes) {
        make_folder(transfer);
    } else if (must_be_folder && !is_folder) {
        refuse_target(transfer, !missing           ? "it is not a folder"
                                : plan->made_bytes ? "that folder could not be made"
                                                   : "no such folder; make it first");
    } else {
        const struct old *old = &plan->calls[plan->into_folder ? ASK_INSIDE : ASK_ITSELF].found;
        if (!several)
            plan->old = *old;
        if (missing && options->dry_run) {
            plan->step = check_holder;
            ask(transfer, ASK_INSIDE, FS_STAT, path_folder(plan->target));
        } else {
            probe_rename(transfer, hidden);
        }
    }
}

static void examine_target(hawser_transfer *transfer)
{
    struct plan *plan = &transfer->plan;
    plan->step = place;
    ask(transfer, ASK_FOLLOWED, FS_STAT, strdup(plan->target));
    if (named_count(plan) != 1)
        return;
    ask(transfer, ASK_ITSELF, FS_LSTAT, strdup(plan->target));
    if (transfer->options.placement != HAWSER_PLACE_EXACT && transfer->options.input_fd < 0)
        ask(transfer, ASK_INSIDE, FS_LSTAT, path_inside(plan->target, path_at(plan->sources, 0)));
}

static void on_expanded(void *user, char **paths, size_t count, const hawser_error *error)
{
    struct plan_source *source = user;
    hawser_transfer *transfer = source->transfer;
    bool lost = error && sftp_session_error(source->conduit->session);
    transfer->plan.pending--;
    source->conduit->users--;
    source->conduit = NULL;
    if (lost) {
        sftp_paths_free(paths, count);
        return;
    }
    source->paths = paths;
    source->count = count;
    source->matched = source->wildcards && strpbrk(source->text, "*?[");
    if (error && !count)
        transfer_stop(transfer, error);
    else if (error)
        tally_item(transfer, &(hawser_transfer_item){.kind = HAWSER_ITEM_FOLDER,
                                                     .outcome = HAWSER_ITEM_FAILED,
                                                     .source = source->text,
                                                     .target = transfer->target,
                                                     .error = error});
}

/* Returns whether the source's paths are known. */
static bool expand_one(struct plan_source *source)
{
    if (source->count)
        return true;
    source->conduit = site_pick(source->site);
    if (!source->conduit)
        return false;
    if (sftp_expand(source->conduit->session, source->text, source->wildcards, on_expanded,
                    source)) {
        source->conduit->users++;
        source->transfer->plan.pending++;
    } else {
        transfer_stop_for_memory(source->transfer);
    }
    return false;
}

static void expand(hawser_transfer *transfer)
{
    struct plan *plan = &transfer->plan;
    bool known = true;
    for (size_t i = 0; i <= plan->count; i++)
        known &= expand_one(&plan->sources[i]);
    plan->step = expand;
    if (!known)
        return;
    plan->target = strdup(path_at(&plan->sources[plan->count], 0));
    if (!plan->target)
        transfer_stop_for_memory(transfer);
    else
        (transfer->options.output_fd >= 0 ? feed : examine_target)(transfer);
}

static void begin(hawser_transfer *transfer)
{
    struct plan *plan = &transfer->plan;
    plan->sources = calloc(transfer->sources.count + 1, sizeof *plan->sources);
    plan->calls = calloc(ASK_COUNT, sizeof *plan->calls);
    if (!plan->sources || !plan->calls) {
        transfer_stop_for_memory(transfer);
        return;
    }
    plan->count = transfer->sources.count;
    for (size_t i = 0; i <= plan->count; i++) {
        struct plan_source *source = &plan->sources[i];
        bool is_target = i == plan->count;
        source->transfer = transfer;
        source->text = is_target ? transfer->target : transfer->sources.items[i];
        source->site = is_target ? transfer->to : transfer->from;
        source->wildcards = !is_target && !transfer->options.literal;
        source->plain =
            source->site->source ? sftp_plain_path(source->text, source->wildcards) : source->text;
        source->count = source->plain != NULL;
    }
    expand(transfer);
}

void plan_advance(hawser_transfer *transfer)
{
    struct plan *plan = &transfer->plan;
    if (!plan->sources && !transfer_stopping(transfer)) {
        begin(transfer);
        return;
    }
    /* Making a folder passes over its parents without a call. */
    do {
        if (!plan->step || plan->pending || transfer_stopping(transfer))
            return;
        plan->step(transfer);
    } while (plan->step == make_folder);
}

bool plan_done(const hawser_transfer *transfer)
{
    const struct plan *plan = &transfer->plan;
    return !plan->pending && (transfer_stopping(transfer) || (plan->ready && !plan->step));
}

void plan_clear(struct plan *plan)
{
    for (size_t i = 0; plan->sources && i <= plan->count; i++)
        if (plan->sources[i].paths)
            sftp_paths_free(plan->sources[i].paths, plan->sources[i].count);
    for (size_t i = 0; plan->calls && i < ASK_COUNT; i++)
        free(plan->calls[i].path);
    free(plan->sources);
    free(plan->calls);
    hash_set_clear(&plan->names);
    hash_set_clear(&plan->paths);
    free(plan->target);
    *plan = (struct plan){0};
}
