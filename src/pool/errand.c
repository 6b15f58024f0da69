#include "pool/errand.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

hawser_code errand_start(struct errand *errand, void (*work)(struct offload *job),
                         struct task *task, hawser_error *error)
{
    if (pipe2(errand->cancel, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_system(error, errno, "cannot start a login");
    errand->out = true;
    hawser_code code = offload_start(&errand->job, work, task, error);
    if (code)
        errand_over(errand);
    return code;
}

void errand_cancel(struct errand *errand)
{
    if (errand->out)
        (void)!write(errand->cancel[1], "", 1);
}

bool errand_over(struct errand *errand)
{
    if (errand->out && !offload_busy(&errand->job)) {
        close(errand->cancel[0]);
        close(errand->cancel[1]);
        errand->out = false;
    }
    return !errand->out;
}
