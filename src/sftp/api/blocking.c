/* The blocking form of each operation, on hawser_sftp_run. */
#include "sftp/api/api.h"

static void keep(void *user, hawser_sftp_result *result, const hawser_error *error)
{
    if (error)
        return;
    *(hawser_sftp_result *)user = *result;
    result->path = NULL;
    result->entries = NULL;
}

/* `result` is zeroed on failure. It may be NULL for an operation that gives nothing to free. */
static hawser_code run(hawser_sftp *sftp, hawser_sftp_op op, hawser_sftp_request request,
                       hawser_sftp_result *result, hawser_error *error)
{
    request.size = sizeof request;
    request.op = op;
    if (result) {
        *result = (hawser_sftp_result){0};
        request.user = result;
        request.on_done = keep;
    }
    return hawser_sftp_run(request.file ? request.file->sftp : sftp, &request, error);
}

static hawser_sftp_request on_path(const char *path, const hawser_attrs *attrs)
{
    return (hawser_sftp_request){.path = path, .attrs = attrs ? *attrs : (hawser_attrs){0}};
}

static hawser_sftp_request on_paths(const char *path, const char *target)
{
    return (hawser_sftp_request){.path = path, .target = target};
}

static hawser_sftp_request on_file(hawser_file *file, uint64_t offset, size_t bytes)
{
    return (hawser_sftp_request){.file = file, .offset = offset, .bytes = bytes};
}

static hawser_code get_attrs(hawser_sftp *sftp, hawser_sftp_op op, hawser_sftp_request request,
                             hawser_attrs *attrs, hawser_error *error)
{
    hawser_sftp_result result;
    hawser_code code = run(sftp, op, request, &result, error);
    *attrs = result.attrs;
    return code;
}

static hawser_code get_path(hawser_sftp *sftp, hawser_sftp_op op, const char *path, char **found,
                            hawser_error *error)
{
    hawser_sftp_result result;
    hawser_code code = run(sftp, op, on_path(path, NULL), &result, error);
    *found = result.path;
    return code;
}

static hawser_code get_entries(hawser_sftp *sftp, hawser_sftp_op op, const char *path,
                               hawser_entry **entries, size_t *count, hawser_error *error)
{
    hawser_sftp_result result;
    hawser_code code = run(sftp, op, on_path(path, NULL), &result, error);
    *entries = result.entries;
    *count = result.entry_count;
    return code;
}

hawser_code hawser_sftp_connect(hawser_client *client, hawser_target target, hawser_sftp **sftp,
                                hawser_error *error)
{
    hawser_sftp_options options = {.size = sizeof options, .target = target};
    hawser_code code = hawser_sftp_open(client, &options, sftp, error);
    if (code)
        return code;
    code = run(*sftp, HAWSER_SFTP_LIMITS, on_path(NULL, NULL), NULL, error);
    if (code) {
        hawser_sftp_release(*sftp);
        *sftp = NULL;
    }
    return code;
}

hawser_code hawser_file_open(hawser_sftp *sftp, const char *path, unsigned flags,
                             const hawser_attrs *attrs, hawser_file **file, hawser_error *error)
{
    hawser_sftp_request request = on_path(path, attrs);
    request.flags = flags;
    hawser_sftp_result result;
    hawser_code code = run(sftp, HAWSER_SFTP_OPEN, request, &result, error);
    *file = result.file;
    return code;
}

hawser_code hawser_file_read(hawser_file *file, uint64_t offset, void *buffer, size_t bytes,
                             size_t *bytes_read, hawser_error *error)
{
    hawser_sftp_request request = on_file(file, offset, bytes);
    request.buffer = buffer;
    hawser_sftp_result result;
    hawser_code code = run(NULL, HAWSER_SFTP_READ, request, &result, error);
    *bytes_read = result.bytes;
    return code;
}

hawser_code hawser_file_write(hawser_file *file, uint64_t offset, const void *data, size_t bytes,
                              hawser_error *error)
{
    hawser_sftp_request request = on_file(file, offset, bytes);
    request.data = data;
    return run(NULL, HAWSER_SFTP_WRITE, request, NULL, error);
}

hawser_code hawser_file_stat(hawser_file *file, hawser_attrs *attrs, hawser_error *error)
{
    return get_attrs(NULL, HAWSER_SFTP_STAT, on_file(file, 0, 0), attrs, error);
}

hawser_code hawser_file_setstat(hawser_file *file, const hawser_attrs *attrs, hawser_error *error)
{
    hawser_sftp_request request = on_path(NULL, attrs);
    request.file = file;
    return run(NULL, HAWSER_SFTP_SETSTAT, request, NULL, error);
}

