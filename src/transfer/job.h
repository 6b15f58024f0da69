/* The inside of a transfer, shared by its parts. All of it lives on the transfer's worker.
 *
 *     plan.c    turns the sources and the target into the first items
 *     walk.c    lists folders, which gives more items; folder.c makes their targets,
 *               and presume.c lets an upload's walk run ahead of that
 *     admit.c   decides when each item may begin
 *     copy.c    copies one file or link
 *     growth.c  adds channels and connections while that helps
 *     tally.c   carries events to the caller's thread */
#ifndef TRANSFER_JOB_H
#define TRANSFER_JOB_H

#include "channel/operation.h"
#include "route/strings.h"
#include "transfer/hash_set.h"
#include "transfer/pace.h"
#include "transfer/record.h"
#include "transfer/site.h"

#include <pthread.h>

enum {
    WALK_AHEAD_ITEMS = 8192,
    CLAIM_BUCKETS = 1024,
    MAX_PATTERN_BYTES = 4096,
    GROWTH_SAMPLES = 5
};

/* What is at a target's path before the copy. */
struct old {
    enum { OLD_UNKNOWN, OLD_ABSENT, OLD_PRESENT, OLD_HIDDEN /* the server will not say */ } state;
    struct attrs attrs;
};

/* A file, link or folder that has yet to be dealt with. */
struct item {
    struct node node;
    struct folder *parent; /* NULL for a source that was named */
    struct folder *folder; /* its own state, once it has begun as a folder */
    struct attrs attrs;
    struct old old;
    bool matched;    /* a server's listing, and not the caller, chose its name */
    bool namesake;   /* an earlier source has the same name, and so the same target */
    bool alone;      /* an open was refused, perhaps for the number open: try it by itself */
    bool stale;      /* an earlier try may have left its temporary */
    bool cautious;   /* a folder that is not to be presumed */
    bool ours;       /* a folder that, if it is there, was made by a MKDIR whose answer was lost */
    unsigned others; /* how many were open then */
    char name[];     /* without a parent, the whole path */
};

struct plan {
    struct plan_source *sources;
    size_t count, next, next_path;
    char *target;
    bool into_folder;
    struct old old; /* at the path of the only source's target, if that was asked in passing */
    void (*step)(hawser_transfer *transfer);
    unsigned pending;
    struct plan_call *calls;
    struct hash_set names, paths; /* of the sources that were the first of their name */
    size_t made_bytes;            /* of `target`, while its parents are being made */
    bool spilt;                   /* the source fed last stood for what it holds */
    bool ready;
};

struct walk {
    struct list waiting; /* items that are folders, deepest last */
    struct list active;  /* folders that are being made or listed */
    unsigned listing;    /* of those, how many are not held back by their own subfolders */
    unsigned open;       /* folders with anything left to do */
    size_t held;         /* items in folders that are presumed */
    size_t index_bytes;
};

struct admission {
    struct list waiting;  /* items that are not known to be folders */
    struct list suspects; /* items to be tried alone */
    struct item *alone;   /* the one being tried */
    unsigned limit;       /* learnt: the most files and listings at once, or 0 */
};

struct growth {
    enum { TRIAL_CHANNELS, TRIAL_CONNECTION, TRIALS_OVER } trial;
    bool trying;
    struct {
        unsigned lanes, width;
    } before[2];
    uint64_t began_ms, began_bytes, rates[GROWTH_SAMPLES], rate_before;
    unsigned samples;
};

struct tally {
    hawser_transfer_progress progress;
    hawser_error first_failure;
    uint64_t began_ms, shown_ms, sampled_ms;
    uint64_t moved_bytes, sampled_bytes; /* over the link, in this run */
    uint64_t ended_items;
    struct list unsent;
    pthread_mutex_t lock;
    struct list items; /* this and the next two are under the lock */
    hawser_transfer_progress shown;
    bool fresh;
    atomic_size_t undelivered;
};

struct hawser_transfer {
    struct operation operation;
    hawser_transfer_options options;
    struct strings sources, excludes;
    char *target, *working_folder;

    struct site sites[2];
    struct site *from, *to; /* the same, if both are one host */
    struct site streams;
    struct membership membership;
    struct record_store records;
    struct record run_record;
    uint64_t token;
    bool recorded; /* the token is settled */
    bool sweeping; /* an interrupted run of the same job may have left temporaries */
    bool littered; /* this one may have */

