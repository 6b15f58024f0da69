/* `hawser pool`: the background pool's own process, which the other commands start. */
#include "command.h"
#include "json.h"
#include "output.h"

static int run_pool(struct session *session, int argc, char **argv)
{
    if (argc)
        return usage_error("pool takes no argument, but was given '%s'; see 'hawser status' and "
                           "'hawser stop'",
                           argv[0]);
    hawser_error error;
    return hawser_pool_serve(&error) ? report_failure(session->settings.json, &error) : 0;
}

const struct command pool_command = {
    .name = "pool",
    .common = COMMON_LOCAL,
    .run = run_pool,
};
