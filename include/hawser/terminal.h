/* Terminals: the account's shell, a command or a subsystem, usually on a remote pty.
 *
 * A terminal holds one session slot, and what is written to it goes ahead of bulk data. To browse
 * files beside it, give hawser_sftp_open the same target: that shares the login, and the connection
 * stays up until the last of them has closed. The local terminal is the caller's to manage. */
#ifndef HAWSER_TERMINAL_H
#define HAWSER_TERMINAL_H

#include <hawser/result.h>
#include <hawser/stream.h>

struct termios;

typedef struct hawser_terminal hawser_terminal;

typedef enum hawser_terminal_program {
    HAWSER_TERMINAL_SHELL,     /* the account's login shell */
    HAWSER_TERMINAL_COMMAND,   /* `text` is a line for that shell, sent as it is */
    HAWSER_TERMINAL_SUBSYSTEM, /* `text` is its name, such as "netconf" */
    /* No session and no slot, as with ssh's -N. It starts once there is a connection, and keeps
     * that up until it is cancelled or the connection ends. */
    HAWSER_TERMINAL_NOTHING,
} hawser_terminal_program;

/* All that is pointed to is copied. SendEnv, SetEnv and ForwardAgent come from the route. */
typedef struct hawser_terminal_options {
    size_t size;

    hawser_terminal_program program;
    const char *text;

    const char *type;            /* TERM; default "xterm". NULL asks for no pty */
    uint32_t columns, rows;      /* default 80 by 24 */
    const struct termios *modes; /* for the pty; see hawser_terminal_sends_modes */

    hawser_io io;     /* a pty merges both outputs into HAWSER_STDOUT */
    uint32_t wait_ms; /* deadline for connecting and queueing; 0 for none */

    void *user;
    void (*on_start)(void *user); /* the login is over, and it has left the queue */
    /* Runs last, exactly once. `result` lasts until it returns and the handle is released. */
    void (*on_done)(void *user, const hawser_result *result);
} hawser_terminal_options;

HAWSER_API void hawser_terminal_options_init(hawser_terminal_options *options, size_t size);

/* `terminal` may be NULL. */
HAWSER_API HAWSER_CHECK hawser_code hawser_terminal_open(hawser_client *client,
                                                         hawser_target target,
                                                         const hawser_terminal_options *options,
                                                         hawser_terminal **terminal,
                                                         hawser_error *error);

/* The blocking form. It returns HAWSER_OK if the server reported a status or a signal, whichever
 * that was. `*result` is NULL if the call was refused, and is otherwise for hawser_result_free. */
HAWSER_API HAWSER_CHECK hawser_code hawser_terminal_run(hawser_client *client, hawser_target target,
                                                        const hawser_terminal_options *options,
                                                        hawser_result **result,
                                                        hawser_error *error);

/* Valid until the handle is released. */
HAWSER_API hawser_stream *hawser_terminal_stream(hawser_terminal *terminal);

HAWSER_API void hawser_terminal_resize(hawser_terminal *terminal, uint32_t columns, uint32_t rows);

/* Hangs up, without waiting for the server. What runs on a pty gets SIGHUP. */
HAWSER_API void hawser_terminal_cancel(hawser_terminal *terminal);

/* Gives up the handle; the terminal goes on. Accepts NULL. */
HAWSER_API void hawser_terminal_release(hawser_terminal *terminal);

/* False with libssh before 0.11, which has no call for them: the pty then starts with the server's
 * own modes, whatever `modes` says. */
HAWSER_API bool hawser_terminal_sends_modes(void);

#endif
