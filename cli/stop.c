/* `hawser stop`: closes the background pool's connections. */
#include "command.h"
#include "json.h"
#include "output.h"

static bool force;

static const struct option_spec options[] = {
    {0, "force", NULL, "close at once, which fails the work in progress", .flag = &force},
    {0},
};

static void report(bool json, const char *host, unsigned hosts)
{
    if (json) {
        json_t *object = jsonl_new("result");
        jsonl_text(object, "host", host);
        jsonl_integer(object, "hosts", hosts);
        jsonl_error(object, NULL);
        jsonl_print(object);
    } else if (host && !hosts) {
        say("%s: the background pool has no connection there", host);
    }
}

/* `destination` is NULL for the whole pool. */
static int stop(struct session *session, const char *destination)
{
    const struct settings *settings = &session->settings;
    hawser_route *route = NULL;
    hawser_error error;
    if (destination && session_route(session, destination, &route, &error))
        return report_failure(settings->json, &error);
    const char *host = route ? hawser_route_name(route) : NULL;
    unsigned hosts = 0;
    hawser_code code = hawser_pool_stop(host, force, settings->wait_ms, &hosts, &error);
    if (!code)
        report(settings->json, host, hosts);
    hawser_route_release(route);
    return code ? report_failure(settings->json, &error) : 0;
}

static int run_stop(struct session *session, int argc, char **argv)
{
    if (!argc)
        return stop(session, NULL);
    for (int i = 1; i < argc; i++)
        if (*argv[i] == '-')
            return usage_error("options such as %s come before the host", argv[i]);
    hawser_error error;
    if (session_start(session, &error))
        return report_failure(session->settings.json, &error);
    int status = 0;
    for (int i = 0; i < argc; i++)
        status |= stop(session, argv[i]);
    return status;
}

const struct command stop_command = {
    .name = "stop",
    .summary = "Close a host's pooled connections, or the whole pool",
    .usage = "[options] [DEST...]",
    .examples = "hawser stop web1\nhawser stop --force",
    .common = COMMON_SSH,
    .options = options,
    .run = run_stop,
};
