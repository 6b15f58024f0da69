/* The copy of one file or link, shared by its stages:
 *
 *     prepare.c   examines the source and the target, and picks how to write
 *     attempt.c   claims the resume record, and clears the way for the temporary
 *     move.c      reads and writes pieces, through the open files of grip.c
 *     seal.c      checks that the source stood still, sets attributes and closes
 *     commit.c    renames the temporary, or cleans up and perhaps starts again
 *
 * Most are chains of steps, each run when its calls have completed. Moving and sealing
 * look at the state whenever the copy is woken. Callbacks only record and wake. */
#ifndef TRANSFER_COPY_H
#define TRANSFER_COPY_H

#include "transfer/job.h"

/* From this size a file is striped, and has a resume record. */
#define LARGE_FILE_BYTES (4 * MIB)
#define END_UNKNOWN UINT64_MAX

enum method {
    WRITE_TEMPORARY,
    WRITE_NEW,    /* under its final name, which must be free: for where renaming fails */
    WRITE_OVER,   /* --inplace */
    WRITE_STREAM, /* a descriptor, device or pipe */
};

enum verdict {
    COPY_GOING,
    COPY_AGAIN,
    COPY_ALONE, /* back to the queue, to be tried by itself */
    COPY_FAILED,
};

/* The source or the target, open on one conduit. */
struct grip {
    struct node node;
    struct copy *copy;
    struct side *side;
    struct conduit *conduit;
    struct fs_file file;
    struct fs_call open, check, close;
    unsigned pending;
    bool first; /* of its side in this attempt */
    bool open_ok, usable, closing, dead, checking;
    bool seals;           /* its close is the one that finishes the target */
    uint64_t stamp;       /* the side's `calls` when it was last checked, or began to seal */
    uint64_t least_bytes; /* what a target that is opened again must hold */
};

struct side {
    struct site *site;
    struct list grips;
    bool stream;      /* it has no offsets */
    bool opened;      /* some grip has become usable */
    bool narrow;      /* it takes no second grip */
    uint64_t calls;   /* reads or writes made so far, from 1 */
    uint64_t settled; /* `calls` as of the last check, or seal, that succeeded */
};

enum { FINISH_SIZE, FINISH_OWNER, FINISH_MODE, FINISH_SYNC, FINISH_CALLS };

/* All that starts afresh when a copy does. */
struct attempt {
    enum verdict verdict;
    struct side source, target;
    bool careful; /* it keeps files open until the end, and can carry on after a loss */
    bool posix;   /* the target may be written anywhere, through several grips */
    bool created; /* the file that is being written may exist, and is ours to remove */
    bool truncated;
    bool scattered; /* it has not been written as one ordered stream */
    bool spoilt;    /* what was written is no use to a later run */
    unsigned others;

    struct list pieces; /* by offset */
    unsigned unread, unwritten;
    size_t flight_bytes;
    uint64_t next;       /* the first offset not yet asked for */
    uint64_t read_end;   /* past the furthest byte read */
    uint64_t write_end;  /* past the furthest byte sent to the target */
    uint64_t end;        /* where the source ends, or END_UNKNOWN */
    uint64_t done_bytes; /* confirmed by the target */
    uint64_t resumed_bytes;

    uint32_t created_mode;  /* as the umask left it, or 0 */
    hawser_code attrs_code; /* of setting mode and times */
    bool owner_refused;
};

struct copy {
    hawser_transfer *transfer;
    struct item *item;
    struct node listed, ready, hungry, unsaved;
    struct copy *next_claim;
    uint64_t claim;

    char *source, *target;
    char *resolved; /* where the target's links lead, if it is one */
    char *temporary;
    char *backup; /* where the old file is set aside, on a server that cannot replace it */
    char *link_text;
    uint64_t found_bytes, unread_bytes; /* its share of the transfer's counts */

    void (*step)(struct copy *copy);
    unsigned pending;
    struct fs_call call;
    hawser_code code; /* of `call` */
    struct fs_call finish[FINISH_CALLS];

