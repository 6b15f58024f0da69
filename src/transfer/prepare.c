/* The steps before any data moves: what the source is, what is at the target, and how to write. */
#include "base/error.h"
#include "sftp/path.h"
#include "transfer/copy.h"

#include <stdlib.h>

enum { MAX_LINKS = 40 };

#define REFUSE(copy, site, code, ...)                                                              \
    (site_error(site, &(copy)->error, code, __VA_ARGS__), copy_end(copy, HAWSER_ITEM_FAILED))

static bool is_current(const struct attrs *source, const struct attrs *target)
{
    const uint32_t needed = HAWSER_ATTR_SIZE | HAWSER_ATTR_TIMES;
    return (source->has & target->has & needed) == needed && attrs_type(source) == S_IFREG &&
           !attrs_is_link(target) && !attrs_is_special(target) &&
           source->size_bytes == target->size_bytes && source->mtime == target->mtime;
}

/* An object store may give every file the mode 0. */
static bool is_read_only(const struct site *site, const struct attrs *attrs)
{
    return attrs->has & HAWSER_ATTR_MODE && !(attrs->mode & 0222) && !attrs_is_link(attrs) &&
           (attrs->mode & 0777 || site_is_posix(site));
}

static enum method method_for(const struct copy *copy)
{
    const struct old *old = &copy->item->old;
    bool present = old->state == OLD_PRESENT;
    if (copy->link_text)
        return present ? WRITE_TEMPORARY : WRITE_NEW;
    if (present && attrs_is_special(&old->attrs))
        return WRITE_STREAM;
    if (copy->transfer->options.inplace && !(present && attrs_is_link(&old->attrs)))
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
    bool link_unsafe =
        copy->link_text && !attrs_is_link(old) && (options->inplace || attrs_is_special(old));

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
        attempt_begin(copy);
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
        prepare_target(copy);
    else
        copy_fail_for_memory(copy);
}

/* The text of a link such as /dev/stdout is no path, so a special file is opened through it. */
static void link_followed(struct copy *copy)
{
    if (!copy->code && attrs_is_special(&copy->call.attrs)) {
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
        prepare_target(copy);
}

void prepare_target(struct copy *copy)
{
    const struct item *item = copy->item;
    bool at_link = item->old.state == OLD_PRESENT && attrs_is_link(&item->old.attrs);
    if (item->old.state == OLD_UNKNOWN && copy->transfer->options.output_fd < 0)
        call_on_target(copy, FS_LSTAT, target_examined);
    else if (at_link && copy->link_text)
        call_on_target(copy, FS_READLINK, link_compared);
    else if (!at_link || item->parent || item->matched)
        decide(copy);
    else if (++copy->links_followed > MAX_LINKS)
        REFUSE(copy, copy->transfer->to, HAWSER_E_LIMIT,
               "cannot write %s: it leads through more than %d links", copy->target, MAX_LINKS);
    else
        call_on_target(copy, FS_STAT, link_followed);
}

static void source_link_read(struct copy *copy)
{
    copy->link_text = copy->call.text;
    if (copy->code)
        copy_end(copy, HAWSER_ITEM_FAILED);
    else
        prepare_target(copy);
}

/* It was counted as a file, and is none, or is not wanted. */
static void withdraw(struct copy *copy, bool excluded)
{
    hawser_transfer *transfer = copy->transfer;
    struct item *item = copy->item;
    transfer->tally.progress.files_found--;
    transfer->tally.progress.bytes_found -= copy->found_bytes;
    copy_abandon(copy);
    if (!item->parent && attrs_is_link(&item->old.attrs))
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
    else if (item->namesake)
        REFUSE(copy, transfer->to, HAWSER_E_EXISTS,
               "will not copy %s to %s, as an earlier source has the same name; copy it by itself",
               copy->source, copy->target);
    else if (type == S_IFLNK && item->parent)
        copy_call(copy, transfer->from, (struct fs_call){.op = FS_READLINK, .path = copy->source},
                  source_link_read);
    else if (attrs_is_special(&item->attrs) && (item->parent || item->matched))
        copy_end(copy, HAWSER_ITEM_SKIPPED);
    else if (attrs_is_special(&item->attrs) && !readable)
        REFUSE(copy, transfer->from, HAWSER_E_UNSUPPORTED,
               "cannot copy %s: it is a pipe, socket or device, and not a file", copy->source);
    else
        prepare_target(copy);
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
    } else if (!copy->item->parent && plan_source_attrs(transfer)) {
        copy->call.attrs = *plan_source_attrs(transfer);
        source_examined(copy);
    } else {
        copy_call(
            copy, transfer->from,
            (struct fs_call){.op = copy->item->parent ? FS_LSTAT : FS_STAT, .path = copy->source},
            source_examined);
    }
}
