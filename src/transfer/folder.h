/* A folder of the source, from when it begins until all that it holds has been dealt with. */
#ifndef TRANSFER_FOLDER_H
#define TRANSFER_FOLDER_H

#include "transfer/index.h"
#include "transfer/job.h"

struct folder {
    hawser_transfer *transfer;
    struct item *item;
    char *source, *target;
    size_t root_bytes; /* where in `source` the path below the named source begins */
    unsigned depth;
    unsigned holds;      /* its unfinished items, and one until it has been listed */
    unsigned subfolders; /* that have not begun */
    bool usable, made;
    enum { PRESUMED_NOT, PRESUMED, PRESUMED_WRONGLY } presumption; /* that it will be made */
    struct list held;                                              /* items that wait to know */

    struct node active;
    void (*step)(struct folder *folder); /* due at the next advance */
    struct fs_call call;
    char *real_source, *holder; /* to tell whether the target, or what will hold it, is inside */
    hawser_error *refusal;      /* why it could not be made or, while presumed, listed */

    struct fs_listing listing;
    struct conduit *conduit; /* while a listing runs */
    bool listing_source, listed, has_links;
    struct index index;
    size_t index_bytes;
    bool index_whole;     /* a name that the index lacks is not in the target */
    struct hash_set seen; /* the entries taken so far */
};

/* folder.c */
/* NULL, or with a NULL path, for lack of memory. */
struct folder *folder_new(hawser_transfer *transfer, struct item *item);
/* Leads to walk_enter or walk_retire. */
void folder_prepare(struct folder *folder);
void folder_report(struct folder *folder, hawser_item_outcome outcome, const hawser_error *error);
/* Its target is there. */
void folder_accept(struct folder *folder);
void folder_keep_refusal(struct folder *folder, const hawser_error *error);
void folder_release(struct folder *folder);

/* presume.c */
bool presume_allowed(hawser_transfer *transfer, const struct item *item);
/* Takes the item over, unless its parent is known to be there. */
bool presume_holds(struct item *item);
/* Its MKDIR has been answered, as `made` says. */
void presume_settle(struct folder *folder);

/* walk.c */
void walk_enter(struct folder *folder);
/* Lists the source of a folder that is presumed, and later concludes that. */
void walk_enter_early(struct folder *folder);
void walk_settled(struct folder *folder);
/* It has been listed, or will not be. Reports `error`, unless that is NULL. */
void walk_retire(struct folder *folder, const hawser_error *error);

#endif
