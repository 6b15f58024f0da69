/* `hawser tunnel`. */
#include "background.h"
#include "command.h"
#include "json.h"
#include "lines.h"
#include "output.h"
#include "tunnel_report.h"
#include "visit.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct {
    hawser_rule *rules;
    size_t rule_count;
    const char *stream_address;
    bool background, control, no_redial;
    uint32_t hold_ms, status_ms;
} given;

struct run {
    struct tunnel_report report; /* first, since the two share the callbacks' argument */
    struct session *session;
    hawser_tunnel *tunnel;
    struct lines *control;
    bool done;
    hawser_error error;
};

static bool add_given(hawser_rule_kind kind, const char *spec)
{
    hawser_error error;
    hawser_rule rule = {kind, spec};
    if (hawser_rule_check(rule, &error) != HAWSER_OK) {
        usage_error("%s", error.message);
        return false;
    }
    given.rules = grow(given.rules, given.rule_count, sizeof rule);
    given.rules[given.rule_count++] = rule;
    return true;
}

static bool add_local(const char *spec)
{
    return add_given(HAWSER_RULE_LOCAL, spec);
}

static bool add_remote(const char *spec)
{
    return add_given(HAWSER_RULE_REMOTE, spec);
}

static bool add_dynamic(const char *spec)
{
    return add_given(HAWSER_RULE_DYNAMIC, spec);
}

static void on_done(void *user, const hawser_error *error)
{
    struct run *run = user;
    run->done = true;
    if (error)
        run->error = *error;
}

static void obey(struct run *run, const char *line)
{
    hawser_error error = {.code = HAWSER_E_INVALID,
                          .message = "expected -L SPEC, -R SPEC, -D SPEC, remove ID or status"};
    size_t word_size = strcspn(line, " \t");
    uint64_t id = 0;
    if (line[0] == '-' && line[1] && strchr("LRD", line[1])) {
        hawser_rule rule = {(hawser_rule_kind)line[1], line + 2 + strspn(line + 2, " \t")};
        if (hawser_tunnel_add(run->tunnel, rule, NULL, &error) == HAWSER_OK)
            return;
    } else if (strcmp(line, "status") == 0) {
        tunnel_report_status(&run->report, run->tunnel);
        return;
    } else if (word_size == strlen("remove") && strncmp(line, "remove", word_size) == 0) {
        if (parse_number(line + word_size + strspn(line + word_size, " \t"), 1, UINT_MAX, &id) &&
            hawser_tunnel_remove(run->tunnel, (unsigned)id))
            return;
        error = (hawser_error){.code = HAWSER_E_INVALID,
                               .message = "no rule has that number; 'status' lists them"};
    }
    report_failure(run->report.json, &error);
}

static void read_control(struct run *run)
{
    char *line = NULL;
    enum line_result result;
    lines_fill(run->control);
    while ((result = lines_next(run->control, &line)) == LINE_READY) {
        for (size_t size = strlen(line); size && strchr(" \t", line[size - 1]); size--)
            line[size - 1] = '\0';
        obey(run, line);
    }
    if (result != LINE_WAIT) {
        lines_close(run->control);
        run->control = NULL;
    }
}

static void serve(struct run *run)
{
    uint64_t status_due_ms = clock_ms() + given.status_ms;
    while (!run->done) {
        /* Until the login is over, the terminal may be needed for its questions. */
        bool listens = run->control && run->report.ready;
        struct pollfd control = {listens ? lines_fd(run->control) : -1, POLLIN, 0};
        uint64_t now = clock_ms();
        if (given.status_ms && now >= status_due_ms) {
            tunnel_report_status(&run->report, run->tunnel);
            status_due_ms = now + given.status_ms;
        }
        uint64_t left_ms = status_due_ms - now < INT_MAX ? status_due_ms - now : INT_MAX;
        if (session_wait(run->session, &control, 1, given.status_ms ? (int)left_ms : -1)
                .stop_signal)
            hawser_tunnel_cancel(run->tunnel);
        if (control.revents)
            read_control(run);
        if (given.background && run->report.ready && !run->done) {
            given.background = false;
            if (!run->report.json)
                say("running in the background; 'kill %d' ends it", (int)getpid());
            background_detach();
        }
    }
}

static int run_rules(struct session *session, hawser_route *route)
{
    if (!given.rule_count && !given.control && !route_has_forwards(route))
        return usage_error("nothing to forward: give -L, -R, -D or -W before DEST, or put "
                           "LocalForward in the ssh_config for %s",
                           hawser_route_name(route));
    struct run run = {.session = session};
    if (given.control && !(run.control = lines_open("-")))
        return EXIT_FAILURE;
    hawser_tunnel_options options;
    hawser_tunnel_options_init(&options, sizeof options);
    tunnel_report_init(&run.report, session->settings.json, hawser_route_name(route), &options);
    options.rules = given.rules;
    options.rule_count = given.rule_count;
    options.config_rules = true;
    options.heal = !given.no_redial;
    options.wait_ms = session->settings.wait_ms;
    options.hold_ms = given.hold_ms;
    options.on_done = on_done;

    if (hawser_tunnel_open(session->client, hawser_target_route(route), &options, &run.tunnel,
                           &run.error) == HAWSER_OK)
        serve(&run);
    hawser_tunnel_release(run.tunnel);
    if (run.control)
        lines_close(run.control);
    /* An interrupt is how a tunnel is meant to end. */
    bool stopped = run.report.ready && session->stop_signal;
    return stopped ? 0 : report_failure(run.report.json, &run.error);
}

