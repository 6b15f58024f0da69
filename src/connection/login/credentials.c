/* Lists a route's identities in ssh's order, since the first that fits decides who we are:
 * CertificateFiles, then named keys that the agent holds, its other keys, and the other files. */
#include "connection/login/local.h"

#include "base/error.h"
#include "route/agent.h"
#include "route/key_text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_AGENT_KEYS = 200 };

struct key {
    struct buffer label;
    struct buffer blob;        /* empty if it is hidden by a passphrase */
    struct buffer certificate; /* from the file beside it */
    bool has_private, locked, in_agent;
    bool named;
};

struct survey {
    struct local *local;
    struct call *call;
    struct key *keys; /* those named, then the agent's others */
    size_t count, named_count;
    size_t agent_order[MAX_AGENT_KEYS], agent_count;
    struct buffer remarks, listed;
    hawser_code failure;
};

static void remark(struct survey *survey)
{
    const char *message = survey->call->error.message;
    local_log(survey->local, survey->call->route, HAWSER_LOG_INFO, "%s", message);
    buffer_printf(&survey->remarks, "%s%s", survey->remarks.size ? "; " : "", message);
}

static bool read_file(struct survey *survey, const char *path, const char *suffix, bool expected,
                      struct buffer *text)
{
    char whole[PATH_MAX + 16];
    snprintf(whole, sizeof whole, "%s%s", path, suffix);
    if (survey->failure)
        return false;
    hawser_code code = key_file_read(survey->local, survey->call, whole, text);
    if (code == HAWSER_E_AUTH || (code == HAWSER_E_NOT_FOUND && expected))
        remark(survey);
    else if (code != HAWSER_E_NOT_FOUND)
        survey->failure = code;
    return !code;
}

static void read_public(struct survey *survey, const char *path, const char *suffix, bool expected,
                        struct buffer *blob)
{
    struct buffer text = {.secret = true};
    if (read_file(survey, path, suffix, expected, &text) && !key_text_public(text.data, blob))
        buffer_truncate(blob, 0);
    if (blob->failed)
        survey->failure = error_no_memory(&survey->call->error);
    buffer_free(&text);
}

static struct key *add_key(struct survey *survey, const char *label)
{
    struct key *key = &survey->keys[survey->count++];
    buffer_add_text(&key->label, label);
    return key;
}

static void inspect(struct survey *survey, struct key *key, const char *text)
{
    key->has_private = strstr(text, "PRIVATE KEY");
    if (key->has_private)
        key->locked = private_key_inspect(survey->local, text, &key->blob);
    else if (!key_text_public(text, &key->blob))
        buffer_truncate(&key->blob, 0);
}

static void add_file(struct survey *survey, const char *path)
{
    const hawser_route *route = survey->call->route;
    struct key *key = add_key(survey, path);
    struct buffer text = {.secret = true};
    key->named = !route->default_identities;
    if (read_file(survey, path, "", key->named, &text)) {
        inspect(survey, key, text.data);
        if (!key->has_private && !key->blob.size) {
            error_set(&survey->call->error, HAWSER_E_AUTH,
                      "%s holds no key in OpenSSH's or PEM format", path);
            remark(survey);
        }
    }
    buffer_free(&text);
    if (!key->blob.size)
        read_public(survey, path, ".pub", false, &key->blob);
    if (key->blob.size && !route->certificate_files.count)
        read_public(survey, path, "-cert.pub", false, &key->certificate);
}

static struct key *find_key(struct survey *survey, struct reader blob)
{
    for (size_t i = 0; i < survey->count; i++) {
        if (same_bytes(blob, reader_of_buffer(&survey->keys[i].blob)))
            return &survey->keys[i];
    }
    return NULL;
}

static void add_agent_key(struct survey *survey, struct reader blob, struct reader comment)
{
    /* libssh gives up on an agent at the first key that it does not know. */
    ssh_key usable = blob_to_key(blob);
    ssh_key_free(usable);
    struct key *key = usable ? find_key(survey, blob) : NULL;
    if (!usable || (key && key->in_agent))
        return;
    if (!key) {
        key = add_key(survey, blob_fingerprint(blob).text);
        if (comment.left)
            buffer_printf(&key->label, " (%.*s)", (int)MIN(comment.left, 100), comment.at);
        buffer_add(&key->blob, blob.at, blob.left);
    }
    key->in_agent = true;
    survey->agent_order[survey->agent_count++] = (size_t)(key - survey->keys);
}

static void add_agent(struct survey *survey, uint32_t timeout_ms)
{
    static const uint8_t request = AGENT_REQUEST_IDENTITIES;
    struct buffer answer = {0};
    hawser_code code = agent_exchange(survey->call, timeout_ms, reader_of(&request, 1), &answer);
    struct reader fields = reader_of_buffer(&answer);
    if (code == HAWSER_E_AUTH) {
        remark(survey);
    } else if (code) {
        survey->failure = code;
    } else if (reader_u8(&fields) == AGENT_IDENTITIES_ANSWER) {
        reader_u32(&fields);
        while (fields.left && !fields.failed && survey->agent_count < MAX_AGENT_KEYS) {
            struct reader blob = reader_string(&fields), comment = reader_string(&fields);
            if (!fields.failed)
                add_agent_key(survey, blob, comment);
        }
    }
    buffer_free(&answer);
}

static bool signs_alone(const struct key *key)
{
    return key->has_private && !blob_needs_touch(reader_of_buffer(&key->blob));
}

