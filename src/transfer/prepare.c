/* The steps before any data moves: what the source is, what is at the target, and how to write. */
#include "base/error.h"
#include "sftp/path.h"
#include "transfer/copy.h"

#include <stdlib.h>
#include <uv.h>

enum { MOST_LINKS = 40 };

#define REFUSE(copy, site, code, ...)                                                              \
    (site_error(site, &(copy)->error, code, __VA_ARGS__), copy_end(copy, HAWSER_ITEM_FAILED))

static void fail_for_memory(struct copy *copy)
{
    copy_judge_no_memory(copy);
    commit_begin(copy);
}

static bool is_link(const struct attrs *attrs)
{
    return attrs_type(attrs) == S_IFLNK;
}

static bool is_special(const struct attrs *attrs)
{
    uint32_t type = attrs_type(attrs);
    return type && type != S_IFREG && type != S_IFDIR && type != S_IFLNK;
}

static bool is_large(const struct copy *copy)
{
    return copy->found_bytes >= LARGE_FILE_BYTES;
}

bool prepare_keeps_old(const struct copy *copy)
{
    const struct old *old = &copy->item->old;
    return copy->method == WRITE_TEMPORARY && old->state == OLD_PRESENT && !is_link(&old->attrs);
}

static void link_made(struct copy *copy)
{
    if (copy->call.lost) {
        /* Look again: it may be there now. */
        copy->item->old.state = OLD_UNKNOWN;
        copy->attempt.created = copy->method == WRITE_TEMPORARY;
        copy_judge(copy, COPY_AGAIN, &copy->error);
    } else if (copy->code) {
        copy_judge(copy, COPY_FAILED, &copy->error);
    } else {
        copy->attempt.created = true;
    }
    commit_begin(copy);
}

static void begin_moving(struct copy *copy)
{
    if (!copy->link_text) {
        copy->step = move_advance;
        copy_wake(copy);
        return;
    }
    copy_call(copy, copy->transfer->to,
              (struct fs_call){.op = FS_SYMLINK,
                               .path = copy_written_path(copy),
                               .other = copy->link_text,
                               .shown = copy->target},
              link_made);
}

static void remove_stale(struct copy *copy)
{
    bool stale = copy->stale && copy->temporary;
    copy->stale = false;
    if (stale)
        copy_call(copy, copy->transfer->to,
                  (struct fs_call){.op = FS_REMOVE, .path = copy->temporary}, begin_moving);
    else
        begin_moving(copy);
}

static bool can_resume(const struct copy *copy, const char *source)
{
    const struct record_body *body = &copy->record->body;
    const struct attrs *attrs = &copy->item->attrs;
    return copy->transfer->options.resume && copy->record->found && copy->attempt.posix &&
           body->confirmed.count && body->in_place == (copy->method == WRITE_OVER) &&
           attrs->has & HAWSER_ATTR_TIMES && strcmp(body->source, source) == 0 &&
           body->source_bytes == attrs->size_bytes && body->source_mtime == attrs->mtime &&
           body->source_mtime_ns == attrs->mtime_ns &&
           ranges_end(&body->confirmed) <= attrs->size_bytes;
}

static void warn_without_record(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    hawser_error error;
    if (!copy->record->errno_value || transfer->warned_of_records)
        return;
    transfer->warned_of_records = true;
    error_system(&error, copy->record->errno_value, "cannot keep a resume record");
    client_log(transfer->operation.client, HAWSER_LOG_WARNING,
               "%s; if this run is killed, --resume will start again. Set XDG_STATE_HOME to a "
               "folder that can be written",
               error.message);
}

