#include "route/identity.h"

#include "base/error.h"
#include "base/system.h"
#include "route/agent.h"
#include "route/blob.h"
#include "route/digest.h"
#include "route/key_text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_FILE_MAX_BYTES = 1024 * 1024, AGENT_TIMEOUT_MS = 2000 };

/* What a file or an agent holds. */
struct holding {
    enum { HOLDS_NOTHING, HOLDS_PUBLIC, HOLDS_PRIVATE, HOLDS_UNKNOWN } kind;
    struct buffer bytes;
};

struct survey {
    hawser_config *config;
    const struct holding *agent;
    struct buffer *out;
    int failure;              /* an errno value, for lack of memory or descriptors */
    bool can_sign;            /* with some key that a file names */
    const char *security_key; /* a file whose key only ssh can use */
};

static const struct holding nothing;

static void release_holding(void *holding)
{
    buffer_free(&((struct holding *)holding)->bytes);
    free(holding);
}

/* Nothing can be told about the keys, so they match no others. */
static void hold_unknown(struct holding *holding, const char *path)
{
    holding->kind = HOLDS_UNKNOWN;
    buffer_truncate(&holding->bytes, 0);
    buffer_printf(&holding->bytes, "%ld %s", (long)getpid(), path);
}

static void hold_text(struct holding *holding, const struct buffer *text)
{
    holding->kind = strstr(text->data, "PRIVATE KEY") ? HOLDS_PRIVATE : HOLDS_PUBLIC;
    if (key_text_public(text->data, &holding->bytes))
        return;
    /* The older formats hide the public half, so the file's hash stands for it. */
    unsigned char hash[DIGEST_SHA256_BYTES];
    digest_sha256(text->data, text->size, hash);
    buffer_truncate(&holding->bytes, 0);
    buffer_add(&holding->bytes, hash, sizeof hash);
}

static int read_file(const char *path, struct holding *holding)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    /* A pipe, as from `-i <(...)`, can be read only once, and that is for the login. */
    if (S_ISFIFO(status.st_mode))
        hold_unknown(holding, path);
    if (!S_ISREG(status.st_mode))
        return 0;
    struct buffer text = {.secret = true};
    int number = read_whole_file(path, KEY_FILE_MAX_BYTES, &text);
    if (!number && text.size)
        hold_text(holding, &text);
    buffer_free(&text);
    return number;
}

static int read_agent(const char *path, struct holding *holding)
{
    int number = agent_list_keys(path, AGENT_TIMEOUT_MS, &holding->bytes);
    if (!number)
        holding->kind = HOLDS_PRIVATE;
    else if (number != ENOENT && number != ECONNREFUSED)
        hold_unknown(holding, path);
    return number;
}

static const struct holding *find(struct survey *survey, struct cache *cache, const char *path,
                                  int (*read)(const char *path, struct holding *holding))
{
    struct holding *holding = cache_find(cache, path);
    if (holding)
        return holding;
    holding = calloc(1, sizeof *holding);
    int number = holding ? read(path, holding) : ENOMEM;
    if (holding && (is_shortage(number) || holding->bytes.failed))
        release_holding(holding);
    else if (holding && cache_add(cache, path, holding, release_holding))
        return holding;
    survey->failure = is_shortage(number) ? number : ENOMEM;
    return &nothing;
}

static const struct holding *find_file(struct survey *survey, const char *path, const char *suffix)
{
    char whole[PATH_MAX + 16];
    snprintf(whole, sizeof whole, "%s%s", path, suffix);
    return find(survey, &survey->config->keys, whole, read_file);
}

static bool agent_holds(const struct holding *agent, const struct buffer *key)
{
    struct reader keys = reader_of_buffer(&agent->bytes);
    while (agent->kind == HOLDS_PRIVATE && keys.left) {
        if (same_bytes(reader_string(&keys), reader_of_buffer(key)) && key->size)
            return true;
    }
    return agent->kind == HOLDS_UNKNOWN;
}

static void describe(struct survey *survey, char role, const struct holding *holding)
{
    if (holding->kind == HOLDS_NOTHING || !holding->bytes.size)
        return;
    buffer_printf(survey->out, "%c%d", role, (int)holding->kind);
    buffer_add_string(survey->out, holding->bytes.data, holding->bytes.size);
}

static void describe_identity(struct survey *survey, const char *path)
{
    const struct holding *key = find_file(survey, path, "");
    if (key->kind == HOLDS_NOTHING)
        key = find_file(survey, path, ".pub");
    if (key->kind == HOLDS_NOTHING)
        return;
    /* A key that the agent holds is offered first. One that nothing can sign with is no key. */
    bool in_agent = agent_holds(survey->agent, &key->bytes);
    if (!in_agent && blob_needs_touch(reader_of_buffer(&key->bytes))) {
        survey->security_key = path;
    } else if (in_agent || key->kind != HOLDS_PUBLIC) {
        survey->can_sign = true;
        describe(survey, in_agent ? 'a' : 'f', key);
    }
    describe(survey, 'c', find_file(survey, path, "-cert.pub"));
}

hawser_code identities_describe(hawser_config *config, const hawser_route *route,
                                struct buffer *out, hawser_error *error)
{
    struct survey survey = {.config = config, .agent = &nothing, .out = out};
    const struct strings *files = &route->identity_files;
    /* With just one key to offer, and that at hand, the agent can make no difference. */
    bool settled =
        route->identities_only && files->count == 1 &&
        find_file(&survey, files->items[0], "")->kind == HOLDS_PRIVATE &&
        !blob_needs_touch(reader_of_buffer(&find_file(&survey, files->items[0], "")->bytes));
    if (route->agent_socket && !settled)
        survey.agent = find(&survey, &config->agents, route->agent_socket, read_agent);
    if (!route->identities_only || survey.agent->kind == HOLDS_UNKNOWN)
        describe(&survey, 'A', survey.agent);
    for (size_t i = 0; i < files->count; i++)
        describe_identity(&survey, files->items[i]);
    for (size_t i = 0; i < route->certificate_files.count; i++)
        describe(&survey, 'c', find_file(&survey, route->certificate_files.items[i], ""));
    if (survey.failure)
        return error_system(error, survey.failure, "cannot read the keys");
    if (survey.security_key && !survey.can_sign && !route->default_identities &&
        !route->identity_texts.count)
        return error_set(error, HAWSER_E_UNSUPPORTED,
                         "%s is a security key, which Hawser can use only through an agent; add "
                         "it with ssh-add",
                         survey.security_key);
    return HAWSER_OK;
}
