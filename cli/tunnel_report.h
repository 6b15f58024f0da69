/* What `hawser tunnel` says about its rules: messages, or JSON lines. */
#ifndef CLI_TUNNEL_REPORT_H
#define CLI_TUNNEL_REPORT_H

#include <hawser/hawser.h>

struct tunnel_report {
    bool json;
    bool ready;
    const char *host;
    hawser_rate_window complaints;
};

/* Sets `user` to the report, and every callback but on_done. */
void tunnel_report_init(struct tunnel_report *report, bool json, const char *host,
                        hawser_tunnel_options *options);

/* Every rule, with its flows and bytes. */
void tunnel_report_status(struct tunnel_report *report, hawser_tunnel *tunnel);

#endif
