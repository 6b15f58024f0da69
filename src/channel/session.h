/* An operation that runs one session channel to its end, and says truthfully how that came: the
 * core of commands and terminals. Embed it in the handle. */
#ifndef CHANNEL_SESSION_H
#define CHANNEL_SESSION_H

#include "channel/source.h"
#include "channel/stream.h"

#include <hawser/result.h>

struct session;

/* All but `destroy` are optional. */
struct session_type {
    /* On the worker, at each wake, after the stream's turn. `channel` is valid here. */
    void (*advance)(struct session *session, const struct channel_facts *facts);
    /* On the worker, at each wake once started work has to be stopped. Returns true when there is
     * no more to do, having set `result.stop_confirmed`. Without it the channel is just closed,
     * which hangs up a terminal. */
    bool (*stop)(struct session *session, const struct channel_facts *facts);
    /* On the worker, once, when the result is known. */
    void (*finish)(struct session *session);
    /* Frees the handle. */
    void (*destroy)(struct session *session);
};

/* As in hawser_exec_options. */
struct session_options {
    const char *noun; /* for messages, such as "command"; not copied */
    uint64_t timeout_ms;
    uint32_t linger_ms;
    void *user;
    void (*on_start)(void *user);
    void (*on_status)(void *user, int exit_code, const char *signal);
    void (*on_done)(void *user, const hawser_result *result);
};

enum session_state { SESSION_NEW, SESSION_RUNNING, SESSION_STOPPING, SESSION_FLUSHING };

struct session {
    struct operation operation; /* cancel and release the handle through this */
    hawser_stream stream;
    struct source *source;
    struct channel *channel;
    hawser_result result;
    uint64_t status_ms; /* when the status came */
    /* Private. */
    const struct session_type *type;
    struct session_options options;
    enum session_state state;
    uint64_t submitted_us, give_up_ms;
    int exit_code;
    char signal[CHANNEL_SIGNAL_BYTES];
    _Atomic uint64_t wanted_size;
    atomic_bool started, has_status;
    bool start_told, status_told;
};

/* Takes over the reference to `source`. Whatever it returns, the handle is from now on freed by
 * operation_release. Next comes operation_start on `source->worker`, or session_run. */
MUST_CHECK hawser_code session_prepare(struct session *session, const struct session_type *type,
                                       hawser_client *client, struct source *source,
                                       const struct channel_spec *spec, const hawser_io *io,
                                       const struct session_options *options, hawser_error *error);

/* The blocking form, as hawser_exec_run describes it. Takes over the caller's reference. */
MUST_CHECK hawser_code session_run(struct session *session, hawser_result **result,
                                   hawser_error *error);

static inline bool session_has_status(const struct channel_facts *facts)
{
    return facts->exited || facts->signalled;
}

/* The process has ended, and nothing that it started holds its output. */
static inline bool session_is_gone(const struct channel_facts *facts)
{
    return session_has_status(facts) && facts->ended;
}

/* Any thread. */
void session_resize(struct session *session, struct channel_size size);

#endif
