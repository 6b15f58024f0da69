/* Shared memory for the large bodies that go one way over a wire. The socket would allocate and
 * clear pages for each. Places are filled and emptied in turn, so a header need not name one, and
 * each has a flag, so nothing need be sent back. A zeroed shelf is absent. */
#ifndef SHARE_SHELF_H
#define SHARE_SHELF_H

#include "base/byte_queue.h"

struct shelf {
    struct shelf_memory *memory;
    size_t next;
};

/* Returns the descriptor for the other side, or -1. */
int shelf_create(struct shelf *shelf);
/* Takes over `fd`. False if it is not a shelf. */
bool shelf_attach(struct shelf *shelf, int fd);
void shelf_close(struct shelf *shelf);

/* Consumes `size` bytes of `from`, unless there is no place for them now. */
bool shelf_put(struct shelf *shelf, struct byte_queue *from, size_t size);
/* False if no such body is there. */
bool shelf_take(struct shelf *shelf, void *to, size_t size, bool wipe);

#endif
