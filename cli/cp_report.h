/* What `hawser cp` shows: each file's result, the progress line and the summary. */
#ifndef CLI_CP_REPORT_H
#define CLI_CP_REPORT_H

#include "jobs.h"

/* Adds the counts of `part` to those of `total`, whose `found_all` should begin true. */
void cp_add_progress(hawser_transfer_progress *total, const hawser_transfer_progress *part);

/* `host` is the one that the copy is named after: of many, or else its remote end. */
void cp_report_item(const struct jobs *jobs, const char *host, const hawser_transfer_item *item);
void cp_print_progress(const char *host, const hawser_transfer_progress *progress);
void cp_show_progress(const struct jobs *jobs, const hawser_transfer_progress *total);
void cp_summarise(const struct jobs *jobs, const hawser_transfer_progress *total, bool dry_run);

#endif
