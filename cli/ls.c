/* `hawser ls`. Folders are fetched side by side, a bounded way ahead, and printed in order. */
#include "command.h"
#include "ls_line.h"
#include "output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FETCHING = 128, MAX_AHEAD = 1024, MAX_AHEAD_ENTRIES = 200000, MAX_LOOKUPS = 256 };

static struct ls_style style;
static bool show_hidden, as_files, recursive;
static const char *user;

/* The lines of one folder, or the line of one file that was named. */
struct block {
    struct block *next;
    unsigned depth;
    bool started, ready;
    size_t pending, cursor;
    hawser_entry self;
    hawser_entry *listing;
    hawser_error *self_error, *error;
    hawser_entry *entries; /* `listing` or `self` */
    size_t count;
    char **link_targets; /* one for each entry, if any is wanted */
    char path[];
};

struct lister {
    struct remote remote;
    bool begun;
    struct block *first;
    size_t fetching, ahead, ahead_entries;
};

/* What an entry lacks is asked for by name. */
struct lookup {
    struct block *block;
    size_t index;
};

static struct block *insert_block(struct remote *remote, struct block **link, const char *path,
                                  unsigned depth)
{
    size_t size = strlen(path) + 1;
    struct block *block = remote_alloc(remote, sizeof *block + size);
    memcpy(block->path, path, size);
    block->depth = depth;
    block->self = (hawser_entry){.name = block->path, .long_name = ""};
    block->next = *link;
    *link = block;
    return block;
}

static bool is_shown(const struct block *block, const hawser_entry *entry)
{
    return show_hidden || entry == &block->self || entry->name[0] != '.';
}

static char *path_of(const struct block *block, const hawser_entry *entry)
{
    bool bare = entry == &block->self || strcmp(block->path, ".") == 0;
    return place_join(bare ? "" : block->path, entry->name);
}

static void add_subfolders(struct remote *remote, struct block *block)
{
    struct block **link = &block->next;
    for (size_t i = 0; block->entries != &block->self && i < block->count; i++) {
        if (!S_ISDIR(block->entries[i].attrs.mode) || !is_shown(block, &block->entries[i]))
            continue;
        char *path = path_of(block, &block->entries[i]);
        link = &insert_block(remote, link, path, block->depth + 1)->next;
        free(path);
    }
}

static hawser_error *copy_error(const hawser_error *error)
{
    return error ? memcpy(must(malloc(sizeof *error)), error, sizeof *error) : NULL;
}

static void look_up_entries(struct remote *remote, struct block *block);

static void end_lookup(struct remote *remote, struct lookup *lookup, const hawser_error *error)
{
    struct block *block = lookup->block;
    if (error && error->code != HAWSER_E_NOT_FOUND && !block->error)
        block->error = copy_error(error);
    remote_free(lookup);
    block->pending--;
    look_up_entries(remote, block);
}

static void on_link_read(struct remote *remote, void *context, hawser_sftp_result *result,
                         const hawser_error *error)
{
    struct lookup *lookup = context;
    struct block *block = lookup->block;
    if (!block->link_targets)
        block->link_targets = must(calloc(block->count, sizeof *block->link_targets));
    block->link_targets[lookup->index] = result->path;
    result->path = NULL;
    end_lookup(remote, lookup, error);
}

static void on_entry_examined(struct remote *remote, void *context, hawser_sftp_result *result,
                              const hawser_error *error)
{
    struct lookup *lookup = context;
    if (!error)
        lookup->block->entries[lookup->index].attrs = result->attrs;
    end_lookup(remote, lookup, error);
}

static void look_up_entries(struct remote *remote, struct block *block)
{
    bool described = style.details || remote->json;
    while (block->cursor < block->count && block->pending < MAX_LOOKUPS) {
        const hawser_entry *entry = &block->entries[block->cursor++];
        bool link = described && S_ISLNK(entry->attrs.mode);
        bool unknown = (described || recursive) && !(entry->attrs.mode & S_IFMT);
        if (!is_shown(block, entry) || !(link || unknown))
            continue;
        struct lookup *lookup = remote_alloc(remote, sizeof *lookup);
        *lookup = (struct lookup){block, block->cursor - 1};
        char *path = path_of(block, entry);
        hawser_sftp_op op = link ? HAWSER_SFTP_READLINK : HAWSER_SFTP_LSTAT;
        remote_ask(remote, (hawser_sftp_request){.op = op, .path = path},
                   link ? on_link_read : on_entry_examined, lookup);
        free(path);
        block->pending++;
    }
    if (block->pending)
        return;
    block->ready = true;
    ((struct lister *)remote)->fetching--;
    if (recursive)
        add_subfolders(remote, block);
}

/* As with ls, a link to a folder stands for that folder unless details are wanted. */
static bool stands_alone(const struct block *block)
{
    uint32_t mode = block->self.attrs.mode;
    if (block->depth || block->self_error)
        return false;
    if (as_files || (S_ISLNK(mode) && style.details))
        return true;
    if (S_ISLNK(mode) || !(mode & S_IFMT))
        return block->error && block->error->code != HAWSER_E_PERMISSION;
    return !S_ISDIR(mode);
}

static void on_fetched(struct remote *remote, struct block *block)
{
    if (--block->pending)
        return;
    block->entries = block->listing;
    if (stands_alone(block)) {
        block->entries = &block->self;
        block->count = 1;
        free(block->error); /* of course it could not be listed */
        block->error = NULL;
    }
    ((struct lister *)remote)->ahead_entries += block->count;
    look_up_entries(remote, block);
}

