/* Walks the source's folders, many at once, a bounded way ahead of the copies. */
#include "transfer/folder.h"

#include "base/hash.h"

#include <stdlib.h>

enum { SUBFOLDERS_AHEAD = 256, MAX_INDEX_BYTES = 16 * MIB };

static struct folder *folder_of(struct fs_listing *listing)
{
    return CONTAINER_OF(listing, struct folder, listing);
}

void walk_retire(struct folder *folder, const hawser_error *error)
{
    hawser_transfer *transfer = folder->transfer;
    if (error)
        folder_report(folder, HAWSER_ITEM_FAILED, error);
    if (transfer->admission.alone == folder->item)
        transfer->admission.alone = NULL;
    list_remove(&folder->active);
    transfer->walk.index_bytes -= folder->index_bytes;
    index_clear(&folder->index);
    hash_set_clear(&folder->seen);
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
        folder->listed = true;
        transfer_stop_for_memory(folder->transfer);
        if (folder->presumption != PRESUMED)
            walk_retire(folder, NULL);
    }
}

static void end_listing(struct folder *folder)
{
    folder->conduit->users--;
    folder->conduit = NULL;
}

/* A listing starts again after a loss, and a server may repeat itself even within one. */
static bool seen_before(struct folder *folder, const char *name, const struct attrs *attrs)
{
    hawser_transfer *transfer = folder->transfer;
    if (!transfer->from->source)
        return false;
    uint64_t seed = transfer->token ^ (uint64_t)attrs_type(attrs) << 32;
    bool is_new = hash_set_add(&folder->seen, hash_text(seed, name));
    if (folder->seen.failed)
        transfer_stop_for_memory(transfer);
    return !is_new;
}

static void on_source_entry(struct fs_listing *listing, const char *name, const struct attrs *attrs)
{
    struct folder *folder = folder_of(listing);
    hawser_transfer *transfer = folder->transfer;
    struct item *item = seen_before(folder, name, attrs) ? NULL : item_new(transfer, folder, name);
    if (!item)
        return;
    item->attrs = *attrs;
    if (index_find(&folder->index, name, &item->old.attrs))
        item->old.state = attrs_type(&item->old.attrs) ? OLD_PRESENT : OLD_UNKNOWN;
    else if (folder->index_whole)
        item->old.state = OLD_ABSENT;
    folder->has_links |= attrs_is_link(attrs) || !attrs_type(attrs);
    if (item_excluded(transfer, item))
        item_end(transfer, item);
    else if (attrs_type(attrs) == S_IFDIR || !presume_holds(item))
        admit_add(transfer, item);
}

static void list_source(struct folder *folder);

static void conclude(struct folder *folder, const hawser_error *error)
{
    hawser_transfer *transfer = folder->transfer;
    if (folder->presumption == PRESUMED_WRONGLY) {
        walk_retire(folder, NULL);
    } else if (error && !folder->seen.count && folder->holds == 1 &&
               admit_suspects(transfer, folder->item, transfer->from, error)) {
        list_remove(&folder->active);
        admit_defer(transfer, folder->item, transfer->from->handles);
    } else {
        if (!error)
            admit_opened(transfer, folder->item);
        walk_retire(folder, error);
    }
}

static void on_source_listed(struct fs_listing *listing, const hawser_error *error)
{
    struct folder *folder = folder_of(listing);
    end_listing(folder);
    folder->listed = !listing->lost;
    if (listing->lost)
        folder->step = list_source;
    else if (folder->presumption != PRESUMED)
        conclude(folder, error);
    else if (error)
        folder_keep_refusal(folder, error);
}

static void list_source(struct folder *folder)
{
    folder->listed = false;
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
    if (walk->index_bytes > MAX_INDEX_BYTES) {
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

void walk_enter(struct folder *folder)
{
    folder->index_whole = folder->made;
    folder->step = !folder->made && folder->transfer->to->source ? list_target : list_source;
    task_wake(&folder->transfer->operation.task);
}

void walk_enter_early(struct folder *folder)
{
    folder->index_whole = true;
    list_source(folder);
}

void walk_settled(struct folder *folder)
{
    if (folder->listed)
        conclude(folder, folder->refusal);
}

void walk_start(hawser_transfer *transfer, struct item *item)
{
    bool again = item->folder;
    if (!again && item->parent)
        item->parent->subfolders--;
    if (!presume_allowed(transfer, item) && presume_holds(item))
        return;
    struct folder *folder = again ? item->folder : folder_new(transfer, item);
    if (!folder || !folder->source || !folder->target)
        transfer_stop_for_memory(transfer);
    if (!folder) {
        item_end(transfer, item);
        return;
    }
    list_append(&transfer->walk.active, &folder->active);
    transfer->walk.listing++;
    if (transfer_stopping(transfer))
        walk_retire(folder, NULL);
    else
        (again ? list_source : folder_prepare)(folder);
}

/* Returns whether its own subfolders hold it back. */
static bool pace_listing(struct folder *folder)
{
    hawser_transfer *transfer = folder->transfer;
    bool may_pause = folder->listing_source && folder->conduit->state == CONDUIT_READY &&
                     !admit_is_tight(transfer);
    bool crowded = may_pause && folder->subfolders >= SUBFOLDERS_AHEAD;
    bool ahead = may_pause && transfer_queued(transfer) >= WALK_AHEAD_ITEMS;
    bool stop = transfer_stopping(transfer) || folder->presumption == PRESUMED_WRONGLY;
    fs_pace_listing(&folder->listing, stop               ? FS_LIST_STOPPED
                                      : crowded || ahead ? FS_LIST_PAUSED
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
            walk_retire(folder, NULL);
        else if (step)
            step(folder);
        else if (folder->conduit)
            crowded += pace_listing(folder);
    }
    walk->listing = (unsigned)walk->active.count - crowded;
}