hawser_code hawser_file_sync(hawser_file *file, hawser_error *error)
{
    return run(NULL, HAWSER_SFTP_FSYNC, on_file(file, 0, 0), NULL, error);
}

hawser_code hawser_file_close(hawser_file *file, hawser_error *error)
{
    return file ? run(NULL, HAWSER_SFTP_CLOSE, on_file(file, 0, 0), NULL, error) : HAWSER_OK;
}

hawser_code hawser_sftp_stat(hawser_sftp *sftp, const char *path, hawser_attrs *attrs,
                             hawser_error *error)
{
    return get_attrs(sftp, HAWSER_SFTP_STAT, on_path(path, NULL), attrs, error);
}

hawser_code hawser_sftp_lstat(hawser_sftp *sftp, const char *path, hawser_attrs *attrs,
                              hawser_error *error)
{
    return get_attrs(sftp, HAWSER_SFTP_LSTAT, on_path(path, NULL), attrs, error);
}

hawser_code hawser_sftp_setstat(hawser_sftp *sftp, const char *path, const hawser_attrs *attrs,
                                hawser_error *error)
{
    return run(sftp, HAWSER_SFTP_SETSTAT, on_path(path, attrs), NULL, error);
}

hawser_code hawser_sftp_list(hawser_sftp *sftp, const char *path, hawser_entry **entries,
                             size_t *count, hawser_error *error)
{
    return get_entries(sftp, HAWSER_SFTP_LIST, path, entries, count, error);
}

hawser_code hawser_sftp_glob(hawser_sftp *sftp, const char *pattern, hawser_entry **entries,
                             size_t *count, hawser_error *error)
{
    return get_entries(sftp, HAWSER_SFTP_GLOB, pattern, entries, count, error);
}

hawser_code hawser_sftp_mkdir(hawser_sftp *sftp, const char *path, const hawser_attrs *attrs,
                              hawser_error *error)
{
    return run(sftp, HAWSER_SFTP_MKDIR, on_path(path, attrs), NULL, error);
}

hawser_code hawser_sftp_rmdir(hawser_sftp *sftp, const char *path, hawser_error *error)
{
    return run(sftp, HAWSER_SFTP_RMDIR, on_path(path, NULL), NULL, error);
}

hawser_code hawser_sftp_remove(hawser_sftp *sftp, const char *path, hawser_error *error)
{
    return run(sftp, HAWSER_SFTP_REMOVE, on_path(path, NULL), NULL, error);
}

hawser_code hawser_sftp_rename(hawser_sftp *sftp, const char *path, const char *target,
                               hawser_error *error)
{
    return run(sftp, HAWSER_SFTP_RENAME, on_paths(path, target), NULL, error);
}

hawser_code hawser_sftp_posix_rename(hawser_sftp *sftp, const char *path, const char *target,
                                     hawser_error *error)
{
    return run(sftp, HAWSER_SFTP_POSIX_RENAME, on_paths(path, target), NULL, error);
}

hawser_code hawser_sftp_symlink(hawser_sftp *sftp, const char *target, const char *path,
                                hawser_error *error)
{
    return run(sftp, HAWSER_SFTP_SYMLINK, on_paths(path, target), NULL, error);
}

hawser_code hawser_sftp_readlink(hawser_sftp *sftp, const char *path, char **target,
                                 hawser_error *error)
{
    return get_path(sftp, HAWSER_SFTP_READLINK, path, target, error);
}

hawser_code hawser_sftp_realpath(hawser_sftp *sftp, const char *path, char **resolved,
                                 hawser_error *error)
{
    return get_path(sftp, HAWSER_SFTP_REALPATH, path, resolved, error);
}

hawser_code hawser_sftp_expand_path(hawser_sftp *sftp, const char *path, char **resolved,
                                    hawser_error *error)
{
    return get_path(sftp, HAWSER_SFTP_EXPAND_PATH, path, resolved, error);
}

hawser_code hawser_sftp_statvfs(hawser_sftp *sftp, const char *path, hawser_space *space,
                                hawser_error *error)
{
    hawser_sftp_result result;
    hawser_code code = run(sftp, HAWSER_SFTP_STATVFS, on_path(path, NULL), &result, error);
    *space = result.space;
    return code;
}

hawser_code hawser_sftp_get_limits(hawser_sftp *sftp, hawser_sftp_limits *limits,
                                   hawser_error *error)
{
    hawser_sftp_result result;
    hawser_code code = run(sftp, HAWSER_SFTP_LIMITS, on_path(NULL, NULL), &result, error);
    *limits = result.limits;
    return code;
}
