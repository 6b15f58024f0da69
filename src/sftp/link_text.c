/* ProFTPD answers READLINK with a relative link's text joined to the folder in the request, which
 * would make a copy of the link lead elsewhere. It shows when the link is asked for twice, by a
 * relative and by an absolute path; a text that leads to the same place is then worked out. */
#include "sftp/path.h"
#include "sftp/state.h"

#include <stdlib.h>

struct inquiry {
    struct sftp_request request;
    struct sftp_request *owners;
    char *first_answer;
    char *whole_path;
    char path[];
};

/* Takes `text` over, if there is one to put in place of the reply's. */
static void conclude(struct inquiry *inquiry, struct sftp_reply *reply, char *text)
{
    if (text)
        reply->path = text;
    sftp_complete(reply->session, inquiry->owners, reply);
    free(text);
    free(inquiry->first_answer);
    free(inquiry->whole_path);
    free(inquiry);
}

static void give_up(struct inquiry *inquiry, struct sftp_reply *reply)
{
    if (!reply->code) {
        sftp_fail(reply->session, HAWSER_E_NO_MEMORY, "out of memory");
        *reply = (struct sftp_reply){reply->session, HAWSER_E_NO_MEMORY, .lost = true};
    }
    conclude(inquiry, reply, NULL);
}

static void on_second_answer(struct sftp_request *request, struct sftp_reply *reply)
{
    struct inquiry *inquiry = CONTAINER_OF(request, struct inquiry, request);
    if (reply->code || strcmp(reply->path, inquiry->first_answer) == 0) {
        conclude(inquiry, reply, NULL);
        return;
    }
    char *folder = path_folder(inquiry->whole_path);
    const char *whole_answer = *inquiry->path == '/' ? inquiry->first_answer : reply->path;
    char *text = folder ? path_relative(folder, whole_answer) : NULL;
    free(folder);
    if (text)
        conclude(inquiry, reply, text);
    else
        give_up(inquiry, reply);
}

static void on_home(struct sftp_request *request, struct sftp_reply *reply)
{
    struct inquiry *inquiry = CONTAINER_OF(request, struct inquiry, request);
    const char *path = inquiry->path;
    char *other = NULL;
    if (!reply->code) {
        inquiry->whole_path = path_join(*path == '/' ? "" : reply->path, path);
        other = *path == '/' ? path_relative(reply->path, path) : path_join(reply->path, path);
    }
    request->done = on_second_answer;
    if (other && inquiry->whole_path)
        sftp_plain_readlink(reply->session, request, other);
    else
        give_up(inquiry, reply);
    free(other);
}

/* Of the servers that are known, only those written to the later drafts offer "versions". */
static bool is_suspect(const struct sftp_server *server)
{
    return !server->greeted || server->extensions & SFTP_HAS_VERSIONS;
}

static void on_first_answer(struct sftp_request *request, struct sftp_reply *reply)
{
    struct inquiry *inquiry = CONTAINER_OF(request, struct inquiry, request);
    if (reply->code || !is_suspect(&reply->session->server) ||
        (*reply->path == '/' && *inquiry->path != '/')) {
        conclude(inquiry, reply, NULL);
        return;
    }
    inquiry->first_answer = strdup(reply->path);
    request->done = on_home;
    if (inquiry->first_answer)
        sftp_realpath(reply->session, request, ".");
    else
        give_up(inquiry, reply);
}

void sftp_readlink(struct sftp_session *session, struct sftp_request *request, const char *path)
{
    if (!request || !is_suspect(&session->server)) {
        sftp_plain_readlink(session, request, path);
        return;
    }
    size_t size = strlen(path) + 1;
    struct inquiry *inquiry = sftp_stand_in(session, request, sizeof *inquiry + size);
    if (!inquiry)
        return;
    inquiry->owners = request;
    inquiry->request.done = on_first_answer;
    memcpy(inquiry->path, path, size);
    sftp_plain_readlink(session, &inquiry->request, path);
}
