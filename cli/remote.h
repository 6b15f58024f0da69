/* What ls, mkdir, mv and rm share: on each host, one SFTP channel that is kept full of requests. */
#ifndef CLI_REMOTE_H
#define CLI_REMOTE_H

#include "jobs.h"
#include "place.h"

struct remote_options {
    struct hosts hosts;
    uint32_t timeout_ms;
    bool literal;
};

extern struct remote_options remote_options;

/* clang-format off */
#define REMOTE_OPTIONS                                                                             \
    {0, "timeout", "SECONDS", "deadline from the start of the work",                               \
     .duration_ms = &remote_options.timeout_ms},                                                   \
    HOSTS_OPTIONS(remote_options.hosts)
#define REMOTE_LITERAL_OPTION                                                                      \
    {0, "literal", NULL, "take * ? [ { and \\ in paths as they stand",                             \
     .flag = &remote_options.literal}
/* clang-format on */

/* The work on one host. Embed it first in the command's own struct. */
struct remote {
    const char *host;
    bool json;
    bool among_others; /* there are more hosts, so each line of output must name its own */
    /* The host's paths in the order given, with ~ and wildcards expanded. */
    const char **paths;
    size_t path_count;
    size_t pending; /* requests in flight */
    bool failed;
    /* Private. */
    struct jobs *jobs;
    size_t index;
    hawser_sftp *sftp;
    struct operand *operands;
    size_t operand_count;
    struct kept *kept;
    bool expanded, halted;
};

struct remote_type {
    size_t size;    /* of the command's struct, which starts zeroed */
    bool wildcards; /* in its paths */
    bool target;    /* the last path is a target: on the same host, and without wildcards */
    /* Called while there is room for more requests, until it returns false; and again after each
     * reply. The work is over once it has nothing to add and nothing is in flight. */
    bool (*step)(struct remote *remote);
    /* May be NULL. At the end, also when the work was cut short. */
    void (*end)(struct remote *remote);
};

/* The whole of a command. Returns the exit status. */
int remote_run(const struct remote_type *type, struct session *session, int argc, char **argv);

typedef void remote_reply(struct remote *remote, void *context, hawser_sftp_result *result,
                          const hawser_error *error);

/* `reply` is not called once the work has been halted, as by the loss of the channel. */
void remote_ask(struct remote *remote, hawser_sftp_request request, remote_reply *reply,
                void *context);
/* Reports the error and ends the host's work. */
void remote_halt(struct remote *remote, const hawser_error *error);

/* Zeroed memory that is freed at the end of the host's work, if not before. */
void *remote_alloc(struct remote *remote, size_t size);
void remote_free(void *memory);

/* The result for one path, which failed if there is an `error`. `target` may be NULL. */
void remote_report(struct remote *remote, const char *path, const char *target, const char *outcome,
                   const hawser_error *error);
/* For a command that adds fields of its own to that. */
json_t *remote_result(const struct remote *remote, const char *path, const char *outcome);

#endif
