/* An upload would pay a round trip for each level of new folders. So where a folder's MKDIR has no
 * reason to fail, its source is listed at once, and the MKDIRs of its subfolders follow on the same
 * channel. All else that it holds waits for the answer. After a refusal what was found is dropped,
 * and the folder begins again without presuming. */
#include "transfer/folder.h"

static bool is_mistaken(const struct folder *folder)
{
    for (; folder && folder->presumption != PRESUMED_NOT; folder = folder->item->parent)
        if (folder->presumption == PRESUMED_WRONGLY)
            return true;
    return false;
}

/* Whatever is in the way could be a link, which the MKDIRs behind would follow. A new folder holds
 * only what we put there, but a server may not tell a link's name from this one by case. */
static bool has_room_for(const struct item *item)
{
    const struct folder *parent = item->parent;
    if (!parent)
        return item->old.state == OLD_ABSENT;
    return (parent->made || parent->presumption == PRESUMED) && parent->listed &&
           !parent->has_links && parent->depth < SFTP_MAX_DEPTH && !is_mistaken(parent);
}

bool presume_allowed(hawser_transfer *transfer, const struct item *item)
{
    return !item->cautious && !transfer->from->source && site_keeps_order(transfer->to) &&
           !admit_is_tight(transfer) && !transfer_stopping(transfer) && has_room_for(item);
}

bool presume_holds(struct item *item)
{
    struct folder *parent = item->parent;
    if (!parent || parent->presumption == PRESUMED_NOT)
        return false;
    if (parent->presumption == PRESUMED_WRONGLY) {
        item_end(parent->transfer, item);
    } else {
        list_append(&parent->held, &item->node);
        parent->transfer->walk.held++;
    }
    return true;
}

static void begin_again(struct folder *folder)
{
    const struct item *first = folder->item;
    struct item *item = item_new(folder->transfer, first->parent, first->name);
    if (!item)
        return;
    item->attrs = first->attrs;
    item->cautious = true;
    item->ours = first->ours;
    if (!presume_holds(item))
        admit_add(folder->transfer, item);
}

void presume_settle(struct folder *folder)
{
    const struct folder *parent = folder->item->parent;
    if (parent && parent->presumption == PRESUMED && presume_holds(folder->item))
        return; /* its answer has overtaken the parent's */
    bool right = folder->made && (!parent || parent->presumption == PRESUMED_NOT);
    folder->presumption = right ? PRESUMED_NOT : PRESUMED_WRONGLY;
    if (right)
        folder_accept(folder);
    folder->transfer->walk.held -= folder->held.count;
    for (struct node *node; (node = list_pop(&folder->held));) {
        struct item *item = CONTAINER_OF(node, struct item, node);
        if (item->folder)
            presume_settle(item->folder);
        else
            (right ? admit_add : item_end)(folder->transfer, item);
    }
    if (!right)
        begin_again(folder);
    walk_settled(folder);
}