static void record_claimed(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    struct record *record = copy->record;
    struct record_body *body = &record->body;
    warn_without_record(copy);
    if (!record->found)
        body->token = transfer->token;
    /* The run that holds the record may have the same token. */
    if (record->taken && uv_random(NULL, NULL, &body->token, sizeof body->token, 0, NULL) != 0)
        body->token ^= now_us();

    char *source = transfer_identity(transfer, transfer->from, copy->source);
    copy->temporary = record_temporary(body->token, copy_target_path(copy));
    bool resume = source && can_resume(copy, source);
    free(body->source);
    body->source = source;
    if (!source || !copy->temporary) {
        copy->attempt.created = record->found;
        fail_for_memory(copy);
    } else if (resume) {
        struct attempt *attempt = &copy->attempt;
        attempt->done_bytes = attempt->resumed_bytes = ranges_bytes(&body->confirmed);
        attempt->created = copy->method == WRITE_TEMPORARY;
        transfer->tally.progress.bytes_done += attempt->done_bytes;
        begin_moving(copy);
    } else {
        copy->stale |= record->found;
        ranges_clear(&body->confirmed);
        copy->step = remove_stale;
        copy_save(copy);
        copy_wake(copy);
    }
}

static void on_record(void *owner)
{
    struct copy *copy = owner;
    copy->pending--;
    copy_wake(copy);
}

static void claim_record(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    char *target = transfer_identity(transfer, transfer->to, copy_target_path(copy));
    copy->record = target ? malloc(sizeof *copy->record) : NULL;
    if (!copy->record) {
        free(target);
        fail_for_memory(copy);
        return;
    }
    *copy->record = (struct record){.body.target = target, .done = on_record, .owner = copy};
    copy->step = record_claimed;
    copy->pending++;
    record_claim(copy->record, &transfer->records);
}

static void set_up_sides(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    struct attempt *attempt = &copy->attempt;
    struct site *from = transfer->from, *to = transfer->to;
    bool reads_stream = !from->source && is_special(&copy->item->attrs);
    bool writes_stream = copy->method == WRITE_STREAM;
    attempt->source = (struct side){
        .site = reads_stream ? &transfer->streams : from, .stream = reads_stream, .calls = 1};
    attempt->target = (struct side){.site = writes_stream && !to->source ? &transfer->streams : to,
                                    .stream = writes_stream,
                                    .calls = 1};
    attempt->careful = is_large(copy) || reads_stream || writes_stream || copy->mistrusted ||
                       copy->method == WRITE_OVER;
    attempt->posix = !writes_stream && !copy->plain && site_is_posix(to) &&
                     host_recall(to->host, REFUSED_WRITERS) > 1;
    attempt->source.narrow = !from->source || transfer->options.allow_changing;
    attempt->target.narrow = !to->source || !attempt->posix;
}

static void examine_target(struct copy *copy);

void prepare_attempt(struct copy *copy)
{
    copy->attempt = (struct attempt){.end = END_UNKNOWN};
    copy_count_unread(copy);
    if (copy->item->old.state == OLD_UNKNOWN && copy->method != WRITE_STREAM) {
        examine_target(copy);
        return;
    }
    if (!copy->link_text)
        set_up_sides(copy);
    bool recorded = copy->method == WRITE_TEMPORARY || copy->method == WRITE_OVER;
    if (is_large(copy) && recorded && !copy->temporary) {
        claim_record(copy);
        return;
    }
    if (copy->method == WRITE_TEMPORARY && !copy->temporary) {
        copy->temporary = record_temporary(copy->transfer->token, copy_target_path(copy));
        if (!copy->temporary) {
            fail_for_memory(copy);
            return;
        }
    }
    remove_stale(copy);
}

static bool is_current(const struct attrs *source, const struct attrs *target)
{
    const uint32_t needed = HAWSER_ATTR_SIZE | HAWSER_ATTR_TIMES;
    return (source->has & target->has & needed) == needed && attrs_type(source) == S_IFREG &&
           !is_link(target) && !is_special(target) && source->size_bytes == target->size_bytes &&
           source->mtime == target->mtime;
}

/* An object store may give every file the mode 0. */
static bool is_read_only(const struct site *site, const struct attrs *attrs)
{
    return attrs->has & HAWSER_ATTR_MODE && !(attrs->mode & 0222) && !is_link(attrs) &&
           (attrs->mode & 0777 || site_is_posix(site));
}

