#include "cp_report.h"

#include "output.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { BAR_CELLS = 16 };

static const char *const kinds[] = {
    [HAWSER_ITEM_FILE] = "file",
    [HAWSER_ITEM_FOLDER] = "folder",
    [HAWSER_ITEM_LINK] = "link",
    [HAWSER_ITEM_OTHER] = "other",
};
static const char *const outcomes[] = {
    [HAWSER_ITEM_COPIED] = "copied",
    [HAWSER_ITEM_SKIPPED] = "skipped",
    [HAWSER_ITEM_PLANNED] = "planned",
    [HAWSER_ITEM_FAILED] = "failed",
};

void cp_add_progress(hawser_transfer_progress *total, const hawser_transfer_progress *part)
{
    total->files_found += part->files_found;
    total->files_copied += part->files_copied;
    total->files_skipped += part->files_skipped;
    total->files_failed += part->files_failed;
    total->bytes_found += part->bytes_found;
    total->bytes_done += part->bytes_done;
    total->bytes_per_s += part->bytes_per_s;
    total->found_all &= part->found_all;
    total->redialling |= part->redialling;
    total->redials += part->redials;
    total->channels += part->channels;
}

static void print_item(const char *host, const hawser_transfer_item *item)
{
    bool folder = item->kind == HAWSER_ITEM_FOLDER && !item->error;
    json_t *object = jsonl_new(folder ? "folder" : "result");
    jsonl_text(object, "host", host);
    jsonl_text(object, "kind", kinds[item->kind]);
    jsonl_bytes(object, "source", item->source, strlen(item->source));
    jsonl_bytes(object, "target", item->target, strlen(item->target));
    jsonl_text(object, "outcome", outcomes[item->outcome]);
    jsonl_integer(object, "bytes", (int64_t)item->bytes);
    jsonl_integer(object, "resumed_bytes", (int64_t)item->resumed_bytes);
    jsonl_error(object, item->error);
    jsonl_print(object);
}

static void print_plan(const char *host, const hawser_transfer_item *item)
{
    const char *end = item->kind == HAWSER_ITEM_FOLDER ? "/" : "";
    const char *parts[] = {host ? host : "", host ? ": " : "", item->source,
                           " -> ",           item->target,     end};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        output_printable(1, parts[i], strlen(parts[i]));
    output_write(1, "\n", 1);
}

void cp_report_item(const struct jobs *jobs, const char *host, const hawser_transfer_item *item)
{
    if (jobs->session->settings.json)
        print_item(host, item);
    else if (item->error)
        jobs_report(jobs, host, item->error);
    else if (item->outcome == HAWSER_ITEM_PLANNED)
        print_plan(jobs->many ? host : NULL, item);
    else if (item->outcome == HAWSER_ITEM_SKIPPED && item->kind == HAWSER_ITEM_OTHER)
        say("%s: skipped %s, which is not a file, folder or link", host, item->source);
    else if (jobs->session->settings.verbosity)
        say_verbose("%s: %s %s -> %s", host, outcomes[item->outcome], item->source, item->target);
}

static void add_counts(json_t *object, const hawser_transfer_progress *progress)
{
    jsonl_integer(object, "files", (int64_t)progress->files_found);
    jsonl_integer(object, "copied", (int64_t)progress->files_copied);
    jsonl_integer(object, "skipped", (int64_t)progress->files_skipped);
    jsonl_integer(object, "failed", (int64_t)progress->files_failed);
    jsonl_integer(object, "bytes", (int64_t)progress->bytes_done);
    jsonl_integer(object, "bytes_found", (int64_t)MIN(progress->bytes_found, INT64_MAX));
    jsonl_integer(object, "bytes_per_s", (int64_t)progress->bytes_per_s);
    jsonl_integer(object, "elapsed_ms", (int64_t)progress->elapsed_ms);
    jsonl_integer(object, "redials", progress->redials);
}

