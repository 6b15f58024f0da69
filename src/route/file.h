/* A parsed ssh_config file. */
#ifndef ROUTE_FILE_H
#define ROUTE_FILE_H

#include "route/directive.h"

enum { CONFIG_FILE_MAX_BYTES = 16 * 1024 * 1024 };

/* A zeroed one is empty. */
struct config_file {
    char *path;
    struct directive *directives;
    size_t count, capacity;
    bool missing;
    bool exposed; /* someone else may have written it */
};

/* Takes the directive's values over, whatever the result. False for lack of memory. */
MUST_CHECK bool config_file_insert(struct config_file *file, size_t index,
                                   struct directive *directive);

/* Adds the lines of `text`, which it changes, and which has a NUL after its `size` bytes. */
hawser_code config_file_parse(struct config_file *file, char *text, size_t size,
                              hawser_error *error);

/* Fills a zeroed file, which the caller frees whatever the result. One that does not exist is
 * `missing`, not an error. */
hawser_code config_file_read(struct config_file *file, const char *path, const char *user,
                             hawser_error *error);

void config_file_free(struct config_file *file);

#endif
