#include "transfer/index.h"

#include <stdlib.h>

size_t index_add(struct index *index, const char *name, const struct attrs *attrs)
{
    size_t size = strlen(name) + 1;
    buffer_add(&index->entries, name, size);
    buffer_add(&index->entries, attrs, sizeof *attrs);
    index->count++;
    return size + sizeof *attrs + sizeof *index->names;
}

static int compare(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

bool index_sort(struct index *index)
{
    index->names = index->entries.failed ? NULL : calloc(index->count + 1, sizeof *index->names);
    if (!index->names) {
        index_clear(index);
        return false;
    }
    const char *name = index->entries.data;
    for (size_t i = 0; i < index->count; i++) {
        index->names[i] = name;
        name += strlen(name) + 1 + sizeof(struct attrs);
    }
    qsort(index->names, index->count, sizeof *index->names, compare);
    return true;
}

bool index_find(const struct index *index, const char *name, struct attrs *attrs)
{
    const char *const *found =
        index->names ? bsearch(&name, index->names, index->count, sizeof name, compare) : NULL;
    if (found)
        memcpy(attrs, *found + strlen(name) + 1, sizeof *attrs);
    return found;
}

void index_clear(struct index *index)
{
    buffer_free(&index->entries);
    free(index->names);
    *index = (struct index){0};
}
