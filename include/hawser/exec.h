/* Remote commands. A command is never run twice: only work that provably did not start is
 * retried. */
#ifndef HAWSER_EXEC_H
#define HAWSER_EXEC_H

#include <hawser/result.h>
#include <hawser/stream.h>

struct termios;

typedef struct hawser_exec hawser_exec;

/* The most that a command may take up once quoted. Linux allows a shell no longer a line. */
#define HAWSER_MAX_COMMAND_BYTES 131071

/* All strings are copied. */
typedef struct hawser_exec_options {
    size_t size;

    /* Set one of these two. */
    const char *command;     /* a line for the account's shell, sent as it is */
    const char *const *argv; /* a program and its arguments, ended by NULL; they arrive unchanged */

    /* These three need /bin/sh on the server. */
    const char *cwd; /* if it cannot be entered, the shell exits and the command does not run */
    /* NAME=VALUE, ended by NULL. They travel ahead of the input, so AcceptEnv does not matter and
     * `ps` does not show them. */
    const char *const *environment;
    bool login; /* run under /bin/sh -lc */

    /* The remote character set, as iconv names it. The strings above are converted to it from
     * UTF-8, and output from it; what is streamed has U+FFFD for each invalid byte. */
    const char *charset;
    const char *terminal; /* TERM, to run on a pty, which merges the two outputs */
    uint32_t columns, rows;
    const struct termios *modes; /* for the pty; see hawser_terminal_sends_modes */

    hawser_io io;
    bool capture; /* also keep the output, for the result */
    /* Caps each output, counted before decoding. The first and last halves are kept, cut between
     * characters, and the rest is drained. The last half comes when the output ends. The default,
     * SIZE_MAX, means 16 MiB with `capture`, and otherwise no cap. */
    size_t max_output_bytes;

    /* Each of these is 0 for no limit. */
    uint32_t wait_ms;    /* for connecting and queueing */
    uint64_t timeout_ms; /* from the start of the command, which is then stopped */
    uint32_t linger_ms;  /* of silence after the status, while a child keeps the output open */

    void *user;
    void (*on_start)(void *user); /* it has left the queue */
    /* The status, as soon as it is known; output may follow. Either `exit_code` is -1, or `signal`
     * is "". */
    void (*on_status)(void *user, int exit_code, const char *signal);
    /* Runs last, exactly once. `result` lasts until it returns and the handle is released. */
    void (*on_done)(void *user, const hawser_result *result);
} hawser_exec_options;

HAWSER_API void hawser_exec_options_init(hawser_exec_options *options, size_t size);

/* Queues the command. Those for one host start in the order of these calls. `exec` may be NULL. */
HAWSER_API HAWSER_CHECK hawser_code hawser_exec_start(hawser_client *client, hawser_target target,
                                                      const hawser_exec_options *options,
                                                      hawser_exec **exec, hawser_error *error);

/* Valid until the handle is released. */
HAWSER_API hawser_stream *hawser_exec_stream(hawser_exec *exec);

/* For a command on a terminal. */
HAWSER_API void hawser_exec_resize(hawser_exec *exec, uint32_t columns, uint32_t rows);

/* Takes the command out of the queue, which makes it NOT_STARTED, or else stops it: TERM, then KILL
 * a second later. OpenSSH before 9.8 passes no signal to a command of root's, which can then be
 * stopped only if it has a `timeout_ms`, `cwd`, `environment` or `login`. */
HAWSER_API void hawser_exec_cancel(hawser_exec *exec);

/* Gives up the handle; the command goes on. Accepts NULL. */
HAWSER_API void hawser_exec_release(hawser_exec *exec);

/* The blocking form. It returns HAWSER_OK if the server reported a status or a signal, whichever
 * that was. `*result` is NULL if the call was refused, and is otherwise for hawser_result_free. */
HAWSER_API HAWSER_CHECK hawser_code hawser_exec_run(hawser_client *client, hawser_target target,
                                                    const hawser_exec_options *options,
                                                    hawser_result **result, hawser_error *error);

/* The one-call form of hawser_exec_run. It runs `command` under /bin/sh -lc, in `cwd` unless that
 * is NULL, and captures up to 16 MiB of each output. `timeout_s` is clamped to 1 to 900, and
 * leaves out the time spent queueing. A child that keeps the output open gets 2 s of silence. */
HAWSER_API HAWSER_CHECK hawser_code hawser_run(hawser_client *client, hawser_target target,
                                               const char *command, const char *cwd,
                                               unsigned timeout_s, hawser_result **result,
                                               hawser_error *error);

#endif
