/* Walks the source's folders, many at once, a bounded way ahead of the copies. Each folder's target
 * is made, or found to be a real folder, before anything goes into it. */
#include "base/error.h"
#include "transfer/folder.h"

#include <stdlib.h>

enum { SUBFOLDERS_AHEAD = 256, MOST_INDEX_BYTES = 16 * MIB, OWNER_ACCESS = 0700 };

static struct folder *folder_of(struct fs_listing *listing)
{
    return CONTAINER_OF(listing, struct folder, listing);
}

static void report(struct folder *folder, hawser_item_outcome outcome, const hawser_error *error)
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
    site_submit(folder->transfer->to, &folder->call);
}

static void end(struct folder *folder)
{
    hawser_transfer *transfer = folder->transfer;
    struct item *item = folder->item;
    transfer->walk.open--;
    free(folder->source);
    free(folder->target);
    free(folder);
    item_end(transfer, item);
}

static void on_attrs_set(struct fs_call *call, const hawser_error *error)
{
    if (error && error->code != HAWSER_E_UNSUPPORTED)
        report(call->owner, HAWSER_ITEM_FAILED, error);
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
    else if (finish && folder->made && attrs.has & HAWSER_ATTR_MODE && ~attrs.mode & OWNER_ACCESS)
        call(folder, FS_STAT, (struct attrs){0}, on_mode_found);
    else
        end(folder);
}

static void retire(struct folder *folder, const hawser_error *error)
{
    hawser_transfer *transfer = folder->transfer;
    if (error)
        report(folder, HAWSER_ITEM_FAILED, error);
    if (transfer->admission.alone == folder->item)
        transfer->admission.alone = NULL;
    list_remove(&folder->active);
    transfer->walk.index_bytes -= folder->index_bytes;
    index_clear(&folder->index);
    buffer_free(&folder->seen);
    free(folder->refusal);
    folder_release(folder);
}

static void begin_listing(struct folder *folder, struct site *site, const char *path,
                          void (*retry)(struct folder *folder))
{
    folder->conduit = site_pick(site);
    if (!folder->conduit) {
        folder->step = retry;
    } else if (fs_list(folder->conduit->fs, &folder->listing, path)) {
        folder->conduit->users++;
    } else {
        folder->conduit = NULL;
        transfer_stop_for_memory(folder->transfer);
        retire(folder, NULL);
    }
}

static void end_listing(struct folder *folder)
{
    folder->conduit->users--;
    folder->conduit = NULL;
}

static int compare_hashes(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

static bool seen_before(struct folder *folder, const char *name)
{
    if (!folder->transfer->from->source)
        return false;
    uint64_t hash = text_hash(folder->transfer->token, name);
    if (folder->seen_sorted &&
        bsearch(&hash, folder->seen.data, folder->seen_sorted, sizeof hash, compare_hashes))
        return true;
    buffer_add(&folder->seen, &hash, sizeof hash);
    return false;
}

static void on_source_entry(struct fs_listing *listing, const char *name, const struct attrs *attrs)
{
    struct folder *folder = folder_of(listing);
    hawser_transfer *transfer = folder->transfer;
    struct item *item = seen_before(folder, name) ? NULL : item_new(transfer, folder, name);
    if (!item)
        return;
    item->attrs = *attrs;
    if (index_find(&folder->index, name, &item->old.attrs))
        item->old.state = attrs_type(&item->old.attrs) ? OLD_PRESENT : OLD_UNKNOWN;
    else if (folder->index_whole)
        item->old.state = OLD_ABSENT;
    if (item_excluded(transfer, item))
        item_end(transfer, item);
    else
        admit_add(transfer, item);
}

static void list_source(struct folder *folder);

static void on_source_listed(struct fs_listing *listing, const hawser_error *error)
{
    struct folder *folder = folder_of(listing);
    hawser_transfer *transfer = folder->transfer;
    end_listing(folder);
    if (listing->lost) {
        folder->seen_sorted = folder->seen.size / sizeof(uint64_t);
        if (folder->seen.failed)
            transfer_stop_for_memory(transfer);
        else if (folder->seen_sorted)
            qsort(folder->seen.data, folder->seen_sorted, sizeof(uint64_t), compare_hashes);
        folder->step = list_source;
    } else if (error && folder->holds == 1 && !folder->seen.size &&
               admit_suspects(transfer, folder->item, transfer->from, error)) {
        list_remove(&folder->active);
        admit_defer(transfer, folder->item, transfer->from->handles);
    } else {
        if (!error)
            admit_opened(transfer, folder->item);
        retire(folder, error);
    }
}

static void list_source(struct folder *folder)
{
    folder->listing = (struct fs_listing){.entry = on_source_entry, .done = on_source_listed};
    folder->listing_source = true;
    begin_listing(folder, folder->transfer->from, folder->source, list_source);
}

/* Past the budget, the names that the index lacks are asked about one by one. */
static void on_target_entry(struct fs_listing *listing, const char *name, const struct attrs *attrs)
{
    struct folder *folder = folder_of(listing);
    struct walk *walk = &folder->transfer->walk;
    size_t bytes = index_add(&folder->index, name, attrs);
    folder->index_bytes += bytes;
    walk->index_bytes += bytes;
    if (walk->index_bytes > MOST_INDEX_BYTES) {
        folder->index_whole = false;
        fs_pace_listing(listing, FS_LIST_STOPPED);
    }
}

static void on_target_listed(struct fs_listing *listing, const hawser_error *error)
{
    struct folder *folder = folder_of(listing);
    end_listing(folder);
    if (!index_sort(&folder->index) || error)
        folder->index_whole = false;
    folder->step = list_source;
}

static void list_target(struct folder *folder)
{
    folder->listing = (struct fs_listing){.entry = on_target_entry, .done = on_target_listed};
    folder->index_whole = true;
    begin_listing(folder, folder->transfer->to, folder->target, list_target);
}

static void enter(struct folder *folder, bool made)
{
    hawser_transfer *transfer = folder->transfer;
    folder->usable = true;
    folder->made = folder->index_whole = made;
    if (made)
        report(folder, transfer->options.dry_run ? HAWSER_ITEM_PLANNED : HAWSER_ITEM_COPIED, NULL);
    folder->step = !made && transfer->to->source ? list_target : list_source;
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
    if (!error) {
        enter(folder, true);
        return;
    }
    folder->refusal = malloc(sizeof *error);
    if (folder->refusal)
        *folder->refusal = *error;
    else
        transfer_stop_for_memory(folder->transfer);
    folder->step = examine;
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
        retire(folder, &error);
    } else if (old->state == OLD_PRESENT || (old->state == OLD_HIDDEN && folder->refusal &&
                                             transfer->to->source && !transfer->from->source)) {
        enter(folder, false);
    } else if (folder->refusal) {
        retire(folder, folder->refusal);
    } else if (!transfer->options.dry_run) {
        uint32_t mode = item->attrs.has & HAWSER_ATTR_MODE ? item->attrs.mode & 01777 : 0777;
        call(folder, FS_MKDIR, (struct attrs){.has = HAWSER_ATTR_MODE, .mode = mode | OWNER_ACCESS},
             on_made);
    } else if (old->state == OLD_UNKNOWN) {
        examine(folder);
    } else {
        enter(folder, true);
    }
}

