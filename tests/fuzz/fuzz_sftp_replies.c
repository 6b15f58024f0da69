/* Any bytes in answer to every kind of request: each completes once, and gives only what it may.
 * The first byte is the size of the pieces that the rest arrives in. */
#include "sftp/expand.h"
#include "sftp/listing.h"
#include "support/sftp_rig.h"

#include <stdlib.h>

enum { READ_BYTES = 24 };

static size_t completed;

static void on_reply(struct sftp_request *request, struct sftp_reply *reply)
{
    (void)request;
    completed++;
    hawser_error error;
    if (reply->code && sftp_reply_error(reply, &error, "cannot") == HAWSER_OK)
        abort();
    if (reply->code && strpbrk(error.message, "\033\n\r"))
        abort();
    if (reply->size > READ_BYTES || (reply->handle && reply->handle->size > SFTP_MAX_HANDLE_BYTES))
        abort();
    struct byte_queue taken = {0};
    if (reply->size % 2 && !byte_queue_split(&taken, reply->data, reply->size))
        abort();
    byte_queue_clear(&taken);
}

static void on_entry(void *user, const struct sftp_entry *entry)
{
    (void)user;
    if (!*entry->name || strchr(entry->name, '/') || strcmp(entry->name, "..") == 0)
        abort();
}

static void on_listed(void *user, const hawser_error *error)
{
    (void)user, (void)error;
    completed++;
}

static void on_expanded(void *user, char **paths, size_t count, const hawser_error *error)
{
    if (!count && !error)
        abort();
    sftp_paths_free(paths, count);
    on_listed(user, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct sftp_listing_type listing = {on_entry, on_listed};
    static const struct sftp_handle handle = {1, "h"};
    static hawser_client *client;
    if (!size || (!client && hawser_client_new(NULL, &client, NULL)))
        return 0;
    struct rig rig;
    rig_open(&rig, client);
    struct sftp_session *session = rig.session;
    struct sftp_request requests[9];
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        requests[i] = (struct sftp_request){.done = on_reply};
    completed = 0;
    sftp_open(session, &requests[0], "a", HAWSER_OPEN_READ, NULL);
    sftp_read(session, &requests[1], &handle, 0, READ_BYTES);
    sftp_write_bytes(session, &requests[2], &handle, 0, "x", 1);
    sftp_stat(session, &requests[3], "a");
    sftp_readlink(session, &requests[4], "a");
    if (!sftp_listing_start(session, "d", &listing, NULL))
        abort();
    sftp_statvfs(session, &requests[5], "a");
    sftp_posix_rename(session, &requests[6], "a", "b");
    if (!sftp_expand(session, "~u/*/{a,b?}", true, on_expanded, NULL))
        abort();
    sftp_lstat(session, &requests[7], "a");
    sftp_symlink(session, &requests[8], "a", "d/b");

    size_t piece = bytes[0] ? bytes[0] : size;
    for (size_t at = 1; at < size && rig_feed(&rig, bytes + at, MIN(piece, size - at));)
        at += piece;
    const struct sftp_server *server = sftp_session_server(session);
    if (!server->max_read_bytes || !server->max_write_bytes ||
        MAX(server->max_read_bytes, server->max_write_bytes) > SFTP_MAX_DATA_BYTES)
        abort();
    rig_close(&rig);
    if (completed != COUNT_OF(requests) + 2)
        abort();
    return 0;
}
