/* Puts a login's questions to the person, on the terminal or through SSH_ASKPASS. They are asked
 * one at a time on a thread of their own, so the main thread need do nothing for them. */
#ifndef CLI_PROMPT_H
#define CLI_PROMPT_H

#include <hawser/hawser.h>

/* Whether there is a terminal or a helper to ask with. If not, leave on_prompt unset. */
bool prompts_possible(void);

/* For hawser_client_options.on_prompt. `user` is not used. */
void prompts_ask(void *user, hawser_prompt *prompt);

/* A question is on the terminal now, so a progress line must not be drawn. */
bool prompts_showing(void);

/* After hawser_client_free: waits until the terminal is as it was. Safe to repeat. */
void prompts_finish(void);

/* The first line of a file, or of standard input for "-", without its line ending or byte-order
 * mark. The caller passes it to password_free. */
HAWSER_CHECK hawser_code password_read(const char *path, char **password, hawser_error *error);
/* Wipes it first. Accepts NULL. */
void password_free(char *password);

#endif
