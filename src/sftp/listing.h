/* Lists one remote folder, with several READDIRs in flight, and vets every name. */
#ifndef SFTP_LISTING_H
#define SFTP_LISTING_H

#include "sftp/request.h"

enum { SFTP_MAX_NAME_BYTES = 1024 };

/* Valid during the callback only. */
struct sftp_entry {
    /* One component: never empty, "." or "..", and without a slash. A hostile server can still
     * send the same name twice, say as a link and then as a folder. */
    const char *name;
    hawser_attrs attrs;      /* as lstat gives them, on most servers; any may be missing */
    struct reader long_name; /* the server's `ls -l` line */
};

struct sftp_listing;

struct sftp_listing_type {
    void (*entry)(void *user, const struct sftp_entry *entry);
    /* Once, inside sftp_session_run or _free; the listing is gone afterwards. `error` is NULL if
     * the folder was listed whole, or stopped. Names that break the rule above are left out, and
     * give PROTOCOL here after all the good ones. sftp_session_error tells if the session failed.
     */
    void (*done)(void *user, const hawser_error *error);
};

/* NULL for lack of memory, and then nothing is called. */
struct sftp_listing *sftp_listing_start(struct sftp_session *session, const char *path,
                                        const struct sftp_listing_type *type, void *user);
/* While it is paused, it asks for no more. Entries already asked for still come: some thousands
 * at most. The end of the session completes a paused listing too. */
void sftp_listing_pause(struct sftp_listing *listing, bool paused);
/* No more entries come, and `done` follows. Both of these are safe inside `entry`. */
void sftp_listing_stop(struct sftp_listing *listing);

#endif
