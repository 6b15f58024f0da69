/* A resume record on this machine's disk, locked for as long as a copy owns it.
 *
 * Each call works on a local file system's thread, one at a time, and ends in `done`. None fails:
 * a record that cannot be kept is merely not `held`, and the copy goes on without it. */
#ifndef TRANSFER_RECORD_H
#define TRANSFER_RECORD_H

#include "transfer/fs.h"
#include "transfer/record_format.h"

/* Where one transfer keeps its records. */
struct record_store {
    struct fs *fs;
    char *folder, *spare_folder; /* either may be NULL */
};

struct record {
    /* The owner sets `target` before the claim. All else is then an earlier run's, if `found`. */
    struct record_body body;
    bool held, found;
    bool busy;
    bool taken;      /* not held, because another copy has it */
    int errno_value; /* why else it is not held */
    void (*done)(void *owner);
    void *owner;

    /* Private. */
    const struct record_store *store;
    struct fs_call call;
    struct buffer bytes;
    char *path;
    int fd;
    bool keep;
};

/* Reads the environment, so it is for the caller's thread. False for lack of memory. */
MUST_CHECK bool record_store_init(struct record_store *store, const char *folder);
void record_store_clear(struct record_store *store);

void record_claim(struct record *record, const struct record_store *store);
/* Writes `body` as it is now; it may change again at once. */
void record_save(struct record *record);
/* Unlocks it, and removes it unless it is to be kept. Free `body` afterwards. */
void record_release(struct record *record, bool keep);

#endif
