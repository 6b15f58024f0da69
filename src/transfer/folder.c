/* A folder's target: it is made, or found to be a real folder, before anything goes into it, and is
 * given its mode and times after. */
#include "transfer/folder.h"

#include "sftp/path.h"

#include <stdlib.h>

enum { OWNER_ACCESS = 0700 };

void folder_report(struct folder *folder, hawser_item_outcome outcome, const hawser_error *error)
{
    tally_item(folder->transfer, &(hawser_transfer_item){.kind = HAWSER_ITEM_FOLDER,
                                                         .outcome = outcome,
                                                         .source = folder->source,
                                                         .target = folder->target,
                                                         .error = error});
}

static void call(struct folder *folder, enum fs_op op, struct attrs attrs,
                 void (*done)(struct fs_call *call, const hawser_error *error))
{
    folder->call = (struct fs_call){.op = op,
                                    .flags = folder->item->parent ? FS_NO_FOLLOW : 0,
                                    .path = folder->target,
                                    .attrs = attrs,
                                    .done = done,
                                    .owner = folder};
    (folder->presumption == PRESUMED ? site_submit_in_order : site_submit)(folder->transfer->to,
                                                                           &folder->call);
}

static void end(struct folder *folder)
{
    hawser_transfer *transfer = folder->transfer;
    struct item *item = folder->item;
    transfer->walk.open--;
    free(folder->real_source);
    free(folder->holder);
    free(folder->source);
    free(folder->target);
    free(folder);
    item_end(transfer, item);
}

static void on_attrs_set(struct fs_call *call, const hawser_error *error)
{
    if (error && error->code != HAWSER_E_UNSUPPORTED)
        folder_report(call->owner, HAWSER_ITEM_FAILED, error);
    end(call->owner);
}

/* The umask has had its say, so take away from the mode that is there. */
static void on_mode_found(struct fs_call *found, const hawser_error *error)
{
    struct folder *folder = found->owner;
    uint32_t lent = OWNER_ACCESS & ~folder->item->attrs.mode;
    if (error || !(found->attrs.has & HAWSER_ATTR_MODE))
        end(folder);
    else
        call(folder, FS_SETSTAT,
             (struct attrs){.has = HAWSER_ATTR_MODE, .mode = found->attrs.mode & 07777 & ~lent},
             on_attrs_set);
}

static bool is_new(const struct folder *folder)
{
    return folder->made || folder->item->ours;
}

/* Times and a mode that forbids writing can be set only once nothing more goes in. */
void folder_release(struct folder *folder)
{
    if (--folder->holds)
        return;
    const hawser_transfer_options *options = &folder->transfer->options;
    struct attrs attrs = folder->item->attrs;
    bool finish = folder->usable && !options->dry_run && !transfer_stopping(folder->transfer);
    attrs.has &= HAWSER_ATTR_MODE | HAWSER_ATTR_TIMES;
    attrs.mode &= 01777;
    if (finish && options->preserve && attrs.has)
        call(folder, FS_SETSTAT, attrs, on_attrs_set);
    else if (finish && is_new(folder) && attrs.has & HAWSER_ATTR_MODE && ~attrs.mode & OWNER_ACCESS)
        call(folder, FS_STAT, (struct attrs){0}, on_mode_found);
    else
        end(folder);
}

void folder_accept(struct folder *folder)
{
    hawser_transfer *transfer = folder->transfer;
    folder->usable = true;
    if (is_new(folder))
        folder_report(folder, transfer->options.dry_run ? HAWSER_ITEM_PLANNED : HAWSER_ITEM_COPIED,
                      NULL);
}

static void enter(struct folder *folder, bool made)
{
    folder->made = made;
    folder_accept(folder);
    walk_enter(folder);
}

void folder_keep_refusal(struct folder *folder, const hawser_error *error)
{
    folder->refusal = malloc(sizeof *error);
    if (folder->refusal)
        *folder->refusal = *error;
    else
        transfer_stop_for_memory(folder->transfer);
}

static void prepare(struct folder *folder);

static void on_examined(struct fs_call *call, const hawser_error *error)
{
    struct folder *folder = call->owner;
    folder->item->old = old_from(call, error);
    folder->step = prepare;
}

static void examine(struct folder *folder)
{
    const struct item *item = folder->item;
    call(folder, item->parent || item->matched ? FS_LSTAT : FS_STAT, (struct attrs){0},
         on_examined);
}

static void on_made(struct fs_call *call, const hawser_error *error)
{
    struct folder *folder = call->owner;
    folder->item->ours |= error && call->repeated && folder->item->old.state == OLD_ABSENT;
    if (folder->presumption == PRESUMED) {
        folder->made = !error;
        presume_settle(folder);
    } else if (error) {
        folder_keep_refusal(folder, error);
        folder->step = examine;
    } else {
        enter(folder, true);
    }
}

