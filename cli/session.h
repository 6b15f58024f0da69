/* One run of either program: its settings, the client and configuration that are made from them,
 * and the wait for events. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "options.h"

#include <hawser/hawser.h>

#include <poll.h>

/* The options that all commands share. 0 and NULL mean that one was not given. */
struct settings {
    struct ssh_flags ssh_flags;
    const char *command; /* for `Match command` */
    const char *user;    /* -l */
    unsigned port;       /* -p or -P */
    unsigned verbosity;  /* -v */
    bool quiet, json, no_pool;
    bool takes_hosts; /* the command has -H */
    uint32_t wait_ms; /* for the command to pass to its work */
    const char *password_file;
    hawser_client_options client; /* with --max-sessions, --connections and --guard */
};

struct session {
    struct settings settings; /* may be changed until session_start */
    hawser_client *client;
    hawser_config *config;
    int stop_signal; /* the first one that session_wait reported */
    /* Private. */
    uint64_t next_tick_ms;
    char *program_path;
};

/* The first call in main. Makes the process fit to run: see output_init, too. */
void session_init(struct session *session, const char *program_name);

/* Makes the client and the configuration from the settings and the HAWSER_* variables. */
HAWSER_CHECK hawser_code session_start(struct session *session, hawser_error *error);

/* The route to a DEST, for the caller to release. */
HAWSER_CHECK hawser_code session_route(struct session *session, const char *destination,
                                       hawser_route **route, hawser_error *error);

/* The `hawser` program that was installed with this one; NULL if there is none. */
const char *session_program_path(struct session *session);

enum { SESSION_MAX_WATCHED = 8 };

/* What a wait brought, besides callbacks. */
struct wakeup {
    /* SIGINT, SIGTERM or SIGHUP, or SIGPIPE if standard output can take no more: cancel the work
     * and go on waiting for it to complete. */
    int stop_signal;
    bool stop_again; /* it is not the first, so wait no longer */
    bool resized;    /* SIGWINCH */
    bool tick;       /* time to call progress_show; comes only if progress_enabled */
};

/* Flushes standard output, waits up to `timeout_ms` (-1: without limit) for anything to happen,
 * runs the callbacks that are due, and sets `revents` in `watched`. Call it in a loop. Signals are
 * caught from the first call on; until then they end the program, as blocking calls need. */
struct wakeup session_wait(struct session *session, struct pollfd *watched, size_t count,
                           int timeout_ms);

/* Catches signals already, for a caller that is about to change what it must later restore. */
void session_catch_signals(void);

/* Frees the client, which runs the callbacks still owed, so call it before their data goes. Safe
 * to repeat. */
void session_stop(struct session *session);

/* The last call in main. Returns `status`, unless output was lost. */
int session_finish(struct session *session, int status);

/* A clock that never goes back. */
uint64_t clock_ms(void);

#endif
