/* Questions that a login has for a person.
 *
 * hawser_client_options.on_prompt receives each one and then owns it. It need not answer at once:
 * any thread may use a prompt, until the one call to hawser_prompt_answer that every prompt must
 * get. Other work goes on meanwhile, and the wait does not count against the connect timeout. */
#ifndef HAWSER_PROMPT_H
#define HAWSER_PROMPT_H

#include <hawser/client.h>

typedef enum hawser_prompt_kind {
    /* An unknown host key. "yes" or its fingerprint accepts it, and "no" refuses. */
    HAWSER_PROMPT_HOST_KEY,
    /* For a private key, which then serves every host for as long as the client lives. */
    HAWSER_PROMPT_PASSPHRASE,
    HAWSER_PROMPT_PASSWORD,
    /* The server's own question (RFC 4256), such as for a one-time code. */
    HAWSER_PROMPT_CHALLENGE,
} hawser_prompt_kind;

HAWSER_API hawser_prompt_kind hawser_prompt_get_kind(const hawser_prompt *prompt);

/* These strings live as long as the prompt, and hold no control character but newlines. */

/* The host or jump host that is being logged in to, as it was named. */
HAWSER_API const char *hawser_prompt_hop(const hawser_prompt *prompt);
/* All that the person should see, the hop included. The answer belongs on its last line. */
HAWSER_API const char *hawser_prompt_text(const hawser_prompt *prompt);
/* A host key's "SHA256:..." fingerprint, a private key's file, or else the user's name. */
HAWSER_API const char *hawser_prompt_subject(const hawser_prompt *prompt);

/* Whether the answer may be shown as it is typed. */
HAWSER_API bool hawser_prompt_echo(const hawser_prompt *prompt);

/* Whether the login has stopped waiting, because it was cancelled or a deadline passed. */
HAWSER_API bool hawser_prompt_withdrawn(const hawser_prompt *prompt);
/* Readable once the prompt is withdrawn. Poll it until you answer; never read or close it. */
HAWSER_API int hawser_prompt_fd(const hawser_prompt *prompt);

/* Copies the answer and gives up the handle. NULL declines, and is what a withdrawn prompt needs.
 * It may be called after hawser_client_free. */
HAWSER_API void hawser_prompt_answer(hawser_prompt *prompt, const char *answer);

#endif
