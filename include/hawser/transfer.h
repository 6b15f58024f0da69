/* Copies files and trees: up, down, or from one host to another, over SFTP alone.
 *
 * A transfer has one origin and one destination. For many hosts start one transfer each: the
 * client's file permits rotate over hosts, and over the transfers of each host.
 *
 * A file is written under a temporary name and renamed when whole. One that fails is reported,
 * and the rest go on. A remote path is relative to the login folder, which `~` also names. */
#ifndef HAWSER_TRANSFER_H
#define HAWSER_TRANSFER_H

#include <hawser/client.h>

typedef struct hawser_transfer hawser_transfer;

typedef enum hawser_item_kind {
    HAWSER_ITEM_FILE,
    HAWSER_ITEM_FOLDER,
    HAWSER_ITEM_LINK,
    HAWSER_ITEM_OTHER, /* a device, pipe or socket, or what could not be examined */
} hawser_item_kind;

typedef enum hawser_item_outcome {
    HAWSER_ITEM_COPIED,
    HAWSER_ITEM_SKIPPED, /* by `update`; or a device, pipe or socket inside a tree */
    HAWSER_ITEM_PLANNED, /* by a dry run */
    HAWSER_ITEM_FAILED,
} hawser_item_outcome;

/* What became of one file, link or folder. Valid during the callback. The paths are raw bytes:
 * show them through hawser_printable. A descriptor is named "-". */
typedef struct hawser_transfer_item {
    hawser_item_kind kind;
    hawser_item_outcome outcome;
    const char *source, *target;
    uint64_t bytes;
    uint64_t resumed_bytes;    /* of those, what an earlier run had copied */
    const hawser_error *error; /* NULL unless FAILED */
} hawser_transfer_item;

/* Files here are all items but folders; a folder counts only if it fails. */
typedef struct hawser_transfer_progress {
    uint64_t files_found, files_copied, files_skipped, files_failed;
    uint64_t bytes_found; /* in the files found and not skipped, going by their listed sizes */
    uint64_t bytes_done;  /* confirmed by the destination; can fall when a file starts again */
    uint64_t bytes_per_s; /* over the last few seconds; in the result, over the whole run */
    uint64_t elapsed_ms;
    bool found_all;    /* the walk runs a bounded way ahead, so until then the totals grow */
    bool redialling;   /* a connection was lost, and is not back yet */
    unsigned redials;  /* losses survived so far */
    unsigned channels; /* SFTP channels in use */
    unsigned connections;
} hawser_transfer_progress;

/* What `target` means. */
typedef enum hawser_placement {
    /* As in scp: the folder to copy into if it is one, or else the new name of the one source. */
    HAWSER_PLACE_AUTO,
    HAWSER_PLACE_EXACT,  /* the new name of the one source, whatever is there (-T) */
    HAWSER_PLACE_INSIDE, /* a folder that must exist */
    HAWSER_PLACE_CREATE, /* a folder that is made if missing, with its parents */
} hawser_placement;

/* The most that a transfer may use. It starts smaller, and grows while that raises the rate. */
typedef enum hawser_transfer_mode {
    HAWSER_TRANSFER_CONNECTIONS, /* sibling channels, then extra connections; the default */
    HAWSER_TRANSFER_SIBLINGS,    /* several channels of one connection */
    HAWSER_TRANSFER_ONE_CHANNEL,
} hawser_transfer_mode;

/* Everything is copied by the call that takes it. */
typedef struct hawser_transfer_options {
    size_t size;

    hawser_target from, to; /* a zeroed one is this machine */
    /* Ended by NULL. Remote ones may hold * ? [...] and \ escapes, unless `literal`; a pattern
     * that matches nothing is tried as a name. A link named here is followed. */
    const char *const *sources;
    const char *target;
    /* Default -1. In place of `sources` and `from`, or of `target` and `to`: a descriptor of any
     * kind, used from where it stands and never closed. Several sources are written in turn. If
     * the output's reader goes away, the transfer ends with CANCELLED. */
    int input_fd, output_fd;
    hawser_placement placement;

    /* Shell patterns, ended by NULL; may be NULL. One without a slash matches a name at any depth,
     * one with a slash the path below the source, and a final slash only folders. */
    const char *const *excludes;
    bool recursive;
    bool literal;
    bool preserve;       /* modes and times */
    bool update;         /* skip files of equal size and whole-second time; keeps times */
    bool resume;         /* continue from the records of an earlier run */
    bool inplace;        /* write straight into targets, so a failure leaves them in part */
    bool allow_changing; /* accept a source that changes while it is read, such as a live log */
    bool sync;           /* flush each file to disk before its rename, where the server can */
    bool dry_run;        /* report what would be copied, and change nothing */

    hawser_transfer_mode mode;
    uint64_t max_bytes_per_s; /* 0 for no limit */
    uint32_t wait_ms;         /* deadline for connecting and queueing; 0 for none */
    uint32_t timeout_ms;      /* deadline from the start of the work; 0 for none */
    uint32_t retry_ms;        /* redial until this long without progress; default 600 s, 0 never */
    /* Where resume records live. Default NULL: hawser/resume under $XDG_STATE_HOME or
     * ~/.local/state, or else a private folder under the temporary directory. */
    const char *record_folder;

    void *user;
    /* Each may be NULL. The transfer is held back while many items are undelivered. */
    void (*on_item)(void *user, const hawser_transfer_item *item);
    /* At most ten times a second, and only after a change. */
    void (*on_progress)(void *user, const hawser_transfer_progress *progress);
    /* Exactly once, and last. `error` is NULL only if all was copied or skipped. Otherwise it is
     * what ended the whole transfer, or else the failure of the first item that failed. */
    void (*on_done)(void *user, const hawser_transfer_progress *result, const hawser_error *error);
} hawser_transfer_options;

HAWSER_API void hawser_transfer_options_init(hawser_transfer_options *options, size_t size);

/* `transfer` may be NULL; otherwise release the handle, at any time. */
HAWSER_API HAWSER_CHECK hawser_code hawser_transfer_start(hawser_client *client,
                                                          const hawser_transfer_options *options,
                                                          hawser_transfer **transfer,
                                                          hawser_error *error);

/* Blocks until the transfer has ended, and returns the error that `on_done` gets. */
HAWSER_API HAWSER_CHECK hawser_code hawser_transfer_run(hawser_client *client,
                                                        const hawser_transfer_options *options,
                                                        hawser_error *error);

/* Any thread. Old targets stay whole. Temporaries are removed if the server answers within two
 * seconds, but for those of large files, which `resume` continues. */
HAWSER_API void hawser_transfer_cancel(hawser_transfer *transfer);
/* Accepts NULL. The transfer goes on. */
HAWSER_API void hawser_transfer_release(hawser_transfer *transfer);

#endif
