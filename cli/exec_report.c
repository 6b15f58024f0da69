#include "exec_report.h"

#include "json.h"
#include "output.h"
#include "session.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

char *show_command(int count, char **words)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = must(open_memstream(&text, &size));
    for (int i = 0; i < count; i++) {
        bool quoted =
            count > 1 && (!*words[i] || strpbrk(words[i], " \t\n'\"\\$`!&|;<>()*?[]{}#~"));
        (void)fprintf(out, "%s%s", i ? " " : "", quoted ? "'" : "");
        for (const char *at = words[i]; *at; at++)
            (void)fprintf(out, quoted && *at == '\'' ? "'\\%c'" : "%c", *at);
        (void)fputs(quoted ? "'" : "", out);
    }
    return must(fclose(out) == 0 ? text : NULL);
}

hawser_result result_not_started(const hawser_error *error)
{
    return (hawser_result){
        .outcome = HAWSER_NOT_STARTED,
        .exit_code = -1,
        .error = *error,
        .out = {"", .is_text = true},
        .err = {"", .is_text = true},
    };
}

void report_json(const struct subject *subject, const hawser_result *result)
{
    json_t *object = jsonl_new("result");
    jsonl_integer(object, "index", (int64_t)subject->index);
    if (subject->line)
        jsonl_integer(object, "line", (int64_t)subject->line);
    jsonl_text(object, "host", subject->host);
    jsonl_text(object, "command", subject->command);
    jsonl_text(object, "outcome", hawser_outcome_name(result->outcome));
    if (result->outcome == HAWSER_EXITED)
        jsonl_integer(object, "exit_code", result->exit_code);
    else
        jsonl_null(object, "exit_code");
    jsonl_text(object, "signal", result->outcome == HAWSER_SIGNALLED ? result->signal : NULL);
    jsonl_bytes(object, "stdout", result->out.bytes, result->out.size);
    jsonl_bytes(object, "stderr", result->err.bytes, result->err.size);
    jsonl_integer(object, "stdout_dropped", (int64_t)result->out.dropped_bytes);
    jsonl_integer(object, "stderr_dropped", (int64_t)result->err.dropped_bytes);
    if (result->outcome == HAWSER_TIMED_OUT || result->outcome == HAWSER_CANCELLED)
        jsonl_bool(object, "stop_confirmed", result->stop_confirmed);
    else
        jsonl_null(object, "stop_confirmed");
    jsonl_bool(object, "streams_open", result->streams_open);
    jsonl_ms(object, "queued_ms", result->queued_us);
    jsonl_ms(object, "run_ms", result->run_us);
    jsonl_error(object, &result->error);
    jsonl_print(object);
}

static void report_dropped(const char *label, const hawser_capture *capture, const char *name)
{
    if (capture->dropped_bytes)
        say("%s: %" PRIu64 " bytes were dropped from the middle of standard %s; see --max-output",
            label, capture->dropped_bytes, name);
}

void report_text(const struct subject *subject, const hawser_result *result, bool status_shown)
{
    char line[32];
    (void)snprintf(line, sizeof line, "line %zu", subject->line);
    const char *label = subject->line ? line : subject->host;
    report_dropped(label, &result->out, "output");
    report_dropped(label, &result->err, "error");
    if (result->terminal_refused)
        say("%s: the server refused a terminal, so the command ran without one", label);
    if (result->streams_open && !result->error.code)
        say("%s: the command ended, but a process that it left behind kept its output open", label);

    if (result->error.code && !result->reader_gone)
        say_error_of(label, &result->error);
    else if (result->outcome == HAWSER_SIGNALLED)
        (status_shown ? say : say_error)("%s: killed by signal %s", label, result->signal);
    else if (result->outcome == HAWSER_EXITED && result->exit_code && !status_shown)
        say_error("%s: exited with status %d", label, result->exit_code);
}

void tally_add(struct tally *tally, const hawser_result *result)
{
    tally->total++;
    tally->succeeded += succeeded(result);
    tally->outcomes[result->outcome]++;
    tally->longest_wait_us = MAX(tally->longest_wait_us, result->queued_us);
}

static void print_summary(const struct tally *tally, uint64_t logins)
{
    json_t *object = jsonl_new("summary");
    jsonl_integer(object, "total", (int64_t)tally->total);
    jsonl_integer(object, "succeeded", (int64_t)tally->succeeded);
    jsonl_integer(object, "failed", (int64_t)(tally->total - tally->succeeded));
    for (hawser_outcome outcome = 0; outcome <= HAWSER_CANCELLED; outcome++)
        jsonl_integer(object, hawser_outcome_name(outcome), (int64_t)tally->outcomes[outcome]);
    jsonl_integer(object, "queued", (int64_t)tally->queued);
    jsonl_ms(object, "max_queued_ms", tally->longest_wait_us);
    jsonl_integer(object, "logins", (int64_t)logins);
    jsonl_ms(object, "elapsed_ms", (clock_ms() - tally->began_ms) * 1000);
    jsonl_print(object);
}

void tally_report(const struct tally *tally, const char *noun, uint64_t logins, bool json)
{
    if (json) {
        print_summary(tally, logins);
        return;
    }
    const size_t *outcomes = tally->outcomes;
    const struct {
        size_t count;
        const char *words;
    } parts[] = {
        {outcomes[HAWSER_EXITED] - tally->succeeded + outcomes[HAWSER_SIGNALLED], "failed"},
        {outcomes[HAWSER_TIMED_OUT], "timed out"},
        {outcomes[HAWSER_CANCELLED], "cancelled"},
        {outcomes[HAWSER_UNKNOWN], "unknown"},
        {outcomes[HAWSER_NOT_STARTED], "not started"},
    };
    char others[256] = "", queued[96] = "";
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        size_t used = strlen(others);
        if (parts[i].count)
            (void)snprintf(others + used, sizeof others - used, ", %zu %s", parts[i].count,
                           parts[i].words);
    }
    if (tally->queued)
        (void)snprintf(queued, sizeof queued, "; %zu queued, for up to %s", tally->queued,
                       format_duration(tally->longest_wait_us / 1000).text);
    say("%zu %s%s in %s: %zu succeeded%s%s; %" PRIu64 " new login%s", tally->total, noun,
        tally->total == 1 ? "" : "s", format_duration(clock_ms() - tally->began_ms).text,
        tally->succeeded, others, queued, logins, logins == 1 ? "" : "s");
}
