/* Tunnels, which forward ports as ssh's -L, -R and -D do and outlive a lost connection, and single
 * flows to a remote address. None of them takes a session slot. */
#ifndef HAWSER_TUNNEL_H
#define HAWSER_TUNNEL_H

#include <hawser/client.h>
#include <hawser/stream.h>

typedef struct hawser_tunnel hawser_tunnel;

/* The values are ssh's letters. An IPv6 ADDRESS or HOST goes in brackets, and a PATH is whatever
 * holds a slash. Without an ADDRESS a rule listens on loopback, and with "*" or "" everywhere. A
 * PORT of 0 asks for any free one. */
typedef enum hawser_rule_kind {
    HAWSER_RULE_LOCAL = 'L',   /* {[ADDRESS:]PORT | PATH}:{HOST:PORT | PATH} */
    HAWSER_RULE_REMOTE = 'R',  /* [ADDRESS:]PORT[:{HOST:PORT | PATH}]; SOCKS if it has no target */
    HAWSER_RULE_DYNAMIC = 'D', /* [ADDRESS:]PORT or PATH; SOCKS 4, 4a and 5 */
} hawser_rule_kind;

typedef struct hawser_rule {
    hawser_rule_kind kind;
    const char *spec;
} hawser_rule;

/* Says whether the rule is well formed, and does nothing else. */
HAWSER_API HAWSER_CHECK hawser_code hawser_rule_check(hawser_rule rule, hawser_error *error);

typedef enum hawser_rule_state {
    HAWSER_RULE_STARTING,
    HAWSER_RULE_UP,     /* it listens, and there is a connection to carry its flows */
    HAWSER_RULE_DOWN,   /* for now; a local one keeps its port, and new flows wait */
    HAWSER_RULE_CLOSED, /* final: it was removed or could not bind, or the tunnel has ended */
} hawser_rule_state;

/* Such as "up". */
HAWSER_API const char *hawser_rule_state_name(hawser_rule_state state);

/* Valid during the callback that it is passed to. */
typedef struct hawser_rule_info {
    size_t size;
    unsigned id; /* from 1, in the order added */
    hawser_rule rule;
    hawser_rule_state state;
    const char *address; /* where it listens, or the path of its socket */
    uint16_t port;       /* the real one, once it has been bound */
    const char *target;  /* "HOST:PORT" or a path; NULL for SOCKS */
    unsigned flows;      /* open now, or waiting */
    uint64_t flows_total, flows_failed;
    uint64_t bytes_out, bytes_in; /* to and from the server */
    hawser_error error;           /* why it is DOWN or CLOSED; HAWSER_OK if that was asked for */
} hawser_rule_info;

typedef struct hawser_tunnel_options {
    size_t size;

    const hawser_rule *rules; /* copied */
    size_t rule_count;
    bool config_rules; /* also the route's LocalForward, RemoteForward and DynamicForward */
    /* One of those rules that cannot bind at the start ends the tunnel; default on. Otherwise, and
     * for a rule added later, only that rule closes. */
    bool require_rules;
    /* Redial after a lost connection; default on. Never done for a given connection, before the
     * first login has succeeded, or after a login or host key was rejected. */
    bool heal;

    uint32_t wait_ms;        /* deadline for each login; 0 for the client's own */
    uint32_t hold_ms;        /* how long a new flow may wait to be connected; default 30 s */
    uint32_t max_backoff_ms; /* the longest pause between redials; default 10 s */

    void *user;
    /* Once: there is a connection, and none of the first rules is still STARTING. */
    void (*on_ready)(void *user);
    /* A rule's state, or the reason for it, has changed. Quick changes may merge. */
    void (*on_rule)(void *user, const hawser_rule_info *info);
    /* A flow failed, and the rule goes on. In a flood, only the count is sure to be whole. */
    void (*on_flow_error)(void *user, const hawser_rule_info *info, const hawser_error *error);
    /* Exactly once, and last. `error` is NULL after hawser_tunnel_drain. */
    void (*on_done)(void *user, const hawser_error *error);
} hawser_tunnel_options;

