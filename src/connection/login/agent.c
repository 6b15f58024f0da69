/* One exchange with the user's agent. */
#include "connection/login/local.h"

#include "base/error.h"
#include "route/agent.h"

#include <errno.h>

hawser_code agent_exchange(struct call *call, uint32_t timeout_ms, struct reader message,
                           struct buffer *answer)
{
    const char *path = call->route->agent_socket;
    int number =
        agent_ask(path, message, answer, (struct patience){call->cancel_fd, now_ms() + timeout_ms});
    if (!number)
        return HAWSER_OK;
    if (number == ECANCELED)
        return local_wait_failed(call, HAWSER_E_CANCELLED);
    if (is_shortage(number))
        return error_system(&call->error, number, "cannot ask the agent at %s", path);
    return error_set(&call->error, HAWSER_E_AUTH, "the agent at %s %s", path,
                     number == ETIMEDOUT ? "did not answer in time" : "cannot be reached");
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
