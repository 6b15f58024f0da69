#include "share/shelf.h"

#include "base/linux.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PLACES = 12 };

struct shelf_memory {
    struct place {
        _Alignas(64) char bytes[BYTE_QUEUE_CHUNK_BYTES];
        atomic_uint filled;
    } places[PLACES];
};

static bool map(struct shelf *shelf, int fd)
{
    struct stat status;
    if (shelf->memory || fstat(fd, &status) != 0 || status.st_size != sizeof *shelf->memory)
        return false;
    void *memory = mmap(NULL, sizeof *shelf->memory, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    shelf->memory = memory == MAP_FAILED ? NULL : memory;
    return shelf->memory != NULL;
}

int shelf_create(struct shelf *shelf)
{
    int fd = linux_shared_memory(sizeof *shelf->memory);
    if (fd < 0 || map(shelf, fd))
        return fd;
    close(fd);
    return -1;
}

bool shelf_attach(struct shelf *shelf, int fd)
{
    if (fd < 0)
        return false;
    bool mapped = map(shelf, fd);
    close(fd);
    return mapped;
}

void shelf_close(struct shelf *shelf)
{
    if (shelf->memory)
        munmap(shelf->memory, sizeof *shelf->memory);
    *shelf = (struct shelf){0};
}

static struct place *next_place(struct shelf *shelf, size_t size, bool filled)
{
    struct place *place = shelf->memory ? &shelf->memory->places[shelf->next % PLACES] : NULL;
    if (!place || size > sizeof place->bytes || (place->filled != 0) != filled)
        return NULL;
    shelf->next++;
    return place;
}

bool shelf_put(struct shelf *shelf, struct byte_queue *from, size_t size)
{
    struct place *place = next_place(shelf, size, false);
    if (!place)
        return false;
    byte_queue_consume(from, byte_queue_peek(from, place->bytes, size));
    place->filled = 1;
    return true;
}

bool shelf_take(struct shelf *shelf, void *to, size_t size, bool wipe)
{
    struct place *place = next_place(shelf, size, true);
    if (!place)
        return false;
    memcpy(to, place->bytes, size);
    if (wipe)
        explicit_bzero(place->bytes, size);
    place->filled = 0;
    return true;
}