HAWSER_API void hawser_tunnel_options_init(hawser_tunnel_options *options, size_t size);

/* For a route, the tunnel makes connections of its own, more under load up to the client's
 * max_connections. It runs until it is cancelled or drained, or cannot go on. */
HAWSER_API HAWSER_CHECK hawser_code hawser_tunnel_open(hawser_client *client, hawser_target target,
                                                       const hawser_tunnel_options *options,
                                                       hawser_tunnel **tunnel, hawser_error *error);

/* The same, but blocks until the tunnel is ready or has failed. Flows then move by themselves;
 * later callbacks come from hawser_client_dispatch. */
HAWSER_API HAWSER_CHECK hawser_code hawser_tunnel_connect(hawser_client *client,
                                                          hawser_target target,
                                                          const hawser_tunnel_options *options,
                                                          hawser_tunnel **tunnel,
                                                          hawser_error *error);

/* on_rule tells how it went. `id` may be NULL. A tunnel has at most 1,024 rules at a time. */
HAWSER_API HAWSER_CHECK hawser_code hawser_tunnel_add(hawser_tunnel *tunnel, hawser_rule rule,
                                                      unsigned *id, hawser_error *error);
/* Stops listening, while the rule's flows go on. False if there is no such rule. */
HAWSER_API bool hawser_tunnel_remove(hawser_tunnel *tunnel, unsigned id);

/* Calls `visit` for each rule, in order, before returning. A CLOSED rule is forgotten once that has
 * been reported, unless it closed with the tunnel. */
HAWSER_API void hawser_tunnel_rules(hawser_tunnel *tunnel,
                                    void (*visit)(void *user, const hawser_rule_info *info),
                                    void *user);

/* Closes every rule, and completes when the last flow has ended. */
HAWSER_API void hawser_tunnel_drain(hawser_tunnel *tunnel);
/* Ends it now, and resets its flows. */
HAWSER_API void hawser_tunnel_cancel(hawser_tunnel *tunnel);
/* Gives up the handle, which does not end the tunnel. Accepts NULL. */
HAWSER_API void hawser_tunnel_release(hawser_tunnel *tunnel);

/* One stream to an address that the server can reach, with no listener: ssh's -W. */
typedef struct hawser_flow hawser_flow;

typedef struct hawser_flow_options {
    size_t size;
    const char *address; /* "HOST:PORT", "[IPV6]:PORT" or the path of a socket */
    hawser_io io;        /* what the peer sends is HAWSER_STDOUT */
    /* Complete as soon as the peer has ended its side, though the input has not. It suits standard
     * input, whose writer may be waiting for the output to close. */
    bool end_with_output;
    uint32_t wait_ms; /* deadline for the login and the server's connect; 0 for none */

    void *user;
    void (*on_open)(void *user); /* the server has connected */
    /* Exactly once. `error` is NULL only if the peer ended cleanly and all its bytes were had. */
    void (*on_done)(void *user, const hawser_error *error);
} hawser_flow_options;

HAWSER_API void hawser_flow_options_init(hawser_flow_options *options, size_t size);

/* For a route it rides the pool's connections, as a command does. */
HAWSER_API HAWSER_CHECK hawser_code hawser_flow_open(hawser_client *client, hawser_target target,
                                                     const hawser_flow_options *options,
                                                     hawser_flow **flow, hawser_error *error);
/* The same, but blocks until it is complete. */
HAWSER_API HAWSER_CHECK hawser_code hawser_flow_run(hawser_client *client, hawser_target target,
                                                    const hawser_flow_options *options,
                                                    hawser_error *error);

HAWSER_API hawser_stream *hawser_flow_stream(hawser_flow *flow);
HAWSER_API void hawser_flow_cancel(hawser_flow *flow);
/* Accepts NULL. */
HAWSER_API void hawser_flow_release(hawser_flow *flow);

#endif
