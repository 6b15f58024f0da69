#include "pool/errand.h"

#include "base/error.h"
#include "base/linux.h"

#include <errno.h>
#include <unistd.h>

hawser_code errand_start(struct errand *errand, void (*work)(struct offload *job),
                         struct task *task, hawser_error *error)
{
    errand->cancel_fd = linux_bell_new();
    if (errand->cancel_fd < 0)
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
        linux_bell_ring(errand->cancel_fd);
}

bool errand_over(struct errand *errand)
{
    if (errand->out && !offload_busy(&errand->job)) {
        close(errand->cancel_fd);
        errand->out = false;
    }
    return !errand->out;
}
