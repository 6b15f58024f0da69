/* When each item may begin: within the file permits, the handles that the servers allow, and a
 * bounded way ahead of the data. */
#include "transfer/folder.h"

#include <limits.h>

enum {
    LISTINGS = 128,
    /* For each channel, if the server names no limit, and at most. */
    MODEST_FILES = 64,
    MAX_FILES = 768,
    /* Of round trip, for each file in flight. More only queue in sshd, which is slow to shift a
     * long queue. */
    FILE_US = 40,
    LEAST_BYTES_AHEAD = 16 * MIB,
    STARTS_PER_RUN = 256,
};

static struct item *item_of(struct node *node)
{
    return CONTAINER_OF(node, struct item, node);
}

static bool is_folder(const struct item *item)
{
    return attrs_type(&item->attrs) == S_IFDIR;
}

void admit_add(hawser_transfer *transfer, struct item *item)
{
    if (!is_folder(item)) {
        tally_found(transfer, &item->attrs);
        list_append(&transfer->admission.waiting, &item->node);
        return;
    }
    if (item->parent)
        item->parent->subfolders++;
    list_append(&transfer->walk.waiting, &item->node);
}

/* Some servers allow one open file, and refuse a second as they would an unreadable one. One that
 * names its limit is believed. */
bool admit_suspects(const hawser_transfer *transfer, const struct item *item,
                    const struct site *site, const hawser_error *error)
{
    if (item->alone || transfer->admission.limit == 1 || transfer_stopping(transfer))
        return false;
    if (!site->source)
        return error->code == HAWSER_E_SYSTEM && transfer->copies.count > 1;
    return !site->server.max_handles && transfer->from != transfer->to &&
           (error->code == HAWSER_E_PERMISSION || error->code == HAWSER_E_IO);
}

void admit_defer(hawser_transfer *transfer, struct item *item, unsigned others)
{
    item->alone = true;
    item->others = others;
    list_append(&transfer->admission.suspects, &item->node);
}

void admit_opened(hawser_transfer *transfer, struct item *item)
{
    struct admission *admission = &transfer->admission;
    if (admission->alone != item || !item->alone || item->others == UINT_MAX)
        return;
    unsigned below = admission->limit ? admission->limit - 1 : UINT_MAX;
    admission->limit = MAX(MIN(item->others, below), 1);
    item->alone = false;
    client_log(transfer->operation.client, HAWSER_LOG_INFO,
               "an open was refused only beside others; going on with %u at a time",
               admission->limit);
    while (admission->suspects.last) {
        struct item *suspect = item_of(admission->suspects.last);
        struct list *line = is_folder(suspect) ? &transfer->walk.waiting : &admission->waiting;
        suspect->alone = false;
        list_remove(&suspect->node);
        list_insert(line, line->first, &suspect->node);
    }
}

/* The most files and listings that may be under way at once. */
static unsigned handle_limit(const hawser_transfer *transfer)
{
    unsigned limit = transfer->admission.limit ? transfer->admission.limit : UINT_MAX;
    for (size_t i = 0; i < COUNT_OF(transfer->sites); i++) {
        unsigned named = transfer->sites[i].server.max_handles;
        if (named && named < MAX_FILES + LISTINGS)
            limit = MIN(limit, transfer->from == transfer->to ? MAX(named / 2, 1) : named);
    }
    return limit;
}

bool admit_is_tight(const hawser_transfer *transfer)
{
    const struct admission *admission = &transfer->admission;
    return admission->alone || admission->suspects.first || handle_limit(transfer) <= 2 * LISTINGS;
}

static unsigned files_for(const hawser_transfer *transfer, const struct site *site)
{
    unsigned useful = CLAMP(site->round_trip_us / FILE_US, 2 * MODEST_FILES, MAX_FILES);
    unsigned each = site->server.max_handles ? useful : MODEST_FILES;
    if (transfer->from == transfer->to)
        each /= 2;
    return site->source ? each * site_count(site, CONDUIT_READY) : UINT_MAX;
}