    struct plan plan;
    struct walk walk;
    struct admission admission;
    struct pace pace;
    struct growth growth;
    struct tally tally;

    struct list copies;
    struct list ready;   /* copies to advance */
    struct list hungry;  /* copies that wait for the window, oldest first */
    struct list unsaved; /* copies whose records are behind */
    struct copy *claims[CLAIM_BUCKETS];
    uint64_t unread_bytes; /* that the copies have yet to ask for */
    size_t unexamined;     /* named sources that may yet turn out to be folders */
    uint64_t furthest;     /* the most bytes and items that have been done at one time */
    bool warned_of_attrs, warned_of_records;

    uint64_t deadline_ms, give_up_ms;
    hawser_error stop; /* why it is ending early, if `code` is set */
};

static inline bool transfer_stopping(const hawser_transfer *transfer)
{
    return transfer->stop.code != HAWSER_OK;
}

/* No item is queued or under way. */
static inline bool transfer_idle(const hawser_transfer *transfer)
{
    return !transfer->admission.waiting.first && !transfer->admission.suspects.first &&
           !transfer->walk.waiting.first && !transfer->walk.open && !transfer->copies.first;
}

/* How far the walk is ahead of the copies. */
static inline size_t transfer_queued(const hawser_transfer *transfer)
{
    return transfer->admission.waiting.count + transfer->walk.held;
}

/* job.c */
void transfer_advance(struct operation *operation);
void transfer_stop(hawser_transfer *transfer, const hawser_error *why);
void transfer_stop_for_memory(hawser_transfer *transfer);
/* The path with its host, which is the same in every run. Free it. NULL for lack of memory. */
char *transfer_identity(const hawser_transfer *transfer, const struct site *site, const char *path);
/* Adds to the end of a message. */
void error_extend(hawser_error *error, const char *text);

/* plan.c */
void plan_advance(hawser_transfer *transfer);
bool plan_done(const hawser_transfer *transfer);
void plan_clear(struct plan *plan);
/* Where a named source goes. Free it. NULL for lack of memory. */
char *plan_target(const hawser_transfer *transfer, const char *source);
/* Those of the only named source, if they were asked in passing. */
const struct attrs *plan_source_attrs(const hawser_transfer *transfer);

/* item.c */
/* NULL, with the transfer stopped, for lack of memory. */
struct item *item_new(hawser_transfer *transfer, struct folder *parent, const char *name);
/* Frees it, which may complete the folders above it. */
void item_end(hawser_transfer *transfer, struct item *item);
/* Each is to be freed, and NULL for lack of memory. */
char *item_source(const struct item *item);
char *item_target(const hawser_transfer *transfer, const struct item *item);
bool item_excluded(hawser_transfer *transfer, const struct item *item);
/* What the answer to a stat of a target means. */
struct old old_from(const struct fs_call *call, const hawser_error *error);

/* walk.c */
void walk_start(hawser_transfer *transfer, struct item *item);
void walk_advance(hawser_transfer *transfer);

/* admit.c */
/* Queues the item, which counts as found unless it is a folder. */
void admit_add(hawser_transfer *transfer, struct item *item);
void admit_advance(hawser_transfer *transfer);
/* Whether an open that failed with `error` may have done so only because others were open. */
bool admit_suspects(const hawser_transfer *transfer, const struct item *item,
                    const struct site *site, const hawser_error *error);
void admit_defer(hawser_transfer *transfer, struct item *item, unsigned others);
/* The item has got all the handles that it needs. */
void admit_opened(hawser_transfer *transfer, struct item *item);
/* Listings must not sit on a handle. */
bool admit_is_tight(const hawser_transfer *transfer);

/* copy.c */
/* False if it must wait, since another copy has the same target. */
bool copy_start(hawser_transfer *transfer, struct item *item);
/* Advances the copies that are ready, or all of them. */
void copies_advance(hawser_transfer *transfer, bool all);

/* growth.c */
void growth_advance(hawser_transfer *transfer);

/* tally.c */
void tally_found(hawser_transfer *transfer, const struct attrs *attrs);
void tally_item(hawser_transfer *transfer, const hawser_transfer_item *item);
bool tally_is_behind(const hawser_transfer *transfer);
void tally_advance(hawser_transfer *transfer, bool last);
/* On the caller's thread. */
void tally_deliver(hawser_transfer *transfer);

#endif
