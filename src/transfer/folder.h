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

    struct node active;
    void (*step)(struct folder *folder); /* due at the next advance */
    struct fs_call call;
    hawser_error *refusal; /* why it could not be made */

    struct fs_listing listing;
    struct conduit *conduit; /* while a listing runs */
    bool listing_source;
    struct index index;
    size_t index_bytes;
    bool index_whole; /* a name that the index lacks is not in the target */
    /* Hashes of the names taken, to pass over in a listing that starts again after a loss. */
    struct buffer seen;
    size_t seen_sorted;
};

void folder_release(struct folder *folder);

#endif