static unsigned file_limit(const hawser_transfer *transfer)
{
    unsigned limit = MIN(files_for(transfer, transfer->from), files_for(transfer, transfer->to));
    return MIN(limit,
               transfer->options.output_fd >= 0 ? 1 : hosts_fair_share(&transfer->membership));
}

static unsigned under_way(const hawser_transfer *transfer)
{
    return (unsigned)(transfer->copies.count + transfer->walk.active.count);
}

/* Opening further ahead would gain nothing, and leave more behind if the run is killed. */
static bool far_enough_ahead(const hawser_transfer *transfer)
{
    return transfer->copies.count > transfer->pace.channels &&
           transfer->unread_bytes >= MAX(4 * transfer->pace.window_bytes, LEAST_BYTES_AHEAD);
}

static bool start(hawser_transfer *transfer, struct item *item)
{
    struct list *line = item->node.list;
    list_remove(&item->node);
    if (is_folder(item)) {
        walk_start(transfer, item);
    } else if (transfer_stopping(transfer)) {
        item_end(transfer, item);
    } else if (!copy_start(transfer, item)) {
        list_insert(line, line->first, &item->node);
        return false;
    }
    return true;
}

static void start_suspect(hawser_transfer *transfer)
{
    struct admission *admission = &transfer->admission;
    unsigned copies = (unsigned)transfer->copies.count;
    bool clear = !admission->alone && !under_way(transfer);
    if (hosts_permits(&transfer->membership, copies, clear) && clear) {
        admission->alone = item_of(admission->suspects.first);
        start(transfer, admission->alone);
        task_wake(&transfer->operation.task);
    }
}

static void start_folders(hawser_transfer *transfer, unsigned handles)
{
    struct walk *walk = &transfer->walk;
    /* With few handles files go first, as they are what empties the queue. */
    size_t ahead = admit_is_tight(transfer) ? 1 : WALK_AHEAD_ITEMS;
    while (walk->waiting.last && walk->listing < LISTINGS && under_way(transfer) < handles &&
           transfer_queued(transfer) < ahead && !tally_is_behind(transfer)) {
        start(transfer, item_of(walk->waiting.last));
        task_wake(&transfer->operation.task);
    }
}

static void start_files(hawser_transfer *transfer, unsigned handles)
{
    struct list *waiting = &transfer->admission.waiting;
    unsigned copies = (unsigned)transfer->copies.count;
    unsigned most = MIN(file_limit(transfer), handles - MIN(handles, transfer->walk.active.count));
    bool open = !far_enough_ahead(transfer) && !tally_is_behind(transfer);
    unsigned wanted = open ? MIN(most, copies + MIN(waiting->count, STARTS_PER_RUN)) : 0;
    unsigned permits = hosts_permits(&transfer->membership, copies, wanted) - copies;
    unsigned started = 0;
    while (started < permits && !far_enough_ahead(transfer) &&
           start(transfer, item_of(waiting->first)))
        started++;
    if (started)
        task_wake(&transfer->operation.task);
    if (started < permits)
        hosts_permits(&transfer->membership, (unsigned)transfer->copies.count, 0);
}

void admit_advance(hawser_transfer *transfer)
{
    struct admission *admission = &transfer->admission;
    if (transfer_stopping(transfer)) {
        struct list *lines[] = {&admission->waiting, &admission->suspects, &transfer->walk.waiting};
        for (size_t i = 0; i < COUNT_OF(lines); i++)
            while (lines[i]->first)
                start(transfer, item_of(lines[i]->first));
    } else if (admission->alone || admission->suspects.first) {
        start_suspect(transfer);
    } else {
        start_folders(transfer, handle_limit(transfer));
        start_files(transfer, handle_limit(transfer));
    }
}