static void on_examined(struct remote *remote, void *context, hawser_sftp_result *result,
                        const hawser_error *error)
{
    struct block *block = context;
    block->self.attrs = result->attrs;
    block->self_error = copy_error(error);
    on_fetched(remote, block);
}

static void on_listed(struct remote *remote, void *context, hawser_sftp_result *result,
                      const hawser_error *error)
{
    struct block *block = context;
    block->listing = result->entries;
    block->count = result->entry_count;
    result->entries = NULL;
    block->error = copy_error(error);
    on_fetched(remote, block);
}

/* A named path is listed without waiting to learn whether it is a folder. */
static void fetch(struct lister *lister, struct block *block)
{
    struct remote *remote = &lister->remote;
    if (block->depth >= HAWSER_MAX_FOLDER_DEPTH) {
        hawser_error deep =
            jobs_error(HAWSER_E_LIMIT, remote->host, "folders lie more than %d deep at %s",
                       HAWSER_MAX_FOLDER_DEPTH, block->path);
        remote_halt(remote, &deep);
        return;
    }
    block->started = true;
    block->pending = (size_t)!block->depth + !as_files;
    lister->fetching++;
    lister->ahead++;
    hawser_sftp_request request = {.op = HAWSER_SFTP_LSTAT, .path = block->path};
    if (!block->depth)
        remote_ask(remote, request, on_examined, block);
    request.op = HAWSER_SFTP_LIST;
    request.flags = style.details ? HAWSER_LIST_LONG_NAMES : 0;
    if (!as_files)
        remote_ask(remote, request, on_listed, block);
}

static void print_block(struct remote *remote, const struct block *block)
{
    bool names_tell = remote->path_count == 1 && !recursive;
    for (size_t i = 0; i < block->count; i++) {
        const hawser_entry *entry = &block->entries[i];
        if (!is_shown(block, entry))
            continue;
        char *path = path_of(block, entry);
        struct ls_line line = {names_tell ? entry->name : path, path, entry,
                               block->link_targets ? block->link_targets[i] : NULL};
        if (remote->json)
            ls_print_json(remote, &line);
        else
            ls_print_text(remote, &line, style);
        free(path);
    }
    const hawser_error *error = as_files && block->self_error ? block->self_error : block->error;
    if (error)
        remote_report(remote, block->path, NULL, NULL, error);
}

static void drop_first(struct lister *lister)
{
    struct block *block = lister->first;
    lister->first = block->next;
    for (size_t i = 0; block->link_targets && i < block->count; i++)
        free(block->link_targets[i]);
    free(block->link_targets);
    free(block->listing);
    free(block->self_error);
    free(block->error);
    remote_free(block);
}

static bool step(struct remote *remote)
{
    struct lister *lister = (struct lister *)remote;
    for (size_t i = remote->path_count; !lister->begun && i > 0; i--)
        insert_block(remote, &lister->first, remote->paths[i - 1], 0);
    lister->begun = true;
    while (lister->first && lister->first->ready) {
        print_block(remote, lister->first);
        lister->ahead--;
        lister->ahead_entries -= lister->first->count;
        drop_first(lister);
    }
    struct block *block = lister->first;
    if (block && block->started &&
        (lister->fetching >= MAX_FETCHING || lister->ahead >= MAX_AHEAD ||
         lister->ahead_entries >= MAX_AHEAD_ENTRIES))
        return false;
    while (block && block->started)
        block = block->next;
    if (block)
        fetch(lister, block);
    return block;
}

static void end(struct remote *remote)
{
    struct lister *lister = (struct lister *)remote;
    while (lister->first)
        drop_first(lister);
}

/* -l is ls's own, unless what follows it can only be the user that it names elsewhere. */
static bool take_user(const char *word)
{
    if (word[0] == '-' || strpbrk(word, ":/"))
        return false;
    user = word;
    return true;
}

static int run(struct session *session, int argc, char **argv)
{
    static const struct remote_type type = {sizeof(struct lister), true, false, step, end};
    if (user)
        session->settings.user = user;
    return remote_run(&type, session, argc, argv);
}

static const struct option_spec options[] = {
    {'l', "long", NULL, "show mode, owner, size and time", .flag = &style.details,
     .next_word = take_user},
    {'h', NULL, NULL, "with -l, show sizes such as 1.5 MiB", .flag = &style.short_sizes},
    {'1'},
    {'a', "all", NULL, "show names that begin with a dot", .flag = &show_hidden},
    {'d', NULL, NULL, "show folders themselves, not what is inside", .flag = &as_files},
    {'r', "recursive", NULL, "list folders inside too; links are not followed", .flag = &recursive},
    {'R', .flag = &recursive},
    {'0', "null", NULL, "print exact names, each ended by a NUL", .flag = &style.raw},
    REMOTE_LITERAL_OPTION,
    REMOTE_OPTIONS,
    {0},
};

const struct command ls_command = {
    .name = "ls",
    .summary = "List remote files and folders",
    .usage = "[options] DEST:PATH...\n[options] -H LIST :PATH...",
    .examples = "hawser ls web1:\nhawser ls -l 'web1:/var/log/*.gz'",
    .common = COMMON_FILES,
    .options = options,
    .run = run,
};
