#include "sftp/path.h"
#include "transfer/folder.h"

#include <fnmatch.h>
#include <stdlib.h>

struct item *item_new(hawser_transfer *transfer, struct folder *parent, const char *name)
{
    size_t size = strlen(name) + 1;
    struct item *item = malloc(sizeof *item + size);
    if (!item) {
        transfer_stop_for_memory(transfer);
        return NULL;
    }
    *item = (struct item){.parent = parent};
    memcpy(item->name, name, size);
    if (parent)
        parent->holds++;
    return item;
}

void item_end(hawser_transfer *transfer, struct item *item)
{
    struct folder *parent = item->parent;
    if (transfer->admission.alone == item)
        transfer->admission.alone = NULL;
    free(item);
    if (parent)
        folder_release(parent);
}

char *item_source(const struct item *item)
{
    return path_join(item->parent ? item->parent->source : "", item->name);
}

char *item_target(const hawser_transfer *transfer, const struct item *item)
{
    return item->parent ? path_join(item->parent->target, item->name)
                        : plan_target(transfer, item->name);
}

static bool matches(const char *pattern, const char *path, bool is_folder)
{
    char bare[MAX_PATTERN_BYTES + 1];
    size_t size = strlen(pattern);
    if (size && pattern[size - 1] == '/') {
        if (!is_folder)
            return false;
        size--;
    }
    memcpy(bare, pattern, size);
    bare[size] = '\0';
    const char *slash = strrchr(path, '/');
    if (!strchr(bare, '/'))
        return fnmatch(bare, slash ? slash + 1 : path, 0) == 0;
    size_t anchor_bytes = bare[0] == '/' ? 1 : strncmp(bare, "./", 2) == 0 ? 2 : 0;
    return fnmatch(bare + anchor_bytes, path, FNM_PATHNAME) == 0;
}

bool item_excluded(hawser_transfer *transfer, const struct item *item)
{
    if (!transfer->excludes.count)
        return false;
    char *path = item->parent ? item_source(item) : path_name(item->name);
    if (!path) {
        transfer_stop_for_memory(transfer);
        return true;
    }
    const char *below = path + (item->parent ? item->parent->root_bytes : 0);
    /* A named source has no path below itself, and "." is no name. */
    bool excluded = false, nameless = !strcmp(below, ".") || !strcmp(below, "..");
    for (size_t i = 0; i < transfer->excludes.count && !excluded && !nameless; i++) {
        const char *pattern = transfer->excludes.items[i], *slash = strchr(pattern, '/');
        if (item->parent || !slash || !slash[1])
            excluded = matches(pattern, below, attrs_type(&item->attrs) == S_IFDIR);
    }
    free(path);
    return excluded;
}

struct old old_from(const struct fs_call *call, const hawser_error *error)
{
    if (!error)
        return (struct old){OLD_PRESENT, call->attrs};
    return (struct old){.state = error->code == HAWSER_E_NOT_FOUND ? OLD_ABSENT : OLD_HIDDEN};
}
