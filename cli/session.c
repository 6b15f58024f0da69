#include "session.h"

#include "host_list.h"
#include "json.h"
#include "output.h"
#include "prompt.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

static void *allocate(size_t size)
{
    return must(malloc(size));
}

static void on_broken_pipe(int number)
{
    (void)number;
}

void session_init(struct session *session, const char *program_name)
{
    *session = (struct session){0};
    hawser_client_options_init(&session->settings.client, sizeof session->settings.client);
    output_init(program_name);
    json_set_alloc_funcs(allocate, free);
    /* A handler, because a ProxyCommand would inherit SIG_IGN. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = on_broken_pipe}, NULL);

    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}

const char *session_program_path(struct session *session)
{
    char path[PATH_MAX];
    size_t size = sizeof path - sizeof "hawser";
    if (session->program_path || uv_exepath(path, &size) != 0)
        return session->program_path;
    char *folder_end = strrchr(path, '/');
    if (!folder_end)
        return NULL;
    memcpy(folder_end, "/hawser", sizeof "/hawser");
    if (access(path, X_OK) == 0)
        session->program_path = must(strdup(path));
    return session->program_path;
}

static hawser_code load_password(hawser_config *config, const char *path, hawser_error *error)
{
    char *password = NULL;
    hawser_code code = password_read(path, &password, error);
    if (code == HAWSER_OK)
        code = hawser_config_set_password(config, password, error);
    password_free(password);
    return code;
}

static hawser_code apply_flag(hawser_config *config, struct ssh_flag flag, hawser_error *error)
{
    /* The library expands ~ and tokens, and a key that an agent holds needs only its .pub file. */
    if (flag.letter == 'i' && !strpbrk(flag.value, "~%$") && access(flag.value, F_OK) != 0) {
        char public_path[PATH_MAX];
        (void)snprintf(public_path, sizeof public_path, "%s.pub", flag.value);
        if (access(public_path, F_OK) != 0)
            say("cannot use the key %s: %s; going on without it", flag.value, strerror(errno));
    }
    hawser_code code = HAWSER_OK;
    if (strchr("LRD", flag.letter))
        code = hawser_rule_check((hawser_rule){(hawser_rule_kind)flag.letter, flag.value}, error);
    return code ? code : hawser_config_flag(config, flag.letter, flag.value, error);
}

static hawser_code make_config(struct session *session, hawser_error *error)
{
    const struct settings *settings = &session->settings;
    char port[16];
    (void)snprintf(port, sizeof port, "%u", settings->port);
    hawser_code code = hawser_config_new(&session->config, error);
    if (!code)
        code = hawser_config_set_command(session->config, settings->command, error);
    if (!code && settings->user)
        code = hawser_config_flag(session->config, 'l', settings->user, error);
    if (!code && settings->port)
        code = hawser_config_flag(session->config, 'p', port, error);
    for (size_t i = 0; !code && i < settings->ssh_flags.count; i++)
        code = apply_flag(session->config, settings->ssh_flags.items[i], error);
    if (!code && settings->password_file)
        code = load_password(session->config, settings->password_file, error);
    return code;
}

static void on_log(void *user, hawser_log_level level, const char *line)
{
    (void)user;
    if (level == HAWSER_LOG_WARNING)
        say("%s", line);
    else
        say_verbose("%s", line);
}

static void on_prompt(void *user, hawser_prompt *prompt)
{
    progress_clear();
    output_flush();
    prompts_ask(user, prompt);
}

static bool pool_is_wanted(const struct settings *settings)
{
    const char *variable = getenv("HAWSER_NO_POOL");
    return !settings->no_pool && (!variable || !*variable || strcmp(variable, "0") == 0);
}

hawser_code session_start(struct session *session, hawser_error *error)
{
    const struct settings *settings = &session->settings;
    output_set_verbosity(settings->quiet, settings->verbosity);
    hawser_code code = make_config(session, error);
    if (code != HAWSER_OK)
        return code;

    hawser_client_options options = settings->client;
    options.user = session;
    options.on_log = on_log;
    if (!options.on_prompt && prompts_possible())
        options.on_prompt = on_prompt;
    options.log_level = settings->verbosity > 1 ? HAWSER_LOG_DEBUG
                        : settings->verbosity   ? HAWSER_LOG_INFO
                                                : HAWSER_LOG_WARNING;
    options.pool_program = pool_is_wanted(settings) ? session_program_path(session) : NULL;
    return hawser_client_new(&options, &session->client, error);
}

static void tell_route(const char *destination, const hawser_route *route)
{
    char text[1024];
    size_t used = 0;
    for (const hawser_route *hop = route; hop && used < sizeof text; hop = hawser_route_jump(hop))
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s@%s port %u",
                                 used ? " via " : "", hawser_route_user(hop),
                                 hawser_route_hostname(hop), hawser_route_port(hop));
    say_verbose("%s: the route is %s", destination, text);
}

hawser_code session_route(struct session *session, const char *destination, hawser_route **route,
                          hawser_error *error)
{
    hawser_code code = hawser_config_resolve(session->config, destination, route, error);
    if (!code && session->settings.verbosity)
        tell_route(destination, *route);
    if (code == HAWSER_E_CONFIG && session->settings.takes_hosts && host_list_has_many(destination))
        (void)snprintf(error->message, sizeof error->message,
                       "%.200s: that is a list of hosts, which goes after -H", destination);
    return code;
}

void session_stop(struct session *session)
{
    if (session->client)
        hawser_client_free(session->client);
    session->client = NULL;
    prompts_finish();
}

int session_finish(struct session *session, int status)
{
    session_stop(session);
    progress_clear();
    output_flush();
    hawser_config_free(session->config);
    free(session->program_path);
    free(session->settings.ssh_flags.items);

    int lost = output_error();
    if (lost == EPIPE)
        return 128 + SIGPIPE; /* what a shell would report, had the signal ended us */
    if (lost && lost != EINTR) {
        say_error("cannot write to standard output: %s", strerror(lost));
        return status && session->stop_signal != SIGPIPE ? status : EXIT_FAILURE;
    }
    return lost && !status ? EXIT_FAILURE : status;
}
