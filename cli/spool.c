#include "spool.h"

#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE_BYTES = 128 * 1024, SEGMENT_BYTES = 16 * 1024 * 1024, MEMORY_SEGMENTS = 2 };

struct segment {
    char *memory;
    int fd; /* if there is no memory */
};

struct spool {
    off_t origin; /* -1 unless standard input is a regular file */
    uint64_t size;
    bool ended, failed;
    struct segment *segments;
    size_t forgotten, count, in_memory;
    char piece[PIECE_BYTES];
};

struct spool *spool_open(void)
{
    struct spool *spool = must(calloc(1, sizeof *spool));
    struct stat status;
    bool regular = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    spool->origin = regular ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    return spool;
}

static void fail(struct spool *spool, const char *verb, const char *advice)
{
    say_error("cannot %s standard input: %s%s", verb, strerror(errno), advice);
    spool->failed = true;
}

int open_unnamed(void)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/hawser-XXXXXX", folder && *folder ? folder : "/var/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static bool store(struct spool *spool, size_t size)
{
    size_t at = spool->size % SEGMENT_BYTES;
    if (!at) {
        struct segment added = {NULL, -1};
        if (spool->in_memory < MEMORY_SEGMENTS)
            added.memory = must(malloc(SEGMENT_BYTES));
        else if ((added.fd = open_unnamed()) < 0)
            return false;
        spool->in_memory += added.memory != NULL;
        spool->segments = grow(spool->segments, spool->count, sizeof added);
        spool->segments[spool->count++] = added;
    }
    const struct segment *last = &spool->segments[spool->count - 1];
    if (last->memory)
        memcpy(last->memory + at, spool->piece, size);
    for (size_t stored = 0; !last->memory && stored < size;) {
        ssize_t put = write(last->fd, spool->piece + stored, size - stored);
        if (put < 0)
            return false;
        stored += (size_t)put;
    }
    spool->size += size;
    return true;
}

void spool_fill(struct spool *spool)
{
    size_t room = SEGMENT_BYTES - spool->size % SEGMENT_BYTES;
    ssize_t got = read(STDIN_FILENO, spool->piece, MIN(room, PIECE_BYTES));
    spool->ended = got == 0;
    if (got < 0 && errno != EINTR && errno != EAGAIN)
        fail(spool, "read", "");
    if (got > 0 && !store(spool, (size_t)got))
        fail(spool, "keep a copy of", "; redirect it from a file, or set TMPDIR");
}

ssize_t spool_read(struct spool *spool, uint64_t offset, const void **bytes)
{
    ssize_t got;
    *bytes = spool->piece;
    if (spool->failed)
        return SPOOL_FAILED;
    if (spool->origin >= 0) {
        got = pread(STDIN_FILENO, spool->piece, PIECE_BYTES, spool->origin + (off_t)offset);
    } else if (offset == spool->size) {
        return spool->ended ? 0 : SPOOL_WAIT;
    } else {
        const struct segment *segment = &spool->segments[offset / SEGMENT_BYTES];
        size_t at = offset % SEGMENT_BYTES, size = MIN(spool->size - offset, SEGMENT_BYTES - at);
        if (segment->memory) {
            *bytes = segment->memory + at;
            return (ssize_t)size;
        }
        got = pread(segment->fd, spool->piece, MIN(size, PIECE_BYTES), (off_t)at);
    }
    if (got < 0)
        fail(spool, "read", "");
    return got < 0 ? SPOOL_FAILED : got;
}

void spool_forget(struct spool *spool, uint64_t offset)
{
    for (; spool->forgotten < MIN(spool->count, offset / SEGMENT_BYTES); spool->forgotten++) {
        const struct segment *segment = &spool->segments[spool->forgotten];
        if (segment->memory) {
            explicit_bzero(segment->memory,
                           MIN(SEGMENT_BYTES, spool->size - spool->forgotten * SEGMENT_BYTES));
            free(segment->memory);
            spool->in_memory--;
        } else {
            close(segment->fd);
        }
    }
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    spool_forget(spool, UINT64_MAX);
    explicit_bzero(spool->piece, sizeof spool->piece);
    free(spool->segments);
    free(spool);
}
