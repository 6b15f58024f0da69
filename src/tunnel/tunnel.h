/* A tunnel's parts. Its operation watches the uplink, and each rule and each flow has a task of its
 * own on the same worker. What other threads see is marked. */
#ifndef TUNNEL_TUNNEL_H
#define TUNNEL_TUNNEL_H

#include "channel/operation.h"
#include "channel/source.h"
#include "tunnel/listener.h"

#include <pthread.h>

enum { TUNNEL_MAX_RULES = 1024, TUNNEL_MAX_REPORTS = 16, TUNNEL_CONNECTIONS = 4 };

/* Whether there is a connection, and when to try for the next. */
struct uplink {
    struct channel *anchor;
    bool up;
    bool failed;         /* for good */
    unsigned generation; /* how often it has come up */
    unsigned failures;   /* in a row */
    uint64_t connection_id, up_since_ms, redial_ms;
    hawser_error error; /* why it is not up; HAWSER_OK before the first login has ended */
};

struct rule {
    /* Constant. */
    hawser_tunnel *tunnel;
    unsigned id;
    hawser_rule given;
    struct spec spec; /* its listener is never an ENDPOINT_PORT */
    struct endpoint_text target_text;
    bool first; /* it came with the options */

    refcount references;
    atomic_bool removed;
    atomic_uint flows;
    _Atomic uint64_t flows_total, flows_failed, bytes_out, bytes_in;

    /* Under the tunnel's lock. Only the worker writes the last three. */
    struct node listed;
    bool changed;
    hawser_rule_state state;
    uint16_t port;
    hawser_error error;

    struct node work; /* among the tunnel's arrivals, then its active rules */
    struct task task;
    struct listener listener; /* of a local rule */
    bool warned;              /* of a lack of descriptors */
    struct channel *channel;  /* of a remote rule */
    unsigned generation;      /* of the uplink, when that was last opened */
    unsigned refusals;        /* in a row */
    uint64_t retry_ms;
};

struct hawser_tunnel {
    struct operation operation;
    hawser_tunnel_options options;
    hawser_route *route;
    struct source *source;
    struct ledger *ledger;
    atomic_bool draining;

    struct uplink uplink;
    struct list active;
    struct list flows, held; /* each flow is on one; the held ones wait for the uplink */
    hawser_error error;      /* why it ends */

    pthread_mutex_t lock;
    struct list rules, arrivals, reports;
    unsigned last_id;
    bool ready, closed;

    /* On the caller's thread. */
    atomic_bool ready_told;
};

/* uplink.c, on the operation's task. */
void uplink_advance(hawser_tunnel *tunnel);
/* From a flow: the pool dialled for it, since its open was cut off, and that login failed. */
void uplink_note_failure(hawser_tunnel *tunnel, const hawser_error *error);
/* When to try again after that many failures. */
uint64_t uplink_retry_ms(const hawser_tunnel *tunnel, unsigned failures);

/* rule.c. The first three are for any thread. A new rule has one reference. */
MUST_CHECK hawser_code rule_new(hawser_tunnel *tunnel, hawser_rule given, struct rule **rule,
                                hawser_error *error);
struct rule *rule_retain(struct rule *rule);
void rule_release(struct rule *rule);
/* Takes over a reference, until it closes. */
void rule_start(struct rule *rule);
/* `error` may be NULL. */
void rule_close(struct rule *rule, const hawser_error *error);

/* flow.c. Takes over `socket`. */
void flow_start_local(struct rule *rule, int socket, const union address *peer);
/* For the next stream that the server offers to the rule; false if there is none. */
bool flow_start_remote(struct rule *rule);
/* Has those that wait for the uplink look again. */
void flows_wake_held(hawser_tunnel *tunnel);
void flows_reset(hawser_tunnel *tunnel);

/* report.c: from the worker to the caller's thread. */
void report_state(struct rule *rule, hawser_rule_state state, uint16_t port,
                  const hawser_error *error);
void report_flow_error(struct rule *rule, const hawser_error *error);
void report_deliver(struct operation *operation);

/* What opens a stream from the server to `target`, which must outlive the result. */
static inline struct channel_spec forward_spec(const hawser_client *client,
                                               const struct endpoint *target)
{
    return (struct channel_spec){
        .kind = target->kind == ENDPOINT_PATH ? CHANNEL_UNIX : CHANNEL_TCP,
        .text = target->name,
        .port = target->port,
        .origin_host = "127.0.0.1",
        .origin_port = UINT16_MAX,
        .max_connections = client_max_connections(client, TUNNEL_CONNECTIONS),
    };
}

#endif
