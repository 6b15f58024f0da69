/* User authentication (RFC 4252): the state that its methods share. */
#ifndef CONNECTION_LOGIN_AUTH_H
#define CONNECTION_LOGIN_AUTH_H

#include "connection/login/attempt.h"

enum { MAX_IDENTITIES = 256 };

/* Its bytes belong to the reply that listed it. */
struct identity {
    enum identity_source source;
    bool named;    /* the user chose it for this host */
    bool accepted; /* as one of several factors */
    struct reader label;
    struct reader offered; /* a public key or a certificate */
    struct reader signer;  /* the key behind it */
};

enum outcome {
    OUTCOME_REFUSED,
    OUTCOME_PARTIAL,
    OUTCOME_ACCEPTED,
    OUTCOME_SPENT,  /* the method has nothing more to try */
    OUTCOME_FAILED, /* the attempt has failed */
};

struct auth {
    struct attempt *attempt;
    ssh_session session;

    struct buffer credentials;
    struct identity *identities;
    size_t identity_count, next_identity;
    bool has_password; /* one was given ahead, and has been neither accepted nor refused */
    bool has_person;

    bool heard; /* the server has said which methods it takes */
    unsigned password_tries, challenge_tries;
    bool password_guessed;  /* it has been sent in answer to a question that did not name it */
    struct buffer findings; /* for the error, if nothing works */
};

/* Each makes one try. */
enum outcome try_key(struct auth *auth);
enum outcome try_password(struct auth *auth);
enum outcome try_challenge(struct auth *auth);

/* How many of the next identities are the agent's, and so are offered in one try. */
size_t agent_run_length(const struct auth *auth);
enum outcome try_agent(struct auth *auth);

/* Repeats a call of libssh until the server has answered it, and returns its last result. A
 * result of SSH_AUTH_AGAIN means that the attempt has failed. */
int auth_exchange(struct auth *auth, int (*call)(ssh_session session, void *argument),
                  void *argument);
/* Judges that result. `what` was offered, such as "the password". */
enum outcome auth_outcome(struct auth *auth, int result, const char *what);

/* Logs a reason why the login has not succeeded yet, and keeps it for the error. */
void auth_note(struct auth *auth, const char *format, ...) PRINTF_LIKE(2, 3);
/* As attempt_call, but notes a failure that does not end the attempt. */
bool auth_call(struct auth *auth, struct buffer *request, struct call *call);

#endif