static void make(struct folder *folder)
{
    const struct attrs *source = &folder->item->attrs;
    uint32_t mode = source->has & HAWSER_ATTR_MODE ? source->mode & 01777 : 0777;
    if (presume_allowed(folder->transfer, folder->item))
        folder->presumption = PRESUMED;
    call(folder, FS_MKDIR, (struct attrs){.has = HAWSER_ATTR_MODE, .mode = mode | OWNER_ACCESS},
         on_made);
    if (folder->presumption == PRESUMED)
        walk_enter_early(folder);
}

static void on_opened_up(struct fs_call *call, const hawser_error *ignored)
{
    (void)ignored;
    enter(call->owner, false);
}

/* An earlier copy gave it the source's mode, and this one will again. */
static bool is_shut_by_us(const struct folder *folder)
{
    const hawser_transfer_options *options = &folder->transfer->options;
    const struct attrs *source = &folder->item->attrs, *old = &folder->item->old.attrs;
    return options->preserve && !options->dry_run && source->has & old->has & HAWSER_ATTR_MODE &&
           ~source->mode & ~old->mode & OWNER_ACCESS;
}

static void prepare(struct folder *folder)
{
    hawser_transfer *transfer = folder->transfer;
    const struct item *item = folder->item;
    const struct old *old = &item->old;
    uint32_t type = attrs_type(&old->attrs);
    hawser_error error;
    if (old->state == OLD_PRESENT && type && type != S_IFDIR) {
        site_error(transfer->to, &error, HAWSER_E_EXISTS,
                   "cannot make the folder %s: a %s is in the way; remove it first", folder->target,
                   type == S_IFLNK ? "link" : "file");
        walk_retire(folder, &error);
    } else if (old->state == OLD_PRESENT && is_shut_by_us(folder)) {
        uint32_t mode = (old->attrs.mode & 07777) | OWNER_ACCESS;
        call(folder, FS_SETSTAT, (struct attrs){.has = HAWSER_ATTR_MODE, .mode = mode},
             on_opened_up);
    } else if (old->state == OLD_PRESENT || (old->state == OLD_HIDDEN && folder->refusal &&
                                             transfer->to->source && !transfer->from->source)) {
        enter(folder, false);
    } else if (folder->refusal) {
        walk_retire(folder, folder->refusal);
    } else if (!transfer->options.dry_run) {
        make(folder);
    } else if (old->state == OLD_UNKNOWN) {
        examine(folder);
    } else {
        enter(folder, true);
    }
}

static bool lies_within(const char *path, const char *folder, bool or_at)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strcmp(path, folder) == 0 ? or_at
                                     : strncmp(path, folder, size) == 0 && path[size] == '/';
}

static void on_target_resolved(struct fs_call *call, const hawser_error *unresolved)
{
    struct folder *folder = call->owner;
    bool within = !unresolved && lies_within(call->text, folder->real_source, folder->holder);
    hawser_error error;
    free(call->text);
    if (!within) {
        folder->step = prepare;
        return;
    }
    site_error(folder->transfer->from, &error, HAWSER_E_INVALID,
               "cannot copy the folder %s into itself, as %s", folder->source, folder->target);
    walk_retire(folder, &error);
}

static void resolve(struct folder *folder, const char *path,
                    void (*done)(struct fs_call *call, const hawser_error *error))
{
    folder->call = (struct fs_call){.op = FS_REALPATH, .path = path, .done = done, .owner = folder};
    site_submit(folder->transfer->to, &folder->call);
}

static void on_source_resolved(struct fs_call *call, const hawser_error *unresolved)
{
    struct folder *folder = call->owner;
    folder->real_source = call->text;
    if (folder->item->old.state != OLD_PRESENT)
        folder->holder = path_folder(folder->target);
    if (unresolved)
        folder->step = prepare;
    else
        resolve(folder, folder->holder ? folder->holder : folder->target, on_target_resolved);
}

void folder_prepare(struct folder *folder)
{
    const hawser_transfer *transfer = folder->transfer;
    hawser_error error;
    if (folder->depth > SFTP_MAX_DEPTH) {
        site_error(transfer->from, &error, HAWSER_E_LIMIT,
                   "folders are nested more than %d deep, in %s", SFTP_MAX_DEPTH, folder->source);
        walk_retire(folder, &error);
    } else if (!folder->depth && strcmp(transfer->from->name, transfer->to->name) == 0) {
        resolve(folder, folder->source, on_source_resolved);
    } else {
        prepare(folder);
    }
}

struct folder *folder_new(hawser_transfer *transfer, struct item *item)
{
    struct folder *folder = calloc(1, sizeof *folder), *parent = item->parent;
    if (!folder)
        return NULL;
    transfer->walk.open++;
    item->folder = folder;
    item->ours |= parent && parent->item->ours;
    *folder = (struct folder){.transfer = transfer,
                              .item = item,
                              .source = item_source(item),
                              .target = item_target(transfer, item),
                              .depth = parent ? parent->depth + 1 : 0,
                              .holds = 1};
    size_t size = strlen(item->name);
    folder->root_bytes = parent ? parent->root_bytes : size + (size && item->name[size - 1] != '/');
    return folder;
}
