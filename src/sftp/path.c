#include "sftp/path.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

char *path_join(const char *folder, const char *name)
{
    size_t size = strlen(folder);
    char *path = malloc(size + 1 + strlen(name) + 1);
    if (!path)
        return NULL;
    char *end = stpcpy(path, folder);
    if (size && end[-1] != '/')
        *end++ = '/';
    stpcpy(end, name);
    return path;
}

static size_t before_slashes(const char *path, size_t end)
{
    while (end && path[end - 1] == '/')
        end--;
    return end;
}

static size_t before_name(const char *path, size_t end)
{
    while (end && path[end - 1] != '/')
        end--;
    return end;
}

char *path_name(const char *path)
{
    size_t end = before_slashes(path, strlen(path));
    size_t start = before_name(path, end);
    return strndup(path + start, end - start);
}

char *path_folder(const char *path)
{
    size_t end = before_slashes(path, before_name(path, before_slashes(path, strlen(path))));
    return end ? strndup(path, end) : strdup(*path == '/' ? "/" : ".");
}

bool path_must_be_folder(const char *path)
{
    const char *name = path + before_name(path, strlen(path));
    return !*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* Each component with a slash after it, and without "." and "..". */
static char *components_of(const char *path)
{
    struct buffer clean = {0};
    for (size_t size; *path; path += size + (path[size] == '/')) {
        size = strcspn(path, "/");
        if (size == 2 && strncmp(path, "..", size) == 0) {
            buffer_truncate(&clean, clean.size ? before_name(clean.data, clean.size - 1) : 0);
        } else if (size > 1 || (size && *path != '.')) {
            buffer_add(&clean, path, size);
            buffer_add_text(&clean, "/");
        }
    }
    return buffer_take(&clean);
}

char *path_relative(const char *folder, const char *path)
{
    char *from = components_of(folder), *to = components_of(path);
    struct buffer way = {.failed = !from || !to};
    if (from && to) {
        size_t shared = 0;
        while (from[shared] && from[shared] == to[shared])
            shared++;
        shared = before_name(from, shared);
        for (const char *slash = strchr(from + shared, '/'); slash; slash = strchr(slash + 1, '/'))
            buffer_add_text(&way, "../");
        buffer_add_text(&way, to + shared);
    }
    if (way.size)
        buffer_truncate(&way, way.size - 1);
    else
        buffer_add_text(&way, ".");
    free(from);
    free(to);
    return buffer_take(&way);
}