/* Passes the peer's end on, while the input may go on. */
static void close_output(void *user)
{
    (void)user;
    shutdown(STDOUT_FILENO, SHUT_WR);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0) {
        dup2(nowhere, STDOUT_FILENO);
        close(nowhere);
    }
}

static int run_stream(struct session *session, hawser_route *route)
{
    struct run run = {0};
    hawser_flow_options options;
    hawser_flow_options_init(&options, sizeof options);
    options.address = given.stream_address;
    options.io.input_fd = STDIN_FILENO;
    options.io.stdout_fd = STDOUT_FILENO;
    options.io.on_output_end = close_output;
    options.end_with_output = isatty(STDIN_FILENO);
    options.wait_ms = session->settings.wait_ms;
    options.user = &run;
    options.on_done = on_done;

    hawser_flow *flow = NULL;
    if (hawser_flow_open(session->client, hawser_target_route(route), &options, &flow, &run.error))
        return run.error.code == HAWSER_E_INVALID ? usage_error("%s", run.error.message)
                                                  : report_failure(false, &run.error);
    while (!run.done)
        if (session_wait(session, NULL, 0, -1).stop_signal)
            hawser_flow_cancel(flow);
    hawser_flow_release(flow);
    /* ssh ends its ProxyCommand with SIGHUP, and a reader may simply have had enough. */
    struct pollfd output = {STDOUT_FILENO, 0, 0};
    if (run.error.code && (session->stop_signal || poll(&output, 1, 0) > 0))
        return 128 + (session->stop_signal ? session->stop_signal : SIGPIPE);
    return run.error.code ? report_failure(false, &run.error) : 0;
}

static int run_tunnel(struct session *session, int argc, char **argv)
{
    if (argc == 0)
        return usage_error("name the host to tunnel through");
    if (argc > 1)
        return usage_error("unexpected '%s' after %s: options come before the host", argv[1],
                           argv[0]);
    if (given.stream_address && (given.rule_count || given.control || session->settings.json))
        return usage_error("-W uses standard input and output, so it cannot go with -L, -R, -D, "
                           "--control or --json");
    if (given.background && (given.stream_address || given.control))
        return usage_error("-f gives up standard input, so it cannot go with -W or --control");
    if (given.background && !background_begin()) {
        say_error("cannot go into the background: %s", strerror(errno));
        return EXIT_FAILURE;
    }

    hawser_error error;
    hawser_route *route = NULL;
    if (session_start(session, &error) || session_route(session, argv[0], &route, &error))
        return report_failure(session->settings.json, &error);
    int status = given.stream_address ? run_stream(session, route) : run_rules(session, route);
    hawser_route_release(route);
    return status;
}

static const struct option_spec options[] = {
    {'L', NULL, "SPEC", "[ADDRESS:]PORT:HOST:PORT, from here to the far side", .parse = add_local},
    {'R', NULL, "SPEC", "the same, from the server to this side", .parse = add_remote},
    {'D', NULL, "SPEC", "[ADDRESS:]PORT, a SOCKS proxy", .parse = add_dynamic},
    {'W', NULL, "HOST:PORT", "one stream, on standard input and output",
     .text = &given.stream_address},
    {'g', NULL, NULL, "listen on all addresses, not just loopback", .as_in_ssh = true},
    {'f', NULL, NULL, "go into the background once every rule is up", .flag = &given.background},
    {'N', NULL, NULL, "accepted, as in ssh; no command is ever run"},
    {0, "hold", "SECONDS", "how long new flows wait in an outage; default 30",
     .duration_ms = &given.hold_ms},
    {0, "no-redial", NULL, "end when the connection is lost", .flag = &given.no_redial},
    {0, "status", "SECONDS", "report each rule's flows and bytes this often",
     .duration_ms = &given.status_ms},
    {0, "control", NULL, "take new rules and 'remove ID' on standard input",
     .flag = &given.control},
    {0},
};

const struct command tunnel_command = {
    .name = "tunnel",
    .summary = "Forward ports, and keep them up until interrupted",
    .usage = "[options] [-L SPEC] [-R SPEC] [-D SPEC]... DEST",
    .examples = "hawser tunnel -L 5432:localhost:5432 db1\n"
                "hawser tunnel -D 1080 -R 8080:localhost:3000 gate",
    .common = COMMON_SSH,
    .options = options,
    .run = run_tunnel,
};
