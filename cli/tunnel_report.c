#include "tunnel_report.h"

#include "json.h"
#include "output.h"
#include "session.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* One page in a browser can fail by the hundred. */
enum { COMPLAINTS = 10, COMPLAINT_WINDOW_MS = 10000, TEXT_BYTES = 2048 };

static json_t *rule_object(const char *type, const struct tunnel_report *report,
                           const hawser_rule_info *info, const hawser_error *error)
{
    json_t *object = jsonl_new(type);
    jsonl_integer(object, "id", info->id);
    jsonl_text(object, "host", report->host);
    jsonl_text(object, "kind",
               info->rule.kind == HAWSER_RULE_LOCAL    ? "local"
               : info->rule.kind == HAWSER_RULE_REMOTE ? "remote"
                                                       : "dynamic");
    jsonl_text(object, "spec", info->rule.spec);
    jsonl_text(object, "state", hawser_rule_state_name(info->state));
    jsonl_text(object, "address", info->address);
    json_object_set_new(object, "port", info->port ? json_integer(info->port) : json_null());
    jsonl_text(object, "target", info->target);
    jsonl_integer(object, "flows", info->flows);
    jsonl_integer(object, "flows_total", (int64_t)info->flows_total);
    jsonl_integer(object, "flows_failed", (int64_t)info->flows_failed);
    jsonl_integer(object, "bytes_out", (int64_t)info->bytes_out);
    jsonl_integer(object, "bytes_in", (int64_t)info->bytes_in);
    jsonl_error(object, error);
    return object;
}

/* Such as "localhost:5432 -> db:5432 via gate is up". */
static void describe(const struct tunnel_report *report, const hawser_rule_info *info,
                     char text[TEXT_BYTES])
{
    bool path = strchr(info->address, '/');
    bool ipv6 = !path && strchr(info->address, ':');
    bool remote = info->rule.kind == HAWSER_RULE_REMOTE;
    char port[8] = "";
    if (!path)
        (void)snprintf(port, sizeof port, ":%u", info->port);
    (void)snprintf(text, TEXT_BYTES, "%s%s%s%s%s%s -> %s%s%s is %s", ipv6 ? "[" : "", info->address,
                   ipv6 ? "]" : "", port, remote ? " on " : "", remote ? report->host : "",
                   info->target ? info->target : "SOCKS", remote ? "" : " via ",
                   remote ? "" : report->host, hawser_rule_state_name(info->state));
}

static void describe_with_counts(const struct tunnel_report *report, const hawser_rule_info *info,
                                 char text[TEXT_BYTES])
{
    describe(report, info, text);
    size_t size = strlen(text);
    (void)snprintf(text + size, TEXT_BYTES - size,
                   "; flows: %u open, %" PRIu64 " in all, %" PRIu64 " failed; %s out, %s in",
                   info->flows, info->flows_total, info->flows_failed,
                   format_bytes(info->bytes_out).text, format_bytes(info->bytes_in).text);
}

static void on_rule(void *user, const hawser_rule_info *info)
{
    const struct tunnel_report *report = user;
    char text[TEXT_BYTES];
    describe(report, info, text);
    if (report->json) {
        jsonl_print(rule_object("rule", report, info, &info->error));
    } else if (info->state != HAWSER_RULE_CLOSED) {
        say("%s%s%s", text, info->error.code ? ": " : "", info->error.message);
    } else if (report->ready && info->error.code == HAWSER_E_BIND) {
        say_error("%s: %s", text, info->error.message);
    } else if (report->ready) { /* any other error is the whole tunnel's, and is said once */
        describe_with_counts(report, info, text);
        say("%s", text);
    }
}

static void on_ready(void *user)
{
    struct tunnel_report *report = user;
    report->ready = true;
    if (report->json) {
        json_t *object = jsonl_new("ready");
        jsonl_text(object, "host", report->host);
        jsonl_integer(object, "pid", getpid());
        jsonl_print(object);
    }
}

static void on_flow_error(void *user, const hawser_rule_info *info, const hawser_error *error)
{
    struct tunnel_report *report = user;
    if (report->json)
        jsonl_print(rule_object("flow_error", report, info, error));
    else if (!hawser_rate_window_hit(&report->complaints, clock_ms()))
        say("-%c %s: a flow failed: %s", info->rule.kind, info->rule.spec, error->message);
    else if (hawser_rate_window_count(&report->complaints) == COMPLAINTS + 1)
        say("more flows have failed; --status counts them all");
}

void tunnel_report_init(struct tunnel_report *report, bool json, const char *host,
                        hawser_tunnel_options *options)
{
    *report = (struct tunnel_report){.json = json, .host = host};
    hawser_rate_window_init(&report->complaints, COMPLAINTS, COMPLAINT_WINDOW_MS);
    options->user = report;
    options->on_ready = on_ready;
    options->on_rule = on_rule;
    options->on_flow_error = on_flow_error;
}

static void print_status(void *user, const hawser_rule_info *info)
{
    const struct tunnel_report *report = user;
    if (report->json) {
        jsonl_print(rule_object("status", report, info, &info->error));
        return;
    }
    char text[TEXT_BYTES];
    describe_with_counts(report, info, text);
    output_printf(1, "%u: ", info->id);
    output_printable(1, text, strlen(text));
    output_printf(1, "%s%s\n", info->error.code ? "; " : "", info->error.message);
}

void tunnel_report_status(struct tunnel_report *report, hawser_tunnel *tunnel)
{
    hawser_tunnel_rules(tunnel, print_status, report);
}
