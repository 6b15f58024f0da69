/* One pass over the config's files and all that they include. */
#include "base/error.h"
#include "route/expand.h"
#include "route/pattern.h"

#include <glob.h>
#include <stdlib.h>

#define SYSTEM_FOLDER "/etc/ssh"

enum { INCLUDE_MAX_DEPTH = 16, INCLUDE_MAX_FILES = 100000 };

struct place {
    bool personal; /* the user's own config, not the system's */
    bool live;     /* or included from a block that does not apply */
    unsigned depth;
};

static hawser_code walk(struct lookup *lookup, const struct config_file *file, struct place place);

static void release_file(void *file)
{
    config_file_free(file);
    free(file);
}

static void release_paths(void *paths)
{
    strings_free(paths);
    free(paths);
}

static hawser_code load(struct lookup *lookup, const char *path, struct config_file **file)
{
    hawser_config *config = lookup->config;
    if ((*file = cache_find(&config->files, path)))
        return HAWSER_OK;
    if (!(*file = calloc(1, sizeof **file)))
        return error_no_memory(lookup->error);
    hawser_code code = config_file_read(*file, path, config->account.name, lookup->error);
    if (code) {
        release_file(*file);
        return code;
    }
    return cache_add(&config->files, path, *file, release_file) ? HAWSER_OK
                                                                : error_no_memory(lookup->error);
}

static hawser_code walk_path(struct lookup *lookup, const char *path, struct place place)
{
    struct config_file *file;
    hawser_code code = load(lookup, path, &file);
    if (code)
        return code;
    bool named = lookup->config->path && !place.depth;
    if (named && file->missing)
        return error_set(lookup->error, HAWSER_E_CONFIG, "the config file %s does not exist", path);
    if (file->exposed && !named && (place.personal || place.depth))
        return error_set(lookup->error, HAWSER_E_CONFIG,
                         "bad owner or permissions on %s: it must be yours or root's, and not "
                         "writable by others (chmod go-w)",
                         path);
    return walk(lookup, file, place);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* In the order of their bytes, whatever the locale. NULL for lack of memory. */
static const struct strings *find_paths(hawser_config *config, const char *pattern)
{
    struct strings *paths = cache_find(&config->globs, pattern);
    if (paths || !(paths = calloc(1, sizeof *paths)))
        return paths;
    glob_t found = {0};
    bool good = glob(pattern, GLOB_NOSORT, NULL, &found) != GLOB_NOSPACE &&
                strings_add_all(paths, &(struct strings){found.gl_pathv, found.gl_pathc});
    globfree(&found);
    if (!good) {
        release_paths(paths);
        return NULL;
    }
    if (paths->count)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
    return cache_add(&config->globs, pattern, paths, release_paths) ? paths : NULL;
}

/* Leaves `*paths` alone if the pattern can name nothing. */
static hawser_code find_included(struct lookup *lookup, const char *word, struct place place,
                                 const struct strings **paths)
{
    const char *home = lookup->config->account.home;
    if (*word == '~' && !place.personal)
        return error_set(lookup->error, HAWSER_E_CONFIG,
                         "the system's config may not include a path with ~");
    char *path;
    hawser_code code = expand(lookup, word, EXPAND_PATH, &path);
    /* Like ssh, pass over a path whose variable is not set. */
    if (code)
        return code == HAWSER_E_CONFIG && strstr(word, "${") ? HAWSER_OK : code;
    if (*path == '/' || home || !place.personal) {
        struct buffer pattern = {0};
        if (*path != '/')
            buffer_printf(&pattern, "%s/", place.personal ? home : SYSTEM_FOLDER);
        buffer_printf(&pattern, "%s%s", *path != '/' && place.personal ? ".ssh/" : "", path);
        if (pattern.failed || !(*paths = find_paths(lookup->config, pattern.data)))
            code = error_no_memory(lookup->error);
        buffer_free(&pattern);
    }
    free(path);
    return code;
}

static hawser_code include(struct lookup *lookup, const struct directive *directive,
                           struct place place)
{
    for (size_t word = 0; word < directive->values.count; word++) {
        const struct strings *paths = &(struct strings){0};
        hawser_code code = find_included(lookup, directive->values.items[word], place, &paths);
        if (!code && paths->count && place.depth > INCLUDE_MAX_DEPTH)
            code = error_set(lookup->error, HAWSER_E_LIMIT,
                             "Include goes over %d files deep; does a file include itself?",
                             INCLUDE_MAX_DEPTH);
        if (!code && (lookup->includes += (unsigned)paths->count) > INCLUDE_MAX_FILES)
            code = error_set(lookup->error, HAWSER_E_LIMIT, "over %d files are included",
                             INCLUDE_MAX_FILES);
        if (code)
            return directive_blame(directive, code, lookup->error);
        for (size_t i = 0; i < paths->count; i++)
            if ((code = walk_path(lookup, paths->items[i], place)))
                return code;
    }
    return HAWSER_OK;
}

hawser_code lookup_apply(struct lookup *lookup, const struct directive *directive)
{
    if (directive->setting == SET_UNKNOWN) {
        const char *ignored = settings_get(lookup->settings, SET_IGNORE_UNKNOWN);
        const char *name = directive->values.items[0];
        if (ignored && pattern_list_matches(ignored, name, true))
            return HAWSER_OK;
        return error_set(lookup->error, HAWSER_E_CONFIG,
                         "bad configuration option \"%s\"; correct it, or name it in an earlier "
                         "IgnoreUnknown",
                         name);
    }
    if (!lookup->settings->values[directive->setting].count)
        lookup->origins[directive->setting] = directive;
    return settings_apply(lookup->settings, directive, lookup->error);
}

static hawser_code walk(struct lookup *lookup, const struct config_file *file, struct place place)
{
    bool active = place.live;
    hawser_code code = HAWSER_OK;
    for (size_t i = 0; i < file->count && !code; i++) {
        const struct directive *line = &file->directives[i];
        if (line->setting == SET_INCLUDE)
            code = include(lookup, line, (struct place){place.personal, active, place.depth + 1});
        else if (line->setting == SET_HOST || line->setting == SET_MATCH)
            code = directive_blame(line, lookup_match(lookup, line, place.live, &active),
                                   lookup->error);
        else if (active || line->setting == SET_UNKNOWN)
            code = directive_blame(line, lookup_apply(lookup, line), lookup->error);
    }
    return code;
}

hawser_code lookup_read_files(struct lookup *lookup)
{
    const hawser_config *config = lookup->config;
    const struct place personal = {.personal = true, .live = true};
    if (config->by_hand || (config->path && strcasecmp(config->path, "none") == 0))
        return HAWSER_OK;
    if (config->path)
        return walk_path(lookup, config->path, personal);
    hawser_code code = HAWSER_OK;
    if (config->account.home) {
        struct buffer path = {0};
        buffer_printf(&path, "%s/.ssh/config", config->account.home);
        code =
            path.failed ? error_no_memory(lookup->error) : walk_path(lookup, path.data, personal);
        buffer_free(&path);
        /* Like ssh, do without a config in a home folder that is closed to us. */
        if (code == HAWSER_E_PERMISSION && !lookup->includes)
            code = HAWSER_OK;
    }
    return code ? code
                : walk_path(lookup, SYSTEM_FOLDER "/ssh_config", (struct place){.live = true});
}
