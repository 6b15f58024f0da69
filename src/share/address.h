/* Where this process's pool listens: a socket in a folder that only its user can enter. The name
 * covers all that must be the same for the pool to act as its caller would. */
#ifndef SHARE_ADDRESS_H
#define SHARE_ADDRESS_H

#include "base/util.h"

#include <hawser/error.h>

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define ADDRESS_VARIABLE "HAWSER_RUNTIME_DIR"

struct address {
    char folder[PATH_MAX];
    char name[32];
    bool named; /* the folder is the very one that the user gave */
};

/* Whether a NAME=VALUE changes where a dial lands. A pool gets those from its first caller, and
 * serves only callers who agree. */
bool address_covers(const char *variable);

/* Reads the environment, and makes nothing. */
MUST_CHECK hawser_code address_find(struct address *address, hawser_error *error);

/* Never blocks. Gives a socket to a process of our own user, and its id, or 0 if it has none here.
 * HAWSER_E_NOT_FOUND means that no pool runs. */
MUST_CHECK hawser_code address_connect(const struct address *address, int *fd, pid_t *pid,
                                       hawser_error *error);

struct listener {
    int fd, folder_fd;
    ino_t inode;
};

/* Makes the folder if need be, and replaces a stale socket. HAWSER_E_EXISTS if a pool runs. */
MUST_CHECK hawser_code address_listen(const struct address *address, struct listener *listener,
                                      hawser_error *error);
/* A new socket from a process of our own user; or -1, with errno. */
int address_accept(const struct listener *listener);
/* Makes way for another pool. Safe to repeat. */
void address_leave(const struct address *address, struct listener *listener);

#endif
