/* Routes: everything about reaching one host and logging in to it, from ssh_config or by hand.
 *
 * A route never changes, and any thread may use one. Work that is submitted keeps its own
 * reference. Making a route blocks briefly: it reads files, asks the agent for its keys, and may
 * run a `Match exec` command or look up a name for CanonicalizeHostname.
 *
 * What is malformed is HAWSER_E_CONFIG. What ssh would do for this host, but Hawser cannot, is
 * HAWSER_E_UNSUPPORTED. */
#ifndef HAWSER_ROUTE_H
#define HAWSER_ROUTE_H

#include <hawser/client.h>

/* The route that `ssh DESTINATION` would take. A destination is an alias, `user@host` or
 * `ssh://user@host:port`. */
HAWSER_API HAWSER_CHECK hawser_code hawser_route_resolve(const char *destination,
                                                         hawser_route **route, hawser_error *error);

HAWSER_API hawser_route *hawser_route_retain(hawser_route *route);
/* Accepts NULL. */
HAWSER_API void hawser_route_release(hawser_route *route);

/* ssh's options and files, for resolving many destinations. Each file, and the agent's list of
 * keys, is read once and remembered, so make a new config to see changes. One thread uses a config
 * at a time. Its routes outlive it. */
typedef struct hawser_config hawser_config;

/* Starts with the user's and the system's ssh_config, HAWSER_IDENTITY and HAWSER_HOST_KEY. */
HAWSER_API HAWSER_CHECK hawser_code hawser_config_new(hawser_config **config, hawser_error *error);
/* Accepts NULL. */
HAWSER_API void hawser_config_free(hawser_config *config);

/* Applies one of ssh's flags, as in hawser_config_flag(config, 'o', "Port=2222", &error). These
 * come before any file, and the first value for a setting wins.
 *   With an argument: B b c D e F I i J L l m o P p R S w
 *   With NULL:        4 6 A a C f g K k M N n q s T t X x Y */
HAWSER_API HAWSER_CHECK hawser_code hawser_config_flag(hawser_config *config, char flag,
                                                       const char *argument, hawser_error *error);

/* A password for the destinations themselves, never for their jump hosts. It is copied. */
HAWSER_API HAWSER_CHECK hawser_code hawser_config_set_password(hawser_config *config,
                                                               const char *password,
                                                               hawser_error *error);

/* The command that `Match command` and `Match sessiontype` see. It is copied. */
HAWSER_API HAWSER_CHECK hawser_code hawser_config_set_command(hawser_config *config,
                                                              const char *command,
                                                              hawser_error *error);

HAWSER_API HAWSER_CHECK hawser_code hawser_config_resolve(hawser_config *config,
                                                          const char *destination,
                                                          hawser_route **route,
                                                          hawser_error *error);

/* The destination's settings as `ssh -G` prints them, also where Hawser cannot honour them.
 * The caller frees `*text`. */
HAWSER_API HAWSER_CHECK hawser_code hawser_config_dump(hawser_config *config,
                                                       const char *destination, char **text,
                                                       hawser_error *error);

/* A route made by hand uses no file, agent or variable that it does not name. Lists end with NULL
 * and may themselves be NULL. Everything is copied. */
typedef struct hawser_route_options {
    size_t size;
    const char *host; /* a name or an address */
    uint16_t port;    /* default 22 */
    const char *user; /* default the local user */
    hawser_route *jump;
    const char *const *private_keys; /* the text of each */
    const char *const *host_keys;    /* public keys or SHA256 fingerprints; no other is trusted */
    const char *password;
    const char *const *settings; /* ssh_config lines, such as "ConnectTimeout 5" */
} hawser_route_options;

HAWSER_API void hawser_route_options_init(hawser_route_options *options, size_t size);

HAWSER_API HAWSER_CHECK hawser_code hawser_route_new(const hawser_route_options *options,
                                                     hawser_route **route, hawser_error *error);

/* What these return lives as long as the route. */

/* The host as it was named, without user or port. */
HAWSER_API const char *hawser_route_name(const hawser_route *route);
HAWSER_API const char *hawser_route_hostname(const hawser_route *route);
HAWSER_API const char *hawser_route_user(const hawser_route *route);
HAWSER_API uint16_t hawser_route_port(const hawser_route *route);
/* The hop before this one, or NULL. */
HAWSER_API hawser_route *hawser_route_jump(const hawser_route *route);

/* A value of any ssh_config keyword, or its default; NULL if it has none, or past the last of a
 * list. Tokens are expanded, times are in seconds, and a choice has one spelling:
 *   RequestTTY    yes, no, force or auto         LogLevel   QUIET, FATAL, ERROR, INFO, ... DEBUG3
 *   EscapeChar    one byte, or "none"            flags      yes or no
 *   LocalForward, RemoteForward, DynamicForward  lists, each item an argument for -L, -R or -D */
HAWSER_API const char *hawser_route_setting(const hawser_route *route, const char *keyword,
                                            size_t index);

#endif