    enum method method;
    bool goes_direct; /* the next attempt is to use WRITE_NEW */
    struct attempt attempt;
    struct record *record; /* of a large file */
    uint64_t saved_ms, furthest_bytes;
    unsigned links_followed, changes, restarts, losses;
    bool stale;      /* an earlier temporary may be in the way */
    bool plain;      /* the target would not be treated as POSIX's */
    bool shared;     /* the server has no exclusive open */
    bool mistrusted; /* the source was not as its listing said */
    bool plain_rename, rename_lost, aside;
    hawser_error error; /* of the verdict; until there is one, of `call` */
};

static inline const char *copy_target_path(const struct copy *copy)
{
    return copy->resolved ? copy->resolved : copy->target;
}

static inline const char *copy_written_path(const struct copy *copy)
{
    return copy->method == WRITE_TEMPORARY ? copy->temporary : copy_target_path(copy);
}

static inline bool copy_going(const struct copy *copy)
{
    return copy->attempt.verdict == COPY_GOING;
}

static inline struct grip *grip_of(struct node *node)
{
    return CONTAINER_OF(node, struct grip, node);
}

/* copy.c */
void copy_wake(struct copy *copy);
/* Makes a call on a path, and runs `next` when it has completed. */
void copy_call(struct copy *copy, struct site *site, struct fs_call call,
               void (*next)(struct copy *copy));
/* The first verdict stands. Where the copy cannot start again, it fails with `error` instead. */
void copy_judge(struct copy *copy, enum verdict verdict, const hawser_error *error);
void copy_judge_no_memory(struct copy *copy);
/* The same, for a step that has nothing open. */
void copy_fail_for_memory(struct copy *copy);
/* Replaces the source's attributes, and the counts that follow from them. */
void copy_set_source(struct copy *copy, const struct attrs *attrs);
void copy_count_unread(struct copy *copy);
/* Starts writing the record as it now stands, if there is one; `pending` covers it. */
void copy_save(struct copy *copy);
/* Each frees the copy. The first reports it, and ends its item; the second leaves the item. */
void copy_end(struct copy *copy, hawser_item_outcome outcome);
void copy_abandon(struct copy *copy);
/* Says in `error` that the old file cannot be replaced safely, for the reason that is there. */
void copy_suggest_inplace(const struct copy *copy, hawser_error *error);

/* prepare.c */
void prepare_source(struct copy *copy);
void prepare_target(struct copy *copy);

/* attempt.c */
void attempt_begin(struct copy *copy);
/* The old target is a file whose mode and owner are to be kept. */
bool attempt_keeps_old(const struct copy *copy);

/* grip.c */
/* Opens another grip if a conduit is ready. One on a local file is usable at once. */
void grip_open(struct copy *copy, struct side *side);
/* Frees the grips that are done with, leaves conduits that are going, and spreads over new ones. */
void grips_tend(struct copy *copy, struct side *side);
/* The usable grip whose connection and channel are least busy, or NULL. */
struct grip *grip_pick(struct side *side);
struct lane *grip_lane(const struct grip *grip);
unsigned grips_live(const struct side *side);
void grip_submit(struct grip *grip, struct fs_call *call);
/* Call first in the callback of each such call. Returns true if the call was lost. */
bool grip_completed(struct grip *grip, const struct fs_call *call, const hawser_error *error);
void grip_check(struct grip *grip);
void grip_close(struct grip *grip);

/* move.c */
void move_advance(struct copy *copy);
/* Asks for more of the source. Returns false if the window or the rate limit stopped it. */
bool move_feed(struct copy *copy);
/* Every read that is known to be needed has been sent. */
bool move_all_asked(const struct copy *copy);
/* A write or close has failed. */
void move_target_failed(struct copy *copy, const hawser_error *error);

/* seal.c */
void seal_advance(struct copy *copy);
bool seal_source_done(const struct copy *copy);
/* Judges what a grip found the source to be. */
void seal_compare(struct grip *grip, const struct attrs *found);
void seal_source_changed(struct copy *copy);
/* Sets the target's attributes by its path; `pending` covers the calls. */
void seal_by_path(struct copy *copy);

/* commit.c */
/* The attempt has ended, well or not, and has nothing open. */
void commit_begin(struct copy *copy);

#endif
