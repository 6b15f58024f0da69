#include "share/table.h"

#include <stdlib.h>

static struct slot *slot_for(const struct table *table, uint32_t id)
{
    return &table->slots[id & (table->size - 1)];
}

static bool grow(struct table *table)
{
    struct table grown = *table;
    grown.size = MAX(2 * table->size, 16);
    grown.slots = grown.size <= TABLE_MAX_SLOTS ? calloc(grown.size, sizeof *grown.slots) : NULL;
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < table->size; i++) {
        if (table->slots[i].object)
            *slot_for(&grown, table->slots[i].id) = table->slots[i];
    }
    free(table->slots);
    *table = grown;
    return true;
}

uint32_t table_add(struct table *table, void *object)
{
    if (table->count >= table->size / 2 && !grow(table))
        return 0;
    do
        table->last_id++;
    while (!table->last_id || slot_for(table, table->last_id)->object);
    return table_put(table, table->last_id, object) ? table->last_id : 0;
}

bool table_put(struct table *table, uint32_t id, void *object)
{
    while (!table->size || slot_for(table, id)->object) {
        if (table_find(table, id) || !grow(table))
            return false;
    }
    *slot_for(table, id) = (struct slot){id, object};
    table->count++;
    return true;
}

void *table_find(const struct table *table, uint32_t id)
{
    return table->size && slot_for(table, id)->id == id ? slot_for(table, id)->object : NULL;
}

void table_remove(struct table *table, uint32_t id)
{
    if (table_find(table, id)) {
        *slot_for(table, id) = (struct slot){0};
        table->count--;
    }
}

void table_free(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}
