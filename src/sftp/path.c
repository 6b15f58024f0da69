#include "sftp/path.h"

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
