#include "base/error.h"
#include "channel/modes.h"
#include "channel/session.h"
#include "route/route.h"
#include "share/target.h"

#include <hawser/exec.h>
#include <hawser/terminal.h>

#include <stdlib.h>

struct hawser_terminal {
    struct session session;
};

static const struct {
    enum channel_kind kind;
    const char *noun;
} programs[] = {
    [HAWSER_TERMINAL_SHELL] = {CHANNEL_SHELL, "shell"},
    [HAWSER_TERMINAL_COMMAND] = {CHANNEL_EXEC, "command"},
    [HAWSER_TERMINAL_SUBSYSTEM] = {CHANNEL_SUBSYSTEM, "subsystem"},
    [HAWSER_TERMINAL_NOTHING] = {CHANNEL_ANCHOR, "connection"},
};

/* With no program, there is none whose fate could be in doubt. */
static void finish(struct session *session)
{
    if (channel_spec(session->channel)->kind == CHANNEL_ANCHOR)
        channel_error(session->channel, &session->result.error);
}

static void destroy(struct session *session)
{
    free(CONTAINER_OF(session, hawser_terminal, session));
}

static hawser_code prepare(hawser_terminal *terminal, hawser_client *client, struct source *source,
                           const hawser_terminal_options *options, hawser_error *error)
{
    static const struct session_type type = {.finish = finish, .destroy = destroy};
    bool runs = options->program != HAWSER_TERMINAL_NOTHING;
    unsigned char modes[MODES_MAX_BYTES];
    struct channel_spec spec = {
        .kind = programs[options->program].kind,
        .text = options->text,
        .environment = (const char *const *)source->route->environment.items,
        .terminal = runs ? options->type : NULL,
        .size = {options->columns, options->rows},
        .modes = modes,
        .modes_size = modes_encode(options->modes, modes),
        .forward_agent = runs,
        .interactive = runs && options->type,
        .wait_ms = options->wait_ms,
        .max_connections = client_max_connections(client, 0),
    };
    struct session_options settings = {
        .noun = programs[options->program].noun,
        .user = options->user,
        .on_start = options->on_start,
        .on_done = options->on_done,
    };
    return session_prepare(&terminal->session, &type, client, source, &spec,
                           runs ? &options->io : &(hawser_io)STREAM_IO_DEFAULTS, &settings, error);
}

static hawser_code check(const hawser_terminal_options *options, hawser_error *error)
{
    if ((size_t)options->program >= COUNT_OF(programs))
        return error_set(error, HAWSER_E_INVALID, "a terminal's program is not one of its values");
    bool named = options->program == HAWSER_TERMINAL_COMMAND ||
                 options->program == HAWSER_TERMINAL_SUBSYSTEM;
    if (named != (options->text != NULL) || (named && !*options->text))
        return error_set(error, HAWSER_E_INVALID,
                         "a terminal needs `text` for a command or a subsystem, and only then");
    if (named && strlen(options->text) > HAWSER_MAX_COMMAND_BYTES)
        return error_set(error, HAWSER_E_LIMIT, "the command is over %d bytes long",
                         HAWSER_MAX_COMMAND_BYTES);
    return HAWSER_OK;
}

static hawser_code terminal_new(hawser_client *client, hawser_target target,
                                const hawser_terminal_options *given, hawser_terminal **made,
                                hawser_error *error)
{
    hawser_terminal_options options;
    hawser_terminal_options_init(&options, sizeof options);
    sized_copy(&options, sizeof options, given);
    struct source *source = NULL;
    hawser_code code = check(&options, error);
    if (code || (code = target_source(client, target, &source, error)))
        return code;
    hawser_terminal *terminal = calloc(1, sizeof *terminal);
    if (!terminal) {
        source_release(source);
        return error_no_memory(error);
    }
    code = prepare(terminal, client, source, &options, error);
    if (code)
        hawser_terminal_release(terminal);
    else
        *made = terminal;
    return code;
}

void hawser_terminal_options_init(hawser_terminal_options *options, size_t size)
{
    static const hawser_terminal_options defaults = {
        .size = sizeof defaults,
        .type = "xterm",
        .columns = 80,
        .rows = 24,
        .io = STREAM_IO_DEFAULTS,
    };
    sized_init(options, size, &defaults);
}

hawser_code hawser_terminal_open(hawser_client *client, hawser_target target,
                                 const hawser_terminal_options *options, hawser_terminal **handle,
                                 hawser_error *error)
{
    hawser_terminal *terminal = NULL;
    hawser_code code = terminal_new(client, target, options, &terminal, error);
    if (handle)
        *handle = terminal;
    if (code)
        return code;
    code = operation_start(&terminal->session.operation, terminal->session.source->worker, error);
    if (code && handle)
        *handle = NULL;
    if (code || !handle)
        hawser_terminal_release(terminal);
    return code;
}

hawser_code hawser_terminal_run(hawser_client *client, hawser_target target,
                                const hawser_terminal_options *options, hawser_result **result,
                                hawser_error *error)
{
    hawser_terminal *terminal = NULL;
    if (result)
        *result = NULL;
    hawser_code code = terminal_new(client, target, options, &terminal, error);
    return code ? code : session_run(&terminal->session, result, error);
}

hawser_stream *hawser_terminal_stream(hawser_terminal *terminal)
{
    return &terminal->session.stream;
}

void hawser_terminal_resize(hawser_terminal *terminal, uint32_t columns, uint32_t rows)
{
    session_resize(&terminal->session, (struct channel_size){columns, rows});
}

void hawser_terminal_cancel(hawser_terminal *terminal)
{
    operation_cancel(&terminal->session.operation);
}

void hawser_terminal_release(hawser_terminal *terminal)
{
    if (terminal)
        operation_release(&terminal->session.operation);
}