/* A key that is at hand is quicker than the agent, by a round trip. */
static void list(struct survey *survey, const struct key *key, const struct buffer *offered,
                 bool named)
{
    bool ready = signs_alone(key) && !key->locked;
    if (!signs_alone(key) && !key->in_agent)
        return;
    struct buffer *out = &survey->listed;
    buffer_add_u8(out, ready ? IDENTITY_READY : key->in_agent ? IDENTITY_AGENT : IDENTITY_LOCKED);
    buffer_add_u8(out, named);
    buffer_add_string(out, key->label.data, key->label.size);
    buffer_add_string(out, offered->data, offered->size);
    buffer_add_string(out, key->blob.data, key->blob.size);
}

static bool list_certificate(struct survey *survey, const struct buffer *certificate, bool named)
{
    struct reader blob = reader_of_buffer(certificate);
    const struct key *held = blob.left ? find_key(survey, blob) : NULL;
    if (held && held->in_agent) {
        list(survey, held, certificate, named);
        return true;
    }
    for (size_t i = 0; i < survey->count; i++) {
        const struct key *key = &survey->keys[i];
        if (blob_certifies(blob, reader_of_buffer(&key->blob)) &&
            (key->in_agent || signs_alone(key))) {
            list(survey, key, certificate, named);
            return true;
        }
    }
    return false;
}

static void list_certificate_file(struct survey *survey, const char *path)
{
    struct buffer certificate = {0};
    read_public(survey, path, "", true, &certificate);
    if (certificate.size && !list_certificate(survey, &certificate, true) && !survey->failure) {
        error_set(&survey->call->error, HAWSER_E_AUTH, "no key matches the certificate %s", path);
        remark(survey);
    }
    buffer_free(&certificate);
}

static void list_with_certificate(struct survey *survey, const struct key *key)
{
    /* `-i key-cert.pub` names a certificate, whose key is elsewhere. */
    if (!key->in_agent && list_certificate(survey, &key->blob, key->named))
        return;
    list(survey, key, &key->blob, key->named);
    list_certificate(survey, &key->certificate, key->named);
    if (key->named && key->blob.size && !key->in_agent && !signs_alone(key) && !survey->failure) {
        error_set(&survey->call->error, HAWSER_E_AUTH, "key %s %s, and no agent holds it",
                  key->label.data, key->has_private ? "is a security key" : "has no private half");
        remark(survey);
    }
}

static void list_all(struct survey *survey)
{
    const hawser_route *route = survey->call->route;
    size_t in_memory = route->identity_texts.count;
    for (size_t i = 0; i < route->certificate_files.count; i++)
        list_certificate_file(survey, route->certificate_files.items[i]);
    for (size_t i = 0; i < in_memory; i++)
        list_with_certificate(survey, &survey->keys[i]);
    for (size_t i = 0; i < survey->agent_count; i++) {
        size_t index = survey->agent_order[i];
        if (index >= in_memory && index < survey->named_count)
            list_with_certificate(survey, &survey->keys[index]);
    }
    for (size_t i = survey->named_count; i < survey->count && !route->identities_only; i++)
        list(survey, &survey->keys[i], &survey->keys[i].blob, false);
    for (size_t i = in_memory; i < survey->named_count; i++) {
        if (!survey->keys[i].in_agent)
            list_with_certificate(survey, &survey->keys[i]);
    }
}

static bool agent_matters(const struct survey *survey)
{
    const hawser_route *route = survey->call->route;
    const struct key *only = survey->count == 1 ? survey->keys : NULL;
    return route->agent_socket && !(route->identities_only && !route->certificate_files.count &&
                                    only && signs_alone(only) && !only->locked);
}

static void survey_keys(struct survey *survey, uint32_t agent_timeout_ms)
{
    const hawser_route *route = survey->call->route;
    size_t most = route->identity_texts.count + route->identity_files.count + MAX_AGENT_KEYS;
    if (!(survey->keys = calloc(most, sizeof *survey->keys))) {
        survey->failure = error_no_memory(&survey->call->error);
        return;
    }
    for (size_t i = 0; i < route->identity_texts.count; i++) {
        struct key *key = add_key(survey, memory_key_label(i).text);
        key->named = true;
        inspect(survey, key, route->identity_texts.items[i]);
    }
    for (size_t i = 0; i < route->identity_files.count; i++)
        add_file(survey, route->identity_files.items[i]);
    survey->named_count = survey->count;
    if (!survey->failure && agent_matters(survey))
        add_agent(survey, agent_timeout_ms);
    if (!survey->failure)
        list_all(survey);
    for (size_t i = 0; i < survey->count; i++) {
        struct key *key = &survey->keys[i];
        survey->listed.failed |= key->label.failed || key->blob.failed;
        buffer_free(&key->label);
        buffer_free(&key->blob);
        buffer_free(&key->certificate);
    }
    free(survey->keys);
}

hawser_code answer_credentials(struct local *local, struct call *call)
{
    struct survey survey = {.local = local, .call = call};
    if (strings_contain(&call->route->auth_methods, "publickey"))
        survey_keys(&survey, reader_u32(&call->request));
    buffer_add_u8(&call->reply, call->route->password != NULL);
    buffer_add_u8(&call->reply, person_present(local, call->route));
    buffer_add_string(&call->reply, survey.remarks.data, survey.remarks.size);
    buffer_add(&call->reply, survey.listed.data, survey.listed.size);
    call->reply.failed |= survey.listed.failed;
    buffer_free(&survey.remarks);
    buffer_free(&survey.listed);
    return survey.failure;
}