void cp_print_progress(const char *host, const hawser_transfer_progress *progress)
{
    json_t *object = jsonl_new("progress");
    jsonl_text(object, "host", host);
    add_counts(object, progress);
    jsonl_bool(object, "found_all", progress->found_all);
    jsonl_bool(object, "redialling", progress->redialling);
    jsonl_integer(object, "channels", progress->channels);
    jsonl_integer(object, "connections", progress->connections);
    jsonl_print(object);
}

/* Nothing while the total is unknown, as for standard input. */
static void draw_bar(char *text, size_t size, const hawser_transfer_progress *total)
{
    *text = '\0';
    if (!total->bytes_found || total->bytes_done > total->bytes_found)
        return;
    double share = (double)total->bytes_done / (double)total->bytes_found;
    char cells[BAR_CELLS + 1] = "";
    memset(cells, '-', BAR_CELLS);
    memset(cells, '#', (size_t)(share * BAR_CELLS));
    (void)snprintf(text, size, "[%s] %3d%%  ", cells, (int)(share * 100));
}

static void tell_time_left(char *text, size_t size, const hawser_transfer_progress *total)
{
    *text = '\0';
    if (total->redialling) {
        (void)snprintf(text, size, "  reconnecting");
    } else if (total->found_all && total->bytes_per_s && total->bytes_done < total->bytes_found) {
        uint64_t seconds = (total->bytes_found - total->bytes_done) / total->bytes_per_s + 1;
        (void)snprintf(text, size, "  %s left",
                       format_duration(MIN(seconds, UINT32_MAX) * 1000).text);
    }
}

void cp_show_progress(const struct jobs *jobs, const hawser_transfer_progress *total)
{
    char bar[BAR_CELLS + 16], time_left[48], hosts[64] = "";
    draw_bar(bar, sizeof bar, total);
    tell_time_left(time_left, sizeof time_left, total);
    if (jobs->many)
        (void)snprintf(hosts, sizeof hosts, "  %zu/%zu hosts", jobs->finished, jobs->count);
    if (total->channels || total->bytes_done || total->redialling)
        progress_show("%s%s  %s/s%s  %" PRIu64 "/%" PRIu64 "%s files%s", bar,
                      format_bytes(total->bytes_done).text, format_bytes(total->bytes_per_s).text,
                      time_left, total->files_copied + total->files_skipped + total->files_failed,
                      total->files_found, total->found_all ? "" : "+", hosts);
    else if (total->elapsed_ms >= 1000)
        progress_show("connecting%s", hosts);
}

static void say_totals(const hawser_transfer_progress *total, bool dry_run)
{
    char skipped[48] = "", failed[48] = "";
    if (total->files_skipped)
        (void)snprintf(skipped, sizeof skipped, "; %" PRIu64 " skipped", total->files_skipped);
    if (total->files_failed)
        (void)snprintf(failed, sizeof failed, "; %" PRIu64 " failed", total->files_failed);
    uint64_t files = total->files_copied;
    if (dry_run)
        say("would copy %" PRIu64 " file%s, %s%s%s", files, files == 1 ? "" : "s",
            format_bytes(total->bytes_found).text, skipped, failed);
    else
        say("copied %" PRIu64 " file%s, %s in %s (%s/s)%s%s", files, files == 1 ? "" : "s",
            format_bytes(total->bytes_done).text, format_duration(total->elapsed_ms).text,
            format_bytes(total->bytes_per_s).text, skipped, failed);
}

/* A script that copies to one host hears nothing unless something went wrong. */
void cp_summarise(const struct jobs *jobs, const hawser_transfer_progress *total, bool dry_run)
{
    const struct settings *settings = &jobs->session->settings;
    if (settings->json) {
        json_t *summary = jsonl_new("summary");
        add_counts(summary, total);
        jobs_add_totals(jobs, summary);
        jsonl_print(summary);
        return;
    }
    bool watched = progress_enabled() || settings->verbosity || jobs->many || dry_run;
    if (jobs->failed ? total->files_found > 1 : watched)
        say_totals(total, dry_run);
    jobs_say_totals(jobs);
}
