/* Objects by id, in one step. The borrower picks ids whose low bits differ, so a slot never holds
 * two, and a late message for an old id finds nothing. A zeroed table is empty. */
#ifndef SHARE_TABLE_H
#define SHARE_TABLE_H

#include "base/util.h"

#include <stdbool.h>
#include <stdint.h>

enum { TABLE_MAX_SLOTS = 1 << 18 };

struct table {
    struct slot {
        uint32_t id;
        void *object;
    } * slots;
    size_t size, count;
    uint32_t last_id;
};

/* Returns the id that it picked, or 0 if the table is full or memory short. */
uint32_t table_add(struct table *table, void *object);
/* For an id that the other side's table picked. False if it is taken, or as for table_add. */
MUST_CHECK bool table_put(struct table *table, uint32_t id, void *object);
void *table_find(const struct table *table, uint32_t id);
void table_remove(struct table *table, uint32_t id);
void table_free(struct table *table);

#endif
