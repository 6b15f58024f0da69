#ifndef HAWSER_SFTP_H
#define HAWSER_SFTP_H

#include <hawser/client.h>

enum {
    HAWSER_ATTR_SIZE = 1,
    HAWSER_ATTR_OWNER = 2, /* uid and gid */
    HAWSER_ATTR_MODE = 4,
    HAWSER_ATTR_TIMES = 8, /* atime and mtime */
};

/* All that SFTP version 3 knows of a file. A field that `has` does not name is 0. */
typedef struct hawser_attrs {
    uint32_t has;
    uint32_t mode; /* as st_mode, though a server may leave out the type */
    uint64_t size_bytes;
    uint32_t uid, gid;
    uint32_t atime, mtime; /* seconds since 1970 */
} hawser_attrs;

enum {
    HAWSER_OPEN_READ = 1,
    HAWSER_OPEN_WRITE = 2,
    HAWSER_OPEN_APPEND = 4,
    HAWSER_OPEN_CREATE = 8,
    HAWSER_OPEN_TRUNCATE = 16,
    HAWSER_OPEN_EXCLUSIVE = 32,
};

/* As struct statvfs. */
typedef struct hawser_space {
    uint64_t block_bytes; /* the unit of the next three */
    uint64_t blocks, blocks_free, blocks_available;
    uint64_t files, files_free, files_available;
    uint64_t max_name_bytes;
    bool read_only;
} hawser_space;

#endif
