/* A route: everything about reaching one host and logging in to it. It never changes once made,
 * and is counted, so any thread may read one that it holds. */
#ifndef ROUTE_ROUTE_H
#define ROUTE_ROUTE_H

#include "base/buffer.h"
#include "base/reader.h"
#include "base/refcount.h"
#include "route/strings.h"

#include <hawser/route.h>

enum { ROUTE_FINGERPRINT_BYTES = 32, ROUTE_MAX_JUMPS = 32 };

enum host_key_policy { HOST_KEY_ASK, HOST_KEY_STRICT, HOST_KEY_ACCEPT_NEW };

/* Tokens and ~ are expanded, and paths are absolute. An unset string is NULL. */
struct hawser_route {
    refcount references;
    uint64_t serial; /* unique in this process */
    /* Covers all that decides where we land and as whom, for every hop. */
    unsigned char fingerprint[ROUTE_FINGERPRINT_BYTES];

    char *name; /* the host as the user named it, without user or port; errors use it */
    char *hostname;
    uint16_t port;
    char *user;

    hawser_route *jump;  /* the hop before this one */
    char *proxy_command; /* for the user's shell to run after "exec " */
    int address_family;
    char *bind_address, *bind_interface;
    uint32_t connect_timeout_ms; /* 0: the client's */
    unsigned connection_attempts;
    uint32_t alive_interval_ms; /* 0: the client's silence timeout decides */
    unsigned alive_count_max;

    /* As ssh_config has them, so they may begin with +, - or ^. */
    char *ciphers, *macs, *kex_algorithms, *host_key_algorithms, *pubkey_algorithms;
    bool compression;
    uint64_t rekey_bytes;
    uint32_t rekey_seconds;
    unsigned required_rsa_bits;

    enum host_key_policy host_key_policy;
    char *host_key_alias;
    struct strings user_known_hosts, global_known_hosts;
    /* Each is "SHA256:BASE64", unpadded. If there are any, no other key is trusted. */
    struct strings pinned_host_keys;
    struct strings pinned_key_types; /* of those pins that were given as whole keys */
    char *revoked_host_keys;
    bool hash_known_hosts, check_host_ip, trust_localhost;

    struct strings identity_files, certificate_files; /* they need not exist */
    bool default_identities;       /* no IdentityFile was given, so a missing one is no news */
    struct strings identity_texts; /* private keys held in memory; secret */
    char *password;                /* given ahead, so using it is silent; secret */
    char *agent_socket;
    bool identities_only, batch_mode;
    struct strings auth_methods; /* those enabled, in the order preferred */
    unsigned password_prompts;

    char *forward_agent_socket; /* set if the agent is to be forwarded */
    struct strings environment; /* NAME=VALUE, from SendEnv and SetEnv */

    struct settings *settings; /* for hawser_route_setting; NULL in a decoded route */
};

/* With one reference and nothing set; NULL for lack of memory. */
hawser_route *route_new(void);

static inline hawser_route *route_retain(hawser_route *route)
{
    refcount_retain(&route->references);
    return route;
}

/* Accepts NULL. */
void route_release(hawser_route *route);

/* For another process of this same version: the route and its jumps, fingerprints included. Private
 * keys and the password go only with `secrets`, and `out` should then be a secret buffer. */
void route_encode(const hawser_route *route, bool secrets, struct buffer *out);
/* NULL, with the reader failed, if the bytes are malformed or memory is short. */
hawser_route *route_decode(struct reader *reader);

#endif
