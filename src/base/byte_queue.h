/* A FIFO of bytes in separate chunks, so that adding never moves what a pending write points at,
 * and whole chunks pass between queues without a copy. A zeroed queue is empty, an empty one holds
 * no memory, and a queue may be moved by assignment. */
#ifndef BASE_BYTE_QUEUE_H
#define BASE_BYTE_QUEUE_H

#include "base/util.h"

#include <stdbool.h>
#include <sys/uio.h>

/* Eight of the 32,758-byte packets that libssh writes to OpenSSH, so none goes out part full. It
 * also holds the largest SFTP write that OpenSSH takes, with its header. */
#define BYTE_QUEUE_CHUNK_BYTES ((size_t)8 * 32758)

struct byte_queue {
    struct chunk *first, *last;
    struct chunk *reserved;
    size_t size;
    bool secret; /* bytes added here are wiped when consumed, whichever queue they are in by then */
};

/* False for lack of memory, with nothing added. */
MUST_CHECK bool byte_queue_add(struct byte_queue *queue, const void *bytes, size_t size);

/* Room for `size` contiguous bytes, or NULL. Fill some, then commit those, even if they are none,
 * before any other call on the queue. */
void *byte_queue_reserve(struct byte_queue *queue, size_t size);
void byte_queue_commit(struct byte_queue *queue, size_t size);

/* The first contiguous run; NULL and 0 if the queue is empty. */
const void *byte_queue_front(const struct byte_queue *queue, size_t *size);
/* Describes up to `count` runs that cover at most `max_bytes`, and returns how many. */
int byte_queue_runs(const struct byte_queue *queue, struct iovec *runs, int count,
                    size_t max_bytes);
/* Copies up to `size` bytes without consuming them, and returns how many. */
size_t byte_queue_peek(const struct byte_queue *queue, void *out, size_t size);
void byte_queue_consume(struct byte_queue *queue, size_t size);

/* Moves whole chunks until at least `size` bytes have gone or `from` is empty, and returns how
 * many did. Cannot fail. Small chunks are merged, so memory stays in step with the bytes held. */
size_t byte_queue_move(struct byte_queue *to, struct byte_queue *from, size_t size);
/* Moves exactly `size` bytes, which `from` must hold, copying at most part of one chunk. False
 * for lack of memory, with nothing moved. */
MUST_CHECK bool byte_queue_split(struct byte_queue *to, struct byte_queue *from, size_t size);

void byte_queue_clear(struct byte_queue *queue);

#endif
