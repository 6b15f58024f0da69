/* The listing of one target folder, to look names up in. A zeroed one is empty. */
#ifndef TRANSFER_INDEX_H
#define TRANSFER_INDEX_H

#include "base/buffer.h"
#include "transfer/fs.h"

struct index {
    struct buffer entries; /* each a name with its NUL, and then a struct attrs */
    const char **names;
    size_t count;
};

/* Returns how many bytes it took. */
size_t index_add(struct index *index, const char *name, const struct attrs *attrs);
/* After the last entry. False, leaving it empty, for lack of memory. */
bool index_sort(struct index *index);
bool index_find(const struct index *index, const char *name, struct attrs *attrs);
void index_clear(struct index *index);

#endif
