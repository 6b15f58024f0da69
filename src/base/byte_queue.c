#include "base/byte_queue.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    SMALLEST_CHUNK_BYTES = 464,
    MERGE_BYTES = 4096,
    CACHED_BYTES = 6 * MIB,
    LEAST_TOUCHED_BYTES = 32 * KIB
};

struct chunk {
    struct chunk *next;
    size_t start, end, capacity;
    size_t touched; /* the furthest that it has been filled in its earlier lives */
    bool secret;
    char bytes[];
};

/* malloc hands full-size chunks back to the kernel, and faulting them in again would cost more
 * than the copy that fills them. Only touched pages count, as many streams each use a little. */
static struct {
    pthread_mutex_t lock;
    struct chunk *first;
    size_t bytes;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct chunk *chunk_new(size_t capacity, bool secret)
{
    struct chunk *chunk = NULL;
    if (capacity > BYTE_QUEUE_CHUNK_BYTES / 2 && capacity <= BYTE_QUEUE_CHUNK_BYTES) {
        capacity = BYTE_QUEUE_CHUNK_BYTES;
        pthread_mutex_lock(&cache.lock);
        if ((chunk = cache.first)) {
            cache.first = chunk->next;
            cache.bytes -= chunk->touched;
        }
        pthread_mutex_unlock(&cache.lock);
    }
    size_t touched = chunk ? chunk->touched : LEAST_TOUCHED_BYTES;
    if (!chunk)
        chunk = malloc(sizeof *chunk + capacity);
    if (chunk)
        *chunk = (struct chunk){.capacity = capacity, .touched = touched, .secret = secret};
    return chunk;
}

static void chunk_free(struct chunk *chunk)
{
    if (chunk->secret)
        explicit_bzero(chunk->bytes + chunk->start, chunk->end - chunk->start);
    if (chunk->capacity == BYTE_QUEUE_CHUNK_BYTES) {
        chunk->touched = MAX(chunk->touched, chunk->end);
        pthread_mutex_lock(&cache.lock);
        if (cache.bytes + chunk->touched <= CACHED_BYTES) {
            chunk->next = cache.first;
            cache.first = chunk;
            cache.bytes += chunk->touched;
            chunk = NULL;
        }
        pthread_mutex_unlock(&cache.lock);
    }
    free(chunk);
}

static size_t room_in_last(const struct byte_queue *queue)
{
    return queue->last ? queue->last->capacity - queue->last->end : 0;
}

static void link_chunk(struct byte_queue *queue, struct chunk *chunk)
{
    chunk->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = chunk;
    queue->last = chunk;
    queue->size += chunk->end - chunk->start;
}

static struct chunk *unlink_first(struct byte_queue *queue)
{
    struct chunk *chunk = queue->first;
    queue->first = chunk->next;
    if (!queue->first)
        queue->last = NULL;
    queue->size -= chunk->end - chunk->start;
    return chunk;
}

static void add_to_last(struct byte_queue *queue, const void *bytes, size_t size, bool secret)
{
    struct chunk *last = queue->last;
    memcpy(last->bytes + last->end, bytes, size);
    last->end += size;
    last->secret |= secret;
    queue->size += size;
}

/* Chunks grow with the queue, so a few bytes cost little and a bulk stream gets full ones. */
static struct chunk *chunk_for(const struct byte_queue *queue, size_t size, bool secret)
{
    size_t wanted = size >= 16 * KIB ? 4 * size : queue->size;
    return chunk_new(MAX(size, CLAMP(wanted, SMALLEST_CHUNK_BYTES, BYTE_QUEUE_CHUNK_BYTES)),
                     secret);
}

static bool add(struct byte_queue *queue, const char *bytes, size_t size, bool secret)
{
    size_t fits = MIN(size, room_in_last(queue));
    struct chunk *chunk = NULL;
    if (fits < size) {
        chunk = chunk_for(queue, size - fits, secret);
        if (!chunk)
            return false;
    }
    if (fits)
        add_to_last(queue, bytes, fits, secret);
    if (chunk) {
        link_chunk(queue, chunk);
        add_to_last(queue, bytes + fits, size - fits, secret);
    }
    return true;
}

bool byte_queue_add(struct byte_queue *queue, const void *bytes, size_t size)
{
    return add(queue, bytes, size, queue->secret);
}

void *byte_queue_reserve(struct byte_queue *queue, size_t size)
{
    assert(!queue->reserved);
    if (queue->last && size <= room_in_last(queue))
        return queue->last->bytes + queue->last->end;
    queue->reserved = chunk_for(queue, size, queue->secret);
    return queue->reserved ? queue->reserved->bytes : NULL;
}

/* Takes over a loose chunk. A few bytes are copied instead, so that they pin no large one. */
static void adopt(struct byte_queue *queue, struct chunk *chunk, bool sparse)
{
    size_t size = chunk->end - chunk->start;
    bool merge = sparse || (size <= MERGE_BYTES && queue->last);
    if (merge && add(queue, chunk->bytes + chunk->start, size, chunk->secret))
        chunk_free(chunk);
    else
        link_chunk(queue, chunk);
}

void byte_queue_commit(struct byte_queue *queue, size_t size)
{
    struct chunk *chunk = queue->reserved;
    queue->reserved = NULL;
    if (chunk) {
        assert(size <= chunk->capacity);
        chunk->end = size;
        adopt(queue, chunk, size == 0 || (chunk->capacity > 64 * KIB && size < 16 * KIB));
    } else if (size) {
        assert(size <= room_in_last(queue));
        queue->last->end += size;
        queue->last->secret |= queue->secret;
        queue->size += size;
    }
}

const void *byte_queue_front(const struct byte_queue *queue, size_t *size)
{
    const struct chunk *chunk = queue->first;
    *size = chunk ? chunk->end - chunk->start : 0;
    return chunk ? chunk->bytes + chunk->start : NULL;
}

int byte_queue_runs(const struct byte_queue *queue, struct iovec *runs, int count, size_t max_bytes)
{
    int used = 0;
    for (struct chunk *chunk = queue->first; chunk && used < count && max_bytes;
         chunk = chunk->next) {
        size_t size = MIN(max_bytes, chunk->end - chunk->start);
        runs[used++] = (struct iovec){chunk->bytes + chunk->start, size};
        max_bytes -= size;
    }
    return used;
}

size_t byte_queue_peek(const struct byte_queue *queue, void *out, size_t size)
{
    size_t copied = 0;
    for (const struct chunk *chunk = queue->first; chunk && copied < size; chunk = chunk->next) {
        size_t part = MIN(size - copied, chunk->end - chunk->start);
        memcpy((char *)out + copied, chunk->bytes + chunk->start, part);
        copied += part;
    }
    return copied;
}

void byte_queue_consume(struct byte_queue *queue, size_t size)
{
    assert(size <= queue->size);
    while (size && queue->first) {
        struct chunk *chunk = queue->first;
        if (size < chunk->end - chunk->start) {
            if (chunk->secret)
                explicit_bzero(chunk->bytes + chunk->start, size);
            chunk->start += size;
            queue->size -= size;
            return;
        }
        size -= chunk->end - chunk->start;
        chunk_free(unlink_first(queue));
    }
}

size_t byte_queue_move(struct byte_queue *to, struct byte_queue *from, size_t size)
{
    size_t moved = 0;
    while (from->first && moved < size) {
        struct chunk *chunk = unlink_first(from);
        moved += chunk->end - chunk->start;
        adopt(to, chunk, false);
    }
    return moved;
}

bool byte_queue_split(struct byte_queue *to, struct byte_queue *from, size_t size)
{
    assert(size <= from->size);
    size_t whole = 0;
    const struct chunk *cut = from->first;
    for (; cut && whole + cut->end - cut->start <= size; cut = cut->next)
        whole += cut->end - cut->start;

    struct byte_queue part = {0};
    if (cut && whole < size) {
        struct chunk *copy = chunk_new(size - whole, cut->secret);
        if (!copy)
            return false;
        link_chunk(&part, copy);
        add_to_last(&part, cut->bytes + cut->start, size - whole, cut->secret);
    }
    byte_queue_move(to, from, whole);
    byte_queue_consume(from, part.size);
    byte_queue_move(to, &part, part.size);
    return true;
}

void byte_queue_clear(struct byte_queue *queue)
{
    byte_queue_consume(queue, queue->size);
}
