/* The password method, and keyboard-interactive (RFC 4256). */
#include "connection/login/auth.h"

#include <hawser/prompt.h>

/* After a typed answer, the server may be waiting for a tap on the person's phone. */
enum { APPROVAL_MS = 90 * 1000, MAX_QUESTION_BYTES = 4096 };

/* Takes `text` over. The answer is `call->reply`. */
static bool ask(struct auth *auth, hawser_prompt_kind kind, bool echo, struct buffer *text,
                struct call *call)
{
    struct buffer request = request_new(REQUEST_ASK);
    buffer_add_u8(&request, kind);
    buffer_add_u8(&request, echo);
    buffer_add_string(&request, text->data, text->size);
    request.failed |= text->failed;
    buffer_free(text);
    /* Someone who declines one question does not want it put another way. */
    auth->has_person = auth_call(auth, &request, call);
    auth->attempt->login->needed_person = true;
    auth->attempt->deadline_ms = MAX(auth->attempt->deadline_ms, now_ms() + APPROVAL_MS);
    return auth->has_person;
}

static bool fetch_password(struct auth *auth, struct call *call)
{
    struct buffer request = request_new(REQUEST_PASSWORD);
    return auth_call(auth, &request, call);
}

/* Accounts lock after a few wrong passwords, so one that was given ahead gets one try, and a run
 * that was meant to be unattended does not turn to a person. */
static void spend_given_password(struct auth *auth, enum outcome outcome)
{
    auth->has_password = false;
    auth->has_person = auth->has_person && outcome != OUTCOME_REFUSED;
}

static int send_password(ssh_session session, void *password)
{
    return ssh_userauth_password(session, NULL, password);
}

enum outcome try_password(struct auth *auth)
{
    const hawser_route *route = auth->attempt->route;
    bool given = auth->has_password;
    if (!given && !auth->has_person && !auth->password_tries && !auth->challenge_tries)
        auth_note(auth, "there is nobody to ask for a password");
    if (!given && (!auth->has_person || auth->password_tries >= route->password_prompts))
        return OUTCOME_SPENT;

    struct buffer text = {0};
    struct call call;
    if (!given)
        buffer_printf(&text, "%s%s@%s's password: ",
                      auth->password_tries ? "Permission denied, please try again.\n" : "",
                      route->user, route->name);
    enum outcome outcome;
    if (given ? fetch_password(auth, &call)
              : ask(auth, HAWSER_PROMPT_PASSWORD, false, &text, &call)) {
        auth->password_tries++;
        outcome =
            auth_outcome(auth, auth_exchange(auth, send_password, call.reply.data), "the password");
    } else {
        outcome = auth->attempt->failure ? OUTCOME_FAILED : OUTCOME_SPENT;
    }
    if (given)
        spend_given_password(auth, outcome);
    buffer_free(&call.reply);
    return outcome;
}

struct challenge {
    unsigned questions;
    bool asked_password; /* and got the one that was given ahead */
};

static void add_server_text(struct buffer *text, const hawser_route *route, const char *said,
                            const char *ending)
{
    if (said && *said)
        buffer_printf(text, "(%s@%s) %.*s%s", route->user, route->name, MAX_QUESTION_BYTES, said,
                      ending);
}

static bool get_answer(struct auth *auth, struct challenge *challenge, unsigned index,
                       const char *question, bool echo, struct call *call)
{
    bool names_password = strcasestr(question, "password") && !strcasestr(question, "one-time");
    /* It may be asked for in any language, so with nobody to read the question, we try it. */
    if (auth->has_password && !echo && !challenge->asked_password &&
        (names_password || (!auth->has_person && !auth->password_guessed))) {
        challenge->asked_password = names_password;
        auth->password_guessed = true;
        return fetch_password(auth, call);
    }
    if (!auth->has_person) {
        auth_note(auth, "there is nobody to answer the server's question \"%.100s\"", question);
        return false;
    }
    const hawser_route *route = auth->attempt->route;
    struct buffer text = {0};
    if (!index) {
        add_server_text(&text, route, ssh_userauth_kbdint_getname(auth->session), "\n");
        add_server_text(&text, route, ssh_userauth_kbdint_getinstruction(auth->session), "\n");
    }
    add_server_text(&text, route, *question ? question : " ", "");
    return ask(auth, HAWSER_PROMPT_CHALLENGE, echo, &text, call);
}

static bool answer_round(struct auth *auth, struct challenge *challenge)
{
    int count = ssh_userauth_kbdint_getnprompts(auth->session);
    /* The whole round is counted first, so that a flood never reaches the person. */
    for (int i = 0; i < MAX(count, 1); i++) {
        if (!exchange_count_prompt(auth->attempt))
            return false;
    }
    const char *instruction = ssh_userauth_kbdint_getinstruction(auth->session);
    if (count <= 0 && instruction)
        attempt_show(auth->attempt, instruction);
    bool answered = true;
    for (unsigned i = 0; answered && (int)i < count; i++) {
        char echo = 0;
        const char *question = ssh_userauth_kbdint_getprompt(auth->session, i, &echo);
        struct call call = {0};
        challenge->questions++;
        answered = get_answer(auth, challenge, i, question ? question : "", echo, &call) &&
                   (ssh_userauth_kbdint_setanswer(auth->session, i, call.reply.data) == 0 ||
                    attempt_fail_memory(auth->attempt));
        buffer_free(&call.reply);
    }
    return answered;
}

static int send_answers(ssh_session session, void *unused)
{
    (void)unused;
    return ssh_userauth_kbdint(session, NULL, NULL);
}

enum outcome try_challenge(struct auth *auth)
{
    struct attempt *attempt = auth->attempt;
    /* Even with nobody here, the server may only want a tap on a phone. */
    bool may_disturb = !attempt->login->silent && !attempt->route->batch_mode;
    bool first = !auth->challenge_tries && (auth->has_password || may_disturb);
    if (!first && (!auth->has_person || auth->challenge_tries >= attempt->route->password_prompts))
        return OUTCOME_SPENT;

    struct challenge challenge = {0};
    int result;
    while ((result = auth_exchange(auth, send_answers, NULL)) == SSH_AUTH_INFO) {
        if (answer_round(auth, &challenge))
            continue;
        if (challenge.asked_password)
            spend_given_password(auth, OUTCOME_SPENT);
        return attempt->failure ? OUTCOME_FAILED : OUTCOME_SPENT;
    }
    if (result == SSH_AUTH_DENIED && !challenge.questions)
        return OUTCOME_SPENT;
    auth->challenge_tries++;
    attempt->login->needed_person |= !challenge.questions;
    enum outcome outcome = auth_outcome(
        auth, result, challenge.asked_password ? "the password" : "the keyboard-interactive reply");
    if (challenge.asked_password)
        spend_given_password(auth, outcome);
    return outcome;
}
