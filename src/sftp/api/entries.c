/* Gathers a listing or a pattern's matches into one block of memory. */
#include "sftp/api/api.h"
#include "sftp/expand.h"

#include <stdlib.h>

#define MAX_LISTING_BYTES (512 * MIB)

/* The names follow one another in `names`, each entry's long one behind its own. */
static void add_entry(hawser_sftp_call *call, const char *name, struct reader long_name,
                      const hawser_attrs *attrs)
{
    buffer_add(&call->entries, &(hawser_entry){.attrs = *attrs}, sizeof(hawser_entry));
    buffer_add(&call->names, name, strlen(name) + 1);
    if (long_name.left)
        buffer_add(&call->names, long_name.at, strnlen((const char *)long_name.at, long_name.left));
    buffer_add_u8(&call->names, 0);
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const hawser_entry *)left)->name, ((const hawser_entry *)right)->name);
}

static void end_with_entries(hawser_sftp_call *call, const hawser_error *error)
{
    if (call->ended)
        return;
    size_t count = call->entries.size / sizeof(hawser_entry);
    buffer_add(&call->entries, call->names.data, call->names.size);
    hawser_entry *entries = call->names.failed ? NULL : (void *)buffer_take(&call->entries);
    buffer_free(&call->names);
    if (!entries) {
        call_fail(call, HAWSER_E_NO_MEMORY, "out of memory");
        return;
    }
    const char *text = (const char *)(entries + count);
    for (size_t i = 0; i < count; i++) {
        entries[i].name = text;
        entries[i].long_name = text + strlen(text) + 1;
        text = entries[i].long_name + strlen(entries[i].long_name) + 1;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    call->result.entries = entries;
    call->result.entry_count = count;
    call_end(call, error);
}

static void on_entry(void *user, const struct sftp_entry *entry)
{
    hawser_sftp_call *call = user;
    bool wanted = call->request.flags & HAWSER_LIST_LONG_NAMES;
    add_entry(call, entry->name, wanted ? entry->long_name : reader_of(NULL, 0), &entry->attrs);
    if (call->entries.size + call->names.size > MAX_LISTING_BYTES)
        call_fail(call, HAWSER_E_LIMIT, "its listing is larger than 512 MiB");
}

static void on_listed(void *user, const hawser_error *error)
{
    hawser_sftp_call *call = user;
    call->listing = NULL;
    end_with_entries(call, error);
    operation_release(&call->operation);
}

void call_list(hawser_sftp_call *call)
{
    static const struct sftp_listing_type type = {on_entry, on_listed};
    call->listing = sftp_listing_start(call->sftp->session, call->request.path, &type, call);
    if (call->listing)
        operation_retain(&call->operation);
    else
        call_fail(call, HAWSER_E_NO_MEMORY, "out of memory");
}

static void add_path(hawser_sftp_call *call, const char *path)
{
    add_entry(call, path, reader_of(NULL, 0), &(hawser_attrs){0});
}

static void on_expanded(void *user, char **paths, size_t count, const hawser_error *error)
{
    hawser_sftp_call *call = user;
    for (size_t i = 0; i < count; i++)
        add_path(call, paths[i]);
    sftp_paths_free(paths, count);
    on_listed(call, error);
}

void call_glob(hawser_sftp_call *call)
{
    bool wildcards = !(call->request.flags & HAWSER_GLOB_TILDE_ONLY);
    const char *plain = sftp_plain_path(call->request.path, wildcards);
    if (plain) {
        add_path(call, plain);
        end_with_entries(call, NULL);
    } else if (sftp_expand(call->sftp->session, call->request.path, wildcards, on_expanded, call)) {
        operation_retain(&call->operation);
    } else {
        call_fail(call, HAWSER_E_NO_MEMORY, "out of memory");
    }
}
