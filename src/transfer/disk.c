#include "transfer/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ENTRIES_AT_ONCE = 256, RUNS_AT_ONCE = 16 };

/* SFTP's times are unsigned and 32 bits wide. */
static uint32_t seconds_of(time_t time)
{
    return (uint32_t)CLAMP(time, 0, (time_t)UINT32_MAX);
}

static struct attrs attrs_of(const struct stat *status)
{
    return (struct attrs){
        .has = HAWSER_ATTR_SIZE | HAWSER_ATTR_OWNER | HAWSER_ATTR_MODE | HAWSER_ATTR_TIMES,
        .size_bytes = (uint64_t)status->st_size,
        .mode = status->st_mode,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .atime = seconds_of(status->st_atime),
        .mtime = seconds_of(status->st_mtime),
        .mtime_ns = (uint32_t)status->st_mtim.tv_nsec,
    };
}

static int errno_of(long result)
{
    return result < 0 ? errno : 0;
}

static int examine(struct fs_call *call)
{
    struct stat status;
    int result = call->op == FS_FSTAT  ? fstat(call->file->fd, &status)
                 : call->op == FS_STAT ? stat(call->path, &status)
                                       : lstat(call->path, &status);
    if (result == 0)
        call->attrs = attrs_of(&status);
    return errno_of(result);
}

static int read_link(struct fs_call *call)
{
    char text[PATH_MAX];
    ssize_t size = readlink(call->path, text, sizeof text);
    if (size < 0)
        return errno;
    if ((size_t)size == sizeof text)
        return ENAMETOOLONG;
    call->text = strndup(text, (size_t)size);
    return call->text ? 0 : ENOMEM;
}

static int set_attrs(int fd, const struct attrs *attrs)
{
    const struct timespec times[] = {{.tv_sec = attrs->atime}, {.tv_sec = attrs->mtime}};
    if ((attrs->has & HAWSER_ATTR_SIZE && ftruncate(fd, (off_t)attrs->size_bytes) < 0) ||
        (attrs->has & HAWSER_ATTR_OWNER && fchown(fd, attrs->uid, attrs->gid) < 0) ||
        (attrs->has & HAWSER_ATTR_MODE && fchmod(fd, attrs->mode) < 0) ||
        (attrs->has & HAWSER_ATTR_TIMES && futimens(fd, times) < 0))
        return errno;
    return 0;
}

static int set_attrs_by_path(const struct fs_call *call)
{
    int fd = open(call->path, fs_open_flags(call->flags) | O_NONBLOCK);
    if (fd < 0)
        return errno;
    int number = set_attrs(fd, &call->attrs);
    close(fd);
    return number;
}

/* Without O_NONBLOCK, a file that has become a pipe since it was examined would hang the open. */
static int open_file(struct fs_call *call)
{
    call->file->fd = open(call->path, fs_open_flags(call->flags) | O_NONBLOCK, call->attrs.mode);
    return call->file->open_errno = errno_of(call->file->fd);
}

static int read_file(struct fs_call *call)
{
    void *room = byte_queue_reserve(&call->data, call->size);
    if (!room)
        return ENOMEM;
    ssize_t size = pread(call->file->fd, room, call->size, (off_t)call->offset);
    int number = errno_of(size);
    byte_queue_commit(&call->data, (size_t)MAX(size, 0));
    call->end = size == 0;
    return number;
}

static int write_file(struct fs_call *call)
{
    for (uint64_t offset = call->offset; call->data.size;) {
        struct iovec runs[RUNS_AT_ONCE];
        int count = byte_queue_runs(&call->data, runs, RUNS_AT_ONCE, SIZE_MAX);
        ssize_t size = pwritev(call->file->fd, runs, count, (off_t)offset);
        if (size <= 0)
            return size ? errno : ENOSPC;
        byte_queue_consume(&call->data, (size_t)size);
        offset += (size_t)size;
    }
    return 0;
}

int disk_execute(struct fs_call *call)
{
    if (call->op > FS_OPEN && call->op <= FS_CLOSE && call->file->open_errno)
        return call->file->open_errno;
    switch (call->op) {
    case FS_STAT:
    case FS_LSTAT:
    case FS_FSTAT:
        return examine(call);
    case FS_READLINK:
        return read_link(call);
    case FS_REALPATH:
        call->text = realpath(call->path, NULL);
        return call->text ? 0 : errno;
    case FS_SETSTAT:
        return set_attrs_by_path(call);
    case FS_MKDIR:
        return errno_of(mkdir(call->path, call->attrs.mode));
    case FS_REMOVE:
        return errno_of(unlink(call->path));
    case FS_SYMLINK:
        return errno_of(symlink(call->other, call->path));
    case FS_RENAME:
    case FS_REPLACE:
        return errno_of(rename(call->path, call->other));
    case FS_OPEN:
        return open_file(call);
    case FS_READ:
        return read_file(call);
    case FS_WRITE:
        return write_file(call);
    case FS_FSETSTAT:
        return set_attrs(call->file->fd, &call->attrs);
    case FS_SYNC:
        return errno_of(fsync(call->file->fd));
    case FS_CLOSE:
        return errno_of(close(call->file->fd));
    case FS_WORK:
        call->work(call);
        break;
    }
    return 0;
}

/* An entry that cannot be examined is passed on without attributes, to fail by its own name. */
static void add_entry(DIR *folder, const char *name, struct buffer *entries)
{
    struct stat status;
    struct attrs attrs = {0};
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return;
    if (fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        attrs = attrs_of(&status);
    else if (errno == ENOENT)
        return;
    buffer_add(entries, &attrs, sizeof attrs);
    buffer_add(entries, name, strlen(name) + 1);
}

int disk_list(const char *path, DIR **folder, struct buffer *entries)
{
    if (!*folder)
        *folder = opendir(path);
    if (!*folder)
        return errno;
    for (int count = 0; count < ENTRIES_AT_ONCE; count++) {
        errno = 0;
        const struct dirent *entry = entries->failed ? NULL : readdir(*folder);
        if (!entry) {
            int number = errno;
            closedir(*folder);
            *folder = NULL;
            return entries->failed ? ENOMEM : number;
        }
        add_entry(*folder, entry->d_name, entries);
    }
    return 0;
}
