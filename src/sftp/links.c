/* Servers disagree about links in two ways that could damage files, and none says which it takes.
 *
 * OpenSSH reads SYMLINK's two paths in the reverse of the draft's order (its PROTOCOL, section
 * 4.1), and some servers follow it. In the wrong order, the link is made where it was to point.
 * And ProFTPD's LSTAT follows links, so that a walk would leave its tree. */
#include "sftp/path.h"
#include "sftp/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only OpenSSH and its close copies offer lsetstat. */
static bool is_like_openssh(const struct sftp_server *server)
{
    return server->extensions & SFTP_HAS_LSETSTAT;
}

enum sftp_link_order sftp_link_order(const struct sftp_session *session)
{
    return is_like_openssh(&session->server) ? SFTP_TARGET_FIRST : session->server.link_order;
}

static void on_probe(struct sftp_request *request, struct sftp_reply *reply)
{
    struct sftp_session *session = reply->session;
    struct link_probe *probe = &session->link_probe;
    if (request == &probe->make)
        probe->code = reply->code;
    else if (request == &probe->remove_first)
        probe->first_removed = !reply->code;
    else
        probe->second_removed = !reply->code;
    if (--probe->pending || session->error.code)
        return;
    if (probe->first_removed != probe->second_removed)
        session->server.link_order = probe->first_removed ? SFTP_PATH_FIRST : SFTP_TARGET_FIRST;
    /* More trials would tell no more, and might only leave more trial links behind. */
    else if (!probe->code || probe->code == HAWSER_E_UNSUPPORTED)
        session->server.link_order = SFTP_NO_LINKS;
    if (!session->server.link_order)
        sftp_refuse_held(session, probe->code);
    sftp_release_held(session);
}

/* Links one unused name to another beside `path`, and sees which of them can then be removed. */
void sftp_probe_links(struct sftp_session *session, const char *path)
{
    struct link_probe *probe = &session->link_probe;
    char *folder = path_folder(path), *names[2] = {NULL, NULL};
    for (int i = 0; folder && i < 2; i++) {
        char name[64];
        (void)snprintf(name, sizeof name, ".hawser-link-%x-%" PRIx64 "-%d", (unsigned)getpid(),
                       now_us() ^ (uintptr_t)session, i);
        names[i] = path_join(folder, name);
    }
    if (names[0] && names[1]) {
        *probe = (struct link_probe){{on_probe}, {on_probe}, {on_probe}, .pending = 3};
        session->ahead_of_held = true;
        sftp_symlink(session, &probe->make, names[0], names[1]);
        sftp_remove(session, &probe->remove_first, names[0]);
        sftp_remove(session, &probe->remove_second, names[1]);
        session->ahead_of_held = false;
    } else {
        sftp_fail(session, HAWSER_E_NO_MEMORY, "out of memory");
    }
    free(folder);
    free(names[0]);
    free(names[1]);
}

/* An LSTAT with a READLINK beside it. The owner's request is parked until both are answered. */
struct checked_lstat {
    struct sftp_request lstat, readlink;
    struct sftp_request *owners;
    struct sftp_reply reply;
    bool is_link;
    size_t link_bytes;
    char message[SFTP_QUOTED_BYTES];
};

static void conclude(struct checked_lstat *check)
{
    if (sftp_request_pending(&check->lstat) || sftp_request_pending(&check->readlink))
        return;
    struct sftp_session *session = check->reply.session;
    uint32_t mode = check->reply.attrs.mode;
    if (check->is_link && !check->reply.lost && !S_ISLNK(mode)) {
        session->server.follows_links |= (mode & S_IFMT) || check->reply.code == HAWSER_E_NOT_FOUND;
        check->reply = (struct sftp_reply){.attrs = {.has = HAWSER_ATTR_MODE | HAWSER_ATTR_SIZE,
                                                     .mode = S_IFLNK | 0777,
                                                     .size_bytes = check->link_bytes}};
    }
    sftp_complete(session, check->owners, &check->reply);
    free(check);
}

static void on_lstat(struct sftp_request *request, struct sftp_reply *reply)
{
    struct checked_lstat *check = CONTAINER_OF(request, struct checked_lstat, lstat);
    size_t size = MIN(reply->message.left, sizeof check->message);
    if (size)
        memcpy(check->message, reply->message.at, size);
    check->reply = *reply;
    check->reply.message = reader_of(check->message, size);
    conclude(check);
}

static void on_readlink(struct sftp_request *request, struct sftp_reply *reply)
{
    struct checked_lstat *check = CONTAINER_OF(request, struct checked_lstat, readlink);
    check->link_bytes = reply->path ? strlen(reply->path) : 0;
    check->is_link = check->link_bytes != 0;
    if (reply->lost)
        check->reply = *reply;
    conclude(check);
}

void sftp_lstat(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    /* "link/" names the folder that the link leads to, which some servers' READLINK ignores. */
    if (!request || is_like_openssh(&session->server) || path_must_be_folder(path)) {
        sftp_plain_lstat(session, request, path);
        return;
    }
    struct checked_lstat *check = sftp_stand_in(session, request, sizeof *check);
    if (!check)
        return;
    check->owners = request;
    check->lstat.done = on_lstat;
    check->readlink.done = on_readlink;
    sftp_plain_readlink(session, &check->readlink, path);
    sftp_plain_lstat(session, &check->lstat, path);
}
