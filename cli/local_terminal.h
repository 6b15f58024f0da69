/* The terminal on standard input, while a remote pty stands in for it. */
#ifndef CLI_LOCAL_TERMINAL_H
#define CLI_LOCAL_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>
#include <termios.h>

/* Its modes before any change of ours; NULL if standard input is no terminal. */
const struct termios *local_terminal_modes(void);

/* Leaves both alone if there is no terminal, or it has no size. */
void local_terminal_size(uint32_t *columns, uint32_t *rows);

/* Passes every key on as it is, until local_terminal_restore, exit or any signal that ends or stops
 * the program. Call it after the login, whose prompts need the terminal, and after
 * session_catch_signals. It does nothing without a terminal. */
void local_terminal_make_raw(void);

/* With `cut_off`, also undoes what a remote program had no chance to: the alternate screen, a
 * hidden cursor, mouse reports. Safe to repeat. */
void local_terminal_restore(bool cut_off);

#endif