static enum method method_for(const struct copy *copy)
{
    const struct old *old = &copy->item->old;
    bool present = old->state == OLD_PRESENT;
    if (copy->link_text)
        return present ? WRITE_TEMPORARY : WRITE_NEW;
    if (present && is_special(&old->attrs))
        return WRITE_STREAM;
    if (copy->transfer->options.inplace && !(present && is_link(&old->attrs)))
        return WRITE_OVER;
    return copy->transfer->to->no_rename && !present ? WRITE_NEW : WRITE_TEMPORARY;
}

static void decide(struct copy *copy)
{
    const hawser_transfer_options *options = &copy->transfer->options;
    struct site *to = copy->transfer->to;
    const struct attrs *old = &copy->item->old.attrs;
    bool present = copy->item->old.state == OLD_PRESENT;
    copy->method = options->output_fd >= 0 ? WRITE_STREAM : method_for(copy);
    /* Where files are opened by their final name, a link in the place of one could lead out. */
    bool link_unsafe = copy->link_text && !is_link(old) && (options->inplace || is_special(old));

    if (present && attrs_type(old) == S_IFDIR)
        REFUSE(copy, to, HAWSER_E_EXISTS, "cannot write %s: a folder is in the way", copy->target);
    else if (present && link_unsafe)
        REFUSE(copy, to, HAWSER_E_EXISTS, "cannot make the link %s: a file is in the way",
               copy->target);
    else if (present && options->update && is_current(&copy->item->attrs, old))
        copy_end(copy, HAWSER_ITEM_SKIPPED);
    else if (present && is_read_only(to, old))
        REFUSE(copy, to, HAWSER_E_PERMISSION,
               "cannot replace %s: it is read-only; make it writable, or remove it", copy->target);
    else if (to->no_rename && copy->method == WRITE_TEMPORARY)
        REFUSE(copy, to, HAWSER_E_UNSUPPORTED,
               "cannot replace %s safely, as the server does not rename files; it is unchanged, "
               "and --inplace would write straight into it",
               copy->target);
    else if (options->dry_run)
        copy_end(copy, HAWSER_ITEM_PLANNED);
    else
        prepare_attempt(copy);
}

static void call_on_target(struct copy *copy, enum fs_op op, void (*next)(struct copy *copy))
{
    copy_call(copy, copy->transfer->to, (struct fs_call){.op = op, .path = copy_target_path(copy)},
              next);
}

static void link_compared(struct copy *copy)
{
    bool same = !copy->code && strcmp(copy->call.text, copy->link_text) == 0;
    free(copy->call.text);
    if (!same)
        decide(copy);
    else
        copy_end(copy, copy->transfer->options.update    ? HAWSER_ITEM_SKIPPED
                       : copy->transfer->options.dry_run ? HAWSER_ITEM_PLANNED
                                                         : HAWSER_ITEM_COPIED);
}

static void link_read(struct copy *copy)
{
    if (copy->code) {
        copy_end(copy, HAWSER_ITEM_FAILED);
        return;
    }
    const char *text = copy->call.text;
    char *folder = *text == '/' ? strdup("") : path_folder(copy_target_path(copy));
    char *path = folder ? path_join(folder, text) : NULL;
    free(folder);
    free(copy->call.text);
    free(copy->resolved);
    copy->resolved = path;
    copy->item->old.state = OLD_UNKNOWN;
    if (path)
        examine_target(copy);
    else
        fail_for_memory(copy);
}

/* The text of a link such as /dev/stdout is no path, so a special file is opened through it. */
static void link_followed(struct copy *copy)
{
    if (!copy->code && is_special(&copy->call.attrs)) {
        copy->item->old.attrs = copy->call.attrs;
        decide(copy);
    } else {
        call_on_target(copy, FS_READLINK, link_read);
    }
}

