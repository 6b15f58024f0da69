#include "hosts.h"

#include "host_list.h"
#include "lines.h"
#include "output.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct loader {
    struct hosts *hosts;
    void *seen; /* a tsearch tree of the names */
    size_t offered;
};

bool hosts_given(const struct hosts *hosts)
{
    return hosts->files.count || hosts->lists.count;
}

bool hosts_use_stdin(const struct hosts *hosts)
{
    for (size_t i = 0; i < hosts->files.count; i++) {
        if (strcmp(hosts->files.items[i], "-") == 0)
            return true;
    }
    return false;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

static const char *add_host(void *user, const char *name)
{
    struct loader *loader = user;
    struct hosts *hosts = loader->hosts;
    if (++loader->offered > MAX_HOSTS)
        return "there are more than 100000 hosts; split them over several runs";
    if (tfind(name, &loader->seen, compare_names))
        return NULL;
    hosts->names = grow(hosts->names, hosts->count, sizeof *hosts->names);
    hosts->names[hosts->count] = must(strdup(name));
    must(tsearch(hosts->names[hosts->count++], &loader->seen, compare_names));
    return NULL;
}

/* Unlike in a list, a second word is a fault: it may be a user or a port, meant for another tool.
 */
static const char *add_line(struct loader *loader, char *line)
{
    /* Text that is pasted from a web page brings no-break spaces. */
    for (char *space = line; (space = strstr(space, "\xc2\xa0"));)
        memset(space, ' ', 2);
    line[strcspn(line, "#")] = '\0';
    for (const char *at = line + strspn(line, " \t"); *at; at += strspn(at, " \t")) {
        at += strcspn(at, " \t");
        char next = at[strspn(at, " \t")];
        if (next && next != ',' && at[-1] != ',')
            return "give one DEST on each line, such as web1, ann@web1 or ssh://ann@web1:2222";
    }
    return host_list_expand(line, add_host, loader);
}

static bool add_file(struct loader *loader, const char *path)
{
    struct lines *lines = lines_open(path);
    enum line_result result = LINE_FAILED;
    for (char *line; lines && (result = lines_read(lines, &line)) == LINE_READY;) {
        const char *fault = add_line(loader, line);
        if (fault) {
            lines_complain(lines, fault);
            break;
        }
    }
    lines_close(lines);
    return result == LINE_END;
}

static bool add_all(struct loader *loader)
{
    const struct hosts *hosts = loader->hosts;
    for (size_t i = 0; i < hosts->lists.count; i++) {
        const char *fault = host_list_expand(hosts->lists.items[i], add_host, loader);
        if (fault) {
            usage_error("-H %.200s: %s", hosts->lists.items[i], fault);
            return false;
        }
    }
    for (size_t i = 0; i < hosts->files.count; i++) {
        if (!add_file(loader, hosts->files.items[i]))
            return false;
    }
    if (!hosts->count)
        say_error("the list of hosts is empty");
    return hosts->count;
}

static bool cannot_write(const char *path)
{
    say_error("cannot write %s: %s", path, strerror(errno));
    return false;
}

static bool write_failed(const struct hosts *hosts)
{
    bool is_stdout = strcmp(hosts->failed_to, "-") == 0;
    FILE *file = is_stdout ? NULL : fopen(hosts->failed_to, "we");
    if (!file && !is_stdout)
        return cannot_write(hosts->failed_to);
    for (size_t i = 0; i < hosts->count; i++) {
        if (hosts->succeeded[i])
            continue;
        if (file)
            (void)fprintf(file, "%s\n", hosts->names[i]);
        else
            output_printf(STDOUT_FILENO, "%s\n", hosts->names[i]);
    }
    bool whole = !file || !ferror(file);
    whole &= !file || fclose(file) == 0;
    return whole || cannot_write(hosts->failed_to);
}

/* Leaves an old file as it is, since it may be the list itself. A new one begins with every host,
 * so that a run that is killed does not look as if none had failed. */
static bool check_failed_to(const struct hosts *hosts, bool json)
{
    if (!hosts->failed_to)
        return true;
    if (strcmp(hosts->failed_to, "-") == 0) {
        if (json)
            usage_error("--json needs standard output to itself, so give --failed-to a file");
        return !json;
    }
    if (access(hosts->failed_to, W_OK) == 0)
        return true;
    return errno == ENOENT ? write_failed(hosts) : cannot_write(hosts->failed_to);
}

static void free_hosts(struct hosts *hosts)
{
    for (size_t i = 0; i < hosts->count; i++)
        free(hosts->names[i]);
    free(hosts->names);
    free(hosts->succeeded);
    free(hosts->files.items);
    free(hosts->lists.items);
    *hosts = (struct hosts){0};
}

bool hosts_load(struct hosts *hosts, bool json)
{
    struct loader loader = {hosts};
    bool loaded = add_all(&loader);
    for (size_t i = 0; i < hosts->count; i++)
        tdelete(hosts->names[i], &loader.seen, compare_names);
    hosts->succeeded = must(calloc(hosts->count + 1, sizeof *hosts->succeeded));
    if (!hosts->parallel)
        hosts->parallel = DEFAULT_PARALLEL_HOSTS;
    if (loaded && check_failed_to(hosts, json))
        return true;
    free_hosts(hosts);
    return false;
}

bool hosts_next(struct hosts *hosts, size_t *index)
{
    if (hosts->next == hosts->count || (hosts->running >= hosts->parallel && !hosts->halted))
        return false;
    hosts->running++;
    *index = hosts->next++;
    return true;
}

void hosts_finish(struct hosts *hosts, size_t index, bool succeeded)
{
    hosts->succeeded[index] = succeeded;
    hosts->running--;
    hosts->finished++;
    hosts->failures += !succeeded;
    hosts->halted |= hosts->max_failures && hosts->failures >= hosts->max_failures;
}

bool hosts_done(const struct hosts *hosts)
{
    return hosts->finished == hosts->count;
}

int hosts_close(struct hosts *hosts)
{
    bool recorded = !hosts->failed_to || write_failed(hosts);
    bool succeeded = recorded && hosts_done(hosts) && !hosts->failures;
    free_hosts(hosts);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
