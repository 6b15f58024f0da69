#include "route/expand.h"

#include "base/error.h"
#include "route/digest.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXPANSION_MAX_BYTES = 1024 * 1024 };

void expand_host(const struct lookup *lookup, struct buffer *out)
{
    const char *pattern = settings_get(lookup->settings, SET_HOSTNAME);
    if (lookup->host || !pattern) {
        buffer_add_text(out, lookup->host ? lookup->host : lookup->destination->host);
        return;
    }
    /* A name that passes the limit is refused later, so the rest of it does not matter. */
    size_t most = out->size + DESTINATION_MAX_NAME_BYTES;
    for (; *pattern && out->size <= most; pattern++) {
        bool token = pattern[0] == '%' && (pattern[1] == 'h' || pattern[1] == '%');
        pattern += token;
        if (token && *pattern == 'h')
            buffer_add_text(out, lookup->destination->host);
        else
            buffer_add(out, pattern, 1);
    }
}

const char *expand_user(const struct lookup *lookup)
{
    const char *user = settings_get(lookup->settings, SET_USER);
    return user ? user : lookup->config->account.name;
}

static void add_local_host(bool whole, struct buffer *out)
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    buffer_add(out, name, strcspn(name, whole ? "" : "."));
}

static void add_jump_host(const struct lookup *lookup, struct buffer *out)
{
    const char *jumps = settings_unless_none(lookup->settings, SET_PROXY_JUMP);
    if (!jumps)
        return;
    const char *comma = strrchr(jumps, ',');
    struct destination last;
    if (destination_parse(comma ? comma + 1 : jumps, true, &last, NULL))
        out->failed = true;
    else
        buffer_add_text(out, last.host);
    destination_free(&last);
}

/* %C is the SHA-1 of %l%h%p%r%j. */
static void add_connection_hash(const struct lookup *lookup, struct buffer *out)
{
    struct buffer parts = {0};
    const char *user = expand_user(lookup);
    add_local_host(true, &parts);
    expand_host(lookup, &parts);
    buffer_printf(&parts, "%s%s", settings_get(lookup->settings, SET_PORT), user ? user : "");
    add_jump_host(lookup, &parts);
    unsigned char hash[DIGEST_SHA1_BYTES];
    digest_sha1(parts.data, parts.size, hash);
    for (size_t i = 0; i < sizeof hash; i++)
        buffer_printf(out, "%02x", hash[i]);
    out->failed |= parts.failed;
    buffer_free(&parts);
}

static hawser_code add_known(const struct lookup *lookup, const char *text, const char *what,
                             struct buffer *out)
{
    if (!text)
        return error_set(lookup->error, HAWSER_E_CONFIG, "the local user has no %s", what);
    buffer_add_text(out, text);
    return HAWSER_OK;
}

static hawser_code add_token(const struct lookup *lookup, char token, struct buffer *out)
{
    const char *alias = settings_get(lookup->settings, SET_HOST_KEY_ALIAS);
    switch (token) {
    case '%':
        buffer_add_text(out, "%");
        break;
    case 'C':
        add_connection_hash(lookup, out);
        break;
    case 'd':
        return add_known(lookup, lookup->config->account.home, "home folder", out);
    case 'h':
        expand_host(lookup, out);
        break;
    case 'i':
        buffer_printf(out, "%u", (unsigned)getuid());
        break;
    case 'j':
        add_jump_host(lookup, out);
        break;
    case 'k':
    case 'n':
        buffer_add_text(out, token == 'k' && alias ? alias : lookup->destination->host);
        break;
    case 'L':
    case 'l':
        add_local_host(token == 'l', out);
        break;
    case 'p':
        buffer_add_text(out, settings_get(lookup->settings, SET_PORT));
        break;
    case 'r':
        return add_known(lookup, expand_user(lookup), "name", out);
    case 'u':
        return add_known(lookup, lookup->config->account.name, "name", out);
    default:
        return error_set(lookup->error, HAWSER_E_CONFIG,
                         "%%%.1s is not a token; write %%%% for a percent sign", &token);
    }
    return HAWSER_OK;
}

