/* The words that name files: a local path, or scp's DEST:PATH. */
#ifndef CLI_PLACE_H
#define CLI_PLACE_H

#include <stdbool.h>
#include <stddef.h>

struct place {
    const char *word;
    char *destination; /* NULL for this machine, and "" for each of many hosts */
    char *path;
};

/* Reads the words that follow a command's options. NULL once it has called usage_error. */
struct place *places_parse(int argc, char **argv, bool many_hosts);
void places_free(struct place *places, size_t count);
bool places_share_host(const struct place *left, const struct place *right);

/* Each gives a string to free. */
char *place_join(const char *folder, const char *name);
/* Without the slashes that end it, unless it has nothing else. */
char *place_trim(const char *path);

/* The last component of a trimmed path; "" for the root. */
const char *place_name(const char *path);

#endif
