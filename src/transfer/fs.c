#include "transfer/fs.h"

#include "base/error.h"

#include <fcntl.h>

const char *fs_call_verb(const struct fs_call *call)
{
    static const char *const verbs[] = {
        [FS_STAT] = "examine",
        [FS_LSTAT] = "examine",
        [FS_READLINK] = "read the link",
        [FS_REALPATH] = "resolve",
        [FS_SETSTAT] = "set the attributes of",
        [FS_MKDIR] = "make the folder",
        [FS_REMOVE] = "remove",
        [FS_SYMLINK] = "make the link",
        [FS_RENAME] = "rename a file to",
        [FS_REPLACE] = "rename a file to",
        [FS_OPEN] = "open",
        [FS_READ] = "read",
        [FS_WRITE] = "write",
        [FS_FSTAT] = "examine",
        [FS_FSETSTAT] = "set the attributes of",
        [FS_SYNC] = "flush",
        [FS_CLOSE] = "finish writing",
        [FS_WORK] = "use",
    };
    return call->op == FS_OPEN && call->flags & HAWSER_OPEN_CREATE ? "create" : verbs[call->op];
}

const char *fs_call_name(const struct fs_call *call)
{
    return call->shown ? call->shown : call->path;
}

void fs_call_complete(struct fs_call *call)
{
    if (!call->errno_value) {
        call->done(call, NULL);
        return;
    }
    hawser_error error;
    error_system(&error, call->errno_value, "cannot %s %s", fs_call_verb(call), fs_call_name(call));
    call->done(call, &error);
}

int fs_open_flags(unsigned flags)
{
    return O_CLOEXEC | O_NOCTTY | (flags & HAWSER_OPEN_WRITE ? O_WRONLY : O_RDONLY) |
           (flags & HAWSER_OPEN_CREATE ? O_CREAT : 0) |
           (flags & HAWSER_OPEN_TRUNCATE ? O_TRUNC : 0) |
           (flags & HAWSER_OPEN_EXCLUSIVE ? O_EXCL : 0) | (flags & FS_NO_FOLLOW ? O_NOFOLLOW : 0);
}
