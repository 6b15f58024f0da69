/* The publickey method, with a private key from a file or from memory. */
#include "connection/login/auth.h"

#include <stdio.h>

static int offer_key(ssh_session session, void *key)
{
    return ssh_userauth_try_publickey(session, NULL, key);
}

static int sign_with_key(ssh_session session, void *key)
{
    return ssh_userauth_publickey(session, NULL, key);
}

static bool is_certificate(const struct identity *identity)
{
    return !same_bytes(identity->offered, identity->signer);
}

/* NULL if the attempt has failed, or if the reason has been noted. */
static ssh_key fetch_private_key(struct auth *auth, const struct identity *identity,
                                 const char *what)
{
    struct login *login = auth->attempt->login;
    struct buffer request = request_new(REQUEST_PRIVATE_KEY);
    struct call call;
    ssh_key key = NULL;
    buffer_add_u8(&request, login->silent);
    buffer_add_string(&request, identity->label.at, identity->label.left);
    if (auth_call(auth, &request, &call)) {
        struct reader reply = reader_of_buffer(&call.reply);
        login->needed_person |= reader_u8(&reply) != 0;
        char *text = reader_text(&reply), *passphrase = reader_text(&reply);
        if (reply.failed)
            attempt_fail_memory(auth->attempt);
        else if (ssh_pki_import_privkey_base64(text, passphrase, NULL, NULL, &key) != SSH_OK)
            auth_note(auth, "%s is damaged, or of a type that libssh cannot read", what);
        secret_free(text);
        secret_free(passphrase);
    }
    buffer_free(&call.reply);
    return key;
}

static enum outcome sign(struct auth *auth, const struct identity *identity, ssh_key offered,
                         const char *what)
{
    ssh_key key = fetch_private_key(auth, identity, what);
    enum outcome outcome = OUTCOME_REFUSED;
    if (key && is_certificate(identity) && ssh_pki_copy_cert_to_privkey(offered, key) != SSH_OK)
        attempt_fail_memory(auth->attempt);
    else if (key)
        outcome = auth_outcome(auth, auth_exchange(auth, sign_with_key, key), what);
    ssh_key_free(key);
    return auth->attempt->failure ? OUTCOME_FAILED : outcome;
}

/* Signing at once saves the round trip of asking whether the key would do. Only a passphrase is
 * dearer than that. */
static enum outcome try_identity(struct auth *auth, const struct identity *identity)
{
    char what[512];
    snprintf(what, sizeof what, "%s %.*s", is_certificate(identity) ? "the certificate of" : "key",
             (int)identity->label.left, identity->label.at);
    bool ask_first = identity->source == IDENTITY_LOCKED && identity->offered.left;
    if (!ask_first && !is_certificate(identity))
        return sign(auth, identity, NULL, what);

    ssh_key offered = blob_to_key(identity->offered);
    if (!offered) {
        auth_note(auth, "%s is of a type that libssh cannot use", what);
        return OUTCOME_REFUSED;
    }
    int result = ask_first ? auth_exchange(auth, offer_key, offered) : SSH_AUTH_SUCCESS;
    enum outcome outcome = result == SSH_AUTH_SUCCESS ? sign(auth, identity, offered, what)
                                                      : auth_outcome(auth, result, what);
    ssh_key_free(offered);
    return outcome;
}

enum outcome try_key(struct auth *auth)
{
    while (auth->next_identity < auth->identity_count &&
           auth->identities[auth->next_identity].accepted)
        auth->next_identity++;
    if (!auth->identity_count)
        auth_note(auth, "no usable key was found");
    if (auth->next_identity == auth->identity_count)
        return OUTCOME_SPENT;
    if (agent_run_length(auth))
        return try_agent(auth);
    struct identity *identity = &auth->identities[auth->next_identity++];
    enum outcome outcome = try_identity(auth, identity);
    identity->accepted = outcome == OUTCOME_PARTIAL;
    return outcome;
}
