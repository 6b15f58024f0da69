/* A config, and the working state of one lookup in it. */
#ifndef ROUTE_CONFIG_H
#define ROUTE_CONFIG_H

#include "route/cache.h"
#include "route/destination.h"
#include "route/file.h"
#include "route/local.h"
#include "route/route.h"
#include "route/settings.h"

struct hawser_config {
    bool by_hand; /* it has no default files, keys or agent */
    struct account account;
    char *path;                 /* from -F */
    struct config_file options; /* from the other flags */
    char *password, *command;
    struct strings identity_texts, pins, pin_types;

    struct cache files, globs, jumps, keys, agents;
    char *directory; /* see config_directory */
    bool knows_surroundings;
    unsigned char surroundings[ROUTE_FINGERPRINT_BYTES]; /* what a ProxyCommand inherits */
};

struct lookup {
    hawser_config *config;
    const struct destination *destination;
    unsigned depth;    /* 0 for the destination itself, and more for each jump before it */
    const char *jumps; /* for a jump host, those written before it; or NULL */
    hawser_error *error;

    struct settings *settings;
    const struct directive *origins[SETTING_COUNT];
    char *host; /* after HostName and canonicalisation; NULL during the first pass */
    bool wants_final_pass;
    unsigned includes;
};

/* Swaps `*text` for a copy of `value`, which may be NULL. */
hawser_code config_replace(char **text, const char *value, hawser_error *error);

/* The working directory; NULL with errno set if it cannot be had. */
const char *config_directory(hawser_config *config);

/* Works out the settings, as far as `ssh -G` does. Free the lookup whatever the result. */
hawser_code lookup_run(struct lookup *lookup);
void lookup_free(struct lookup *lookup);

/* The steps of lookup_run. */
hawser_code lookup_apply(struct lookup *lookup, const struct directive *directive);
hawser_code lookup_read_files(struct lookup *lookup);
/* Whether a Host or Match line selects the destination. Runs no command unless `may_run`. */
hawser_code lookup_match(struct lookup *lookup, const struct directive *directive, bool may_run,
                         bool *matched);
hawser_code lookup_canonicalise(struct lookup *lookup);

/* Refuses settings that decide the route or its trust, and that Hawser cannot honour. */
hawser_code lookup_check_support(const struct lookup *lookup, const hawser_route *route);

/* Runs the lookup, makes its route, and frees it. A `jump` stands in for any in the settings. */
hawser_code lookup_resolve(struct lookup *lookup, hawser_route *jump, hawser_route **route);

#endif
