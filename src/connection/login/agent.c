/* One exchange with the user's agent. */
#include "connection/login/local.h"

#include "base/error.h"

#include <errno.h>
#include <sys/un.h>
#include <unistd.h>

enum { BUSY_PAUSE_MS = 10 };

static hawser_code reach(int fd, const char *path, struct patience patience)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return HAWSER_E_IO;
    memcpy(address.sun_path, path, strlen(path));
    /* A full backlog, as many logins at once can cause, gives nothing to poll for. */
    while (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        if (errno != EAGAIN)
            return HAWSER_E_IO;
        struct patience pause = {patience.cancel_fd, now_ms() + BUSY_PAUSE_MS};
        hawser_code code = wait_for_any(NULL, 0, pause);
        if (code != HAWSER_E_TIMEOUT || pause.until_ms >= patience.until_ms)
            return code;
    }
    return HAWSER_OK;
}

hawser_code agent_exchange(struct call *call, uint32_t timeout_ms, struct reader message,
                           struct buffer *answer)
{
    const char *path = call->route->agent_socket;
    struct patience patience = {call->cancel_fd, now_ms() + timeout_ms};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_system(&call->error, errno, "cannot make a socket");
    hawser_code code = reach(fd, path, patience);
    if (!code)
        code = frame_send(fd, message.at, message.left, patience);
    if (!code)
        code = frame_receive(fd, answer, patience);
    close(fd);
    if (code == HAWSER_E_IO || code == HAWSER_E_TIMEOUT)
        return error_set(&call->error, HAWSER_E_AUTH, "the agent at %s %s", path,
                         code == HAWSER_E_IO ? "cannot be reached" : "did not answer in time");
    return code ? local_wait_failed(call, code) : HAWSER_OK;
}

hawser_code answer_agent(struct local *local, struct call *call)
{
    (void)local;
    uint32_t timeout_ms = reader_u32(&call->request);
    struct reader message = reader_string(&call->request);
    if (!message.left || *message.at != AGENT_SIGN_REQUEST || !call->route->agent_socket)
        return local_malformed(call);
    return agent_exchange(call, timeout_ms, message, &call->reply);
}
