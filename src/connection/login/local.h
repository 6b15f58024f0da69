/* The caller that is this process. Logins use it side by side, each from its own thread. */
#ifndef CONNECTION_LOGIN_LOCAL_H
#define CONNECTION_LOGIN_LOCAL_H

#include "base/system.h"
#include "base/wait.h"
#include "connection/caller.h"
#include "connection/login/keys.h"
#include "connection/login/requests.h"

#include <hawser/prompt.h>

#include <pthread.h>

struct local {
    struct caller caller;
    hawser_client *client;
    pthread_mutex_t lock; /* over the lists */
    struct list turns, memos;
};

/* local.c */

bool caller_is_local(const struct caller *caller);
/* The line begins with the hop's name. */
void local_log(struct local *local, const hawser_route *route, hawser_log_level level,
               const char *format, ...) PRINTF_LIKE(4, 5);
hawser_code local_malformed(struct call *call);
/* For what a wait without a deadline returned. */
hawser_code local_wait_failed(struct call *call, hawser_code code);

/* memo.c */

/* Logins that would put the same question take turns, so that the first answer serves them all. */
struct turn {
    struct node node;
    const char *topic;
    int over[2]; /* a pipe that closes when the turn ends; made for the first who waits */
};

hawser_code turn_take(struct local *local, struct call *call, struct turn *turn, const char *topic);
void turn_end(struct local *local, struct turn *turn);

enum memo_kind {
    MEMO_PIPED_FILE,   /* a path -> what could be read from it only once */
    MEMO_PASSPHRASE,   /* an encrypted key's text -> its passphrase */
    MEMO_PLAIN_KEY,    /* an encrypted key's text -> its plain text */
    MEMO_DECLINED_KEY, /* an encrypted key's text -> "" */
    MEMO_HOST_KEY,     /* a host's name and a key that was accepted but not saved -> "" */
};

/* Keeps copies for `for_ms`, or for the client's life if that is 0. False for lack of memory. */
MUST_CHECK bool memo_add(struct local *local, enum memo_kind kind, const char *key,
                         const char *value, uint32_t for_ms);
/* The value lives as long as the client. NULL if there is none. */
const char *memo_find(struct local *local, enum memo_kind kind, const char *key);
void memos_free(struct local *local);

/* prompt.c */

struct question {
    hawser_prompt_kind kind;
    const char *subject, *text;
    bool echo;
};

bool person_present(const struct local *local, const hawser_route *route);
/* Adds the answer as a string. HAWSER_E_AUTH if there is nobody to ask, or they decline. */
hawser_code person_ask(struct local *local, struct call *call, const struct question *question,
                       struct buffer *answer);

/* key_file.c */

/* Adds the text of a key or certificate file, and a NUL. HAWSER_E_NOT_FOUND if there is none, and
 * HAWSER_E_AUTH if it cannot be used. */
hawser_code key_file_read(struct local *local, struct call *call, const char *path,
                          struct buffer *text);
/* Adds the public key, if the text shows it, and tells whether signing needs a passphrase. */
bool private_key_inspect(struct local *local, const char *text, struct buffer *blob);
/* What identities in memory are called in place of a path. */
struct key_text memory_key_label(size_t index);

/* agent.c: HAWSER_E_AUTH if the agent does not answer. */
hawser_code agent_exchange(struct call *call, uint32_t timeout_ms, struct reader message,
                           struct buffer *answer);

/* spawn.c: does nothing if that ProxyCommand has ended. */
void spawned_end(pid_t pid);

/* Each reads its request, after the kind, and fills in the call's results. */
hawser_code answer_start_proxy(struct local *local, struct call *call);
hawser_code answer_end_proxy(struct local *local, struct call *call);
hawser_code answer_known_types(struct local *local, struct call *call);
hawser_code answer_trust(struct local *local, struct call *call);
hawser_code answer_credentials(struct local *local, struct call *call);
hawser_code answer_private_key(struct local *local, struct call *call);
hawser_code answer_agent(struct local *local, struct call *call);
hawser_code answer_ask(struct local *local, struct call *call);

#endif
