/* Work on many hosts: the list, the rolling limits and the record of who failed.
 *
 *     if (!hosts_load(&hosts, json)) return EXIT_USAGE;
 *     while (!hosts_done(&hosts)) {
 *         for (size_t index; hosts_next(&hosts, &index);)
 *             hosts.halted ? report it as not started : start it;   both end in hosts_finish
 *         session_wait(...);                                        unless hosts_done
 *     }
 *     return hosts_close(&hosts);
 */
#ifndef CLI_HOSTS_H
#define CLI_HOSTS_H

#include "options.h"

enum { MAX_HOSTS = 100000, DEFAULT_PARALLEL_HOSTS = 64 };

struct hosts {
    /* From the options. */
    struct words files, lists;
    unsigned parallel, max_failures;
    const char *failed_to;

    /* Each DEST once, in the order given. */
    char **names;
    size_t count;
    size_t running, finished, failures;
    /* Too many have failed, so start no more. Set it on an interrupt, too. */
    bool halted;
    /* Private. */
    bool *succeeded;
    size_t next;
};

/* Entries for a command's table of options, given a static `struct hosts`. */
/* clang-format off */
#define HOSTS_OPTIONS(hosts_)                                                                      \
    {'H', NULL, "LIST", "many hosts, such as a,b,web[01-20]", .words = &(hosts_).lists},           \
    {0, "hosts", "FILE", "many hosts, one DEST a line", .words = &(hosts_).files},                 \
    {0, "parallel", "N", "hosts at once (default 64)", .number = &(hosts_).parallel, .least = 1},  \
    {0, "max-failures", "N", "start no more after N failures",                                     \
     .number = &(hosts_).max_failures, .least = 1},                                                \
    {0, "failed-to", "FILE", "write the hosts that did not succeed", .text = &(hosts_).failed_to}
/* clang-format on */

/* -H or --hosts was given. */
bool hosts_given(const struct hosts *hosts);
/* The list comes from standard input, which is then used up. */
bool hosts_use_stdin(const struct hosts *hosts);

/* Reads the list. False, once reported, if it is bad or empty, or --failed-to cannot be written. */
bool hosts_load(struct hosts *hosts, bool json);
/* The next host, if --parallel leaves room for it. Once halted, it gives all the rest. */
bool hosts_next(struct hosts *hosts, size_t *index);
/* Once for each index that hosts_next gave. */
void hosts_finish(struct hosts *hosts, size_t index, bool succeeded);
bool hosts_done(const struct hosts *hosts);
/* Writes --failed-to and frees the list. Returns the exit status: 0 if all succeeded, else 1. */
int hosts_close(struct hosts *hosts);

#endif
