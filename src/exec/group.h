/* A command can report its process group, so that `kill` can reach what a signal request cannot.
 * This finds that line among what start-up files print, and takes it out of the output. */
#ifndef EXEC_GROUP_H
#define EXEC_GROUP_H

#include "base/byte_queue.h"

#include <stdint.h>

/* Sets $m to something that differs between the machines behind one address, and after a reboot. */
#define GROUP_NAME_MACHINE                                                                         \
    "{ read m</proc/sys/kernel/random/boot_id;} 2>&-;m=$m${SSH_CONNECTION#* * };"
/* Its first character occurs in it only once. */
#define GROUP_MARK "@hawser-group="
/* For any shell. That shell leads the group, but its own id has no spelling that all share. */
#define GROUP_REPORT "/bin/sh -c '" GROUP_NAME_MACHINE "echo " GROUP_MARK "$PPID/$m';"

enum { GROUP_MACHINE_BYTES = 88, GROUP_LINE_BYTES = 160 };

/* Zero it first. */
struct group_report {
    bool over;   /* it was found, or will not come: a forced command makes none */
    uint32_t id; /* 0 until found */
    char machine[GROUP_MACHINE_BYTES]; /* safe inside either kind of quotes */
    /* Private. */
    size_t searched_bytes;
    char held[GROUP_LINE_BYTES + 1];
    size_t held_size;
};

/* A stream_filter's work. False for lack of memory. */
MUST_CHECK bool group_report_filter(struct group_report *report, struct byte_queue *bytes,
                                    bool last);

#endif