static void target_examined(struct copy *copy)
{
    copy->item->old = old_from(&copy->call, copy->code ? &copy->error : NULL);
    if (copy->call.lost)
        copy_end(copy, HAWSER_ITEM_FAILED);
    else
        examine_target(copy);
}

static void examine_target(struct copy *copy)
{
    const struct item *item = copy->item;
    bool at_link = item->old.state == OLD_PRESENT && is_link(&item->old.attrs);
    if (item->old.state == OLD_UNKNOWN && copy->transfer->options.output_fd < 0)
        call_on_target(copy, FS_LSTAT, target_examined);
    else if (at_link && copy->link_text)
        call_on_target(copy, FS_READLINK, link_compared);
    else if (!at_link || item->parent || item->matched)
        decide(copy);
    else if (++copy->links_followed > MOST_LINKS)
        REFUSE(copy, copy->transfer->to, HAWSER_E_LIMIT,
               "cannot write %s: it leads through more than %d links", copy->target, MOST_LINKS);
    else
        call_on_target(copy, FS_STAT, link_followed);
}

static void source_link_read(struct copy *copy)
{
    copy->link_text = copy->call.text;
    if (copy->code)
        copy_end(copy, HAWSER_ITEM_FAILED);
    else
        examine_target(copy);
}

/* It was counted as a file, and is none, or is not wanted. */
static void withdraw(struct copy *copy, bool excluded)
{
    hawser_transfer *transfer = copy->transfer;
    struct item *item = copy->item;
    transfer->tally.progress.files_found--;
    transfer->tally.progress.bytes_found -= copy->found_bytes;
    copy_abandon(copy);
    if (!item->parent && is_link(&item->old.attrs))
        item->old = (struct old){OLD_UNKNOWN, {0}};
    if (excluded)
        item_end(transfer, item);
    else
        admit_add(transfer, item);
}

static void classify(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    const struct item *item = copy->item;
    uint32_t type = attrs_type(&item->attrs);
    bool readable = transfer->from->source ? type == S_IFBLK : type != S_IFSOCK;
    if (type == S_IFDIR && transfer->options.output_fd >= 0)
        REFUSE(copy, transfer->from, HAWSER_E_INVALID,
               "%s is a folder, which cannot be written to standard output", copy->source);
    else if (type == S_IFDIR && !transfer->options.recursive)
        REFUSE(copy, transfer->from, HAWSER_E_INVALID, "%s is a folder; copy it with -r",
               copy->source);
    else if (type == S_IFDIR)
        withdraw(copy, false);
    else if (type == S_IFLNK && item->parent)
        copy_call(copy, transfer->from, (struct fs_call){.op = FS_READLINK, .path = copy->source},
                  source_link_read);
    else if (is_special(&item->attrs) && (item->parent || item->matched))
        copy_end(copy, HAWSER_ITEM_SKIPPED);
    else if (is_special(&item->attrs) && !readable)
        REFUSE(copy, transfer->from, HAWSER_E_UNSUPPORTED,
               "cannot copy %s: it is a pipe, socket or device, and not a file", copy->source);
    else
        examine_target(copy);
}

static void source_examined(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    transfer->unexamined -= !copy->item->parent;
    if (copy->code) {
        copy_end(copy, HAWSER_ITEM_FAILED);
        return;
    }
    copy_set_source(copy, &copy->call.attrs);
    if (transfer->options.input_fd < 0 && item_excluded(transfer, copy->item))
        withdraw(copy, true);
    else
        classify(copy);
}

void prepare_source(struct copy *copy)
{
    hawser_transfer *transfer = copy->transfer;
    if (attrs_type(&copy->item->attrs)) {
        classify(copy);
    } else if (transfer->options.input_fd >= 0) {
        copy->call.attrs = (struct attrs){.mode = S_IFIFO};
        source_examined(copy);
    } else {
        copy_call(
            copy, transfer->from,
            (struct fs_call){.op = copy->item->parent ? FS_LSTAT : FS_STAT, .path = copy->source},
            source_examined);
    }
}