static bool lies_within(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    while (size && folder[size - 1] == '/')
        size--;
    return strncmp(path, folder, size) == 0 && path[size] == '/' && path[size + 1] &&
           (size || *folder == '/') && !strstr(path + size, "/..") &&
           strcmp(path + size, "/.") != 0;
}

static hawser_code check(const struct folder *folder, hawser_error *error)
{
    const hawser_transfer *transfer = folder->transfer;
    if (folder->depth > SFTP_MAX_DEPTH)
        return site_error(transfer->from, error, HAWSER_E_LIMIT,
                          "folders are nested more than %d deep, in %s", SFTP_MAX_DEPTH,
                          folder->source);
    if (!folder->depth && strcmp(transfer->from->name, transfer->to->name) == 0 &&
        lies_within(folder->target, folder->source))
        return site_error(transfer->from, error, HAWSER_E_INVALID,
                          "cannot copy the folder %s into itself, as %s", folder->source,
                          folder->target);
    return HAWSER_OK;
}

static struct folder *folder_new(hawser_transfer *transfer, struct item *item)
{
    struct folder *folder = calloc(1, sizeof *folder), *parent = item->parent;
    if (!folder)
        return NULL;
    transfer->walk.open++;
    item->folder = folder;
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

void walk_start(hawser_transfer *transfer, struct item *item)
{
    bool again = item->folder;
    if (!again && item->parent)
        item->parent->subfolders--;
    struct folder *folder = again ? item->folder : folder_new(transfer, item);
    if (!folder || !folder->source || !folder->target)
        transfer_stop_for_memory(transfer);
    if (!folder) {
        item_end(transfer, item);
        return;
    }
    hawser_error error;
    list_append(&transfer->walk.active, &folder->active);
    transfer->walk.listing++;
    if (transfer_stopping(transfer))
        retire(folder, NULL);
    else if (check(folder, &error))
        retire(folder, &error);
    else
        (again ? list_source : prepare)(folder);
}

/* Returns whether its own subfolders hold it back. */
static bool pace_listing(struct folder *folder)
{
    hawser_transfer *transfer = folder->transfer;
    bool may_pause = folder->listing_source && folder->conduit->state == CONDUIT_READY &&
                     !admit_is_tight(transfer);
    bool crowded = may_pause && folder->subfolders >= SUBFOLDERS_AHEAD;
    bool ahead = may_pause && transfer->admission.waiting.count >= WALK_AHEAD_ITEMS;
    fs_pace_listing(&folder->listing, transfer_stopping(transfer) ? FS_LIST_STOPPED
                                      : crowded || ahead          ? FS_LIST_PAUSED
                                                                  : FS_LIST_ON);
    return crowded;
}

void walk_advance(hawser_transfer *transfer)
{
    struct walk *walk = &transfer->walk;
    unsigned crowded = 0;
    LIST_EACH (node, &walk->active) {
        struct folder *folder = CONTAINER_OF(node, struct folder, active);
        void (*step)(struct folder *) = folder->step;
        folder->step = NULL;
        if (step && transfer_stopping(transfer))
            retire(folder, NULL);
        else if (step)
            step(folder);
        else if (folder->conduit)
            crowded += pace_listing(folder);
        if (step == prepare)
            task_wake(&transfer->operation.task);
    }
    walk->listing = (unsigned)walk->active.count - crowded;
}