static hawser_code add_checked_token(const struct lookup *lookup, char token, unsigned how,
                                     struct buffer *out)
{
    size_t start = out->size;
    hawser_code code = add_token(lookup, token, out);
    if (!code && (how & EXPAND_SHELL) && strchr("hjknr", token) && out->size > start &&
        !is_shell_word(out->data + start))
        return error_set(lookup->error, HAWSER_E_CONFIG,
                         "%%%c is \"%s\", which has invalid characters for a shell command", token,
                         out->data + start);
    return code;
}

/* `*text` is at the ${, and is left at the }. */
static hawser_code add_variable(const struct lookup *lookup, const char **text, struct buffer *out)
{
    const char *start = *text + 2, *end = strchr(start, '}');
    if (!end || end == start)
        return error_set(lookup->error, HAWSER_E_CONFIG, "write a variable as ${NAME}, not \"%s\"",
                         *text);
    char *name = strndup(start, (size_t)(end - start));
    if (!name)
        return error_no_memory(lookup->error);
    hawser_code code = HAWSER_OK;
    const char *value = getenv(name);
    if (value)
        buffer_add_text(out, value);
    else
        code = error_set(lookup->error, HAWSER_E_CONFIG, "the variable %s is not set", name);
    free(name);
    *text = end;
    return code;
}

/* `*text` is at the ~, and is left after the user's name. */
static hawser_code add_home(const struct lookup *lookup, const char **text, struct buffer *out)
{
    const char *start = *text + 1;
    size_t size = strcspn(start, "/");
    *text = start + size;
    if (!size)
        return add_token(lookup, 'd', out);
    char *name = strndup(start, size);
    struct account other = {0};
    hawser_code code =
        name ? account_find(name, &other, lookup->error) : error_no_memory(lookup->error);
    if (!code && other.home)
        buffer_add_text(out, other.home);
    else if (!code)
        code = error_set(lookup->error, HAWSER_E_CONFIG, "there is no local user %s", name);
    account_free(&other);
    free(name);
    return code;
}

static hawser_code make_absolute(const struct lookup *lookup, struct buffer *path)
{
    if (!path->size || path->failed || *path->data == '/')
        return HAWSER_OK;
    const char *directory = config_directory(lookup->config);
    if (!directory)
        return error_system(lookup->error, errno, "cannot find the working directory");
    struct buffer whole = {0};
    buffer_printf(&whole, "%s/%s", directory, path->data);
    buffer_free(path);
    *path = whole;
    return HAWSER_OK;
}

hawser_code expand(const struct lookup *lookup, const char *text, unsigned how, char **out)
{
    struct buffer result = {0};
    hawser_code code = HAWSER_OK;
    if ((how & EXPAND_TILDE) && *text == '~')
        code = add_home(lookup, &text, &result);
    for (; !code && *text; text++) {
        if (result.size > EXPANSION_MAX_BYTES)
            code = error_set(lookup->error, HAWSER_E_LIMIT, "a value expands to over %d bytes",
                             EXPANSION_MAX_BYTES);
        else if ((how & EXPAND_TOKENS) && *text == '%')
            code = add_checked_token(lookup, *++text, how, &result);
        else if ((how & EXPAND_VARIABLES) && text[0] == '$' && text[1] == '{')
            code = add_variable(lookup, &text, &result);
        else
            buffer_add(&result, text, 1);
    }
    if (!code && (how & EXPAND_ABSOLUTE))
        code = make_absolute(lookup, &result);
    if (code) {
        buffer_free(&result);
        return code;
    }
    char *whole = buffer_take(&result);
    if (!whole)
        return error_no_memory(lookup->error);
    *out = whole;
    return HAWSER_OK;
}

hawser_code expand_setting(const struct lookup *lookup, enum setting setting, unsigned how)
{
    const struct strings *values = &lookup->settings->values[setting];
    for (size_t i = 0; i < values->count; i++) {
        char *before = values->items[i];
        if (strcasecmp(before, "none") == 0)
            continue;
        /* In a forward, only a socket's path has tokens: an IPv6 address may hold a %. */
        bool plain = keywords[setting].form == FORM_FORWARD && !strchr(before, '/');
        hawser_code code =
            expand(lookup, before, plain ? EXPAND_VARIABLES : how, &values->items[i]);
        if (code) {
            error_set(lookup->error, code, "%s: %s", keywords[setting].name,
                      lookup->error->message);
            return directive_blame(values->count == 1 ? lookup->origins[setting] : NULL, code,
                                   lookup->error);
        }
        free(before);
    }
    return HAWSER_OK;
}
