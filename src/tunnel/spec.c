#include "tunnel/spec.h"

#include "base/error.h"

#include <ctype.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

enum { MAX_FIELDS = 4 };

/* Each function that returns text returns what is wrong, or NULL. */

struct fields {
    char text[MAX_FIELDS][ENDPOINT_NAME_BYTES];
    size_t count;
};

/* Replaces each ${NAME}, as ssh does, and drops the blanks at both ends. */
static const char *expand(const char *text, char out[SPEC_MAX_BYTES])
{
    size_t size = 0;
    for (text += strspn(text, " \t"); *text;) {
        const char *piece = text++;
        size_t piece_size = 1;
        if (piece[0] == '$' && piece[1] == '{') {
            char name[ENDPOINT_NAME_BYTES];
            size_t name_size = strcspn(piece + 2, "}");
            text = piece + 2 + name_size;
            (void)snprintf(name, sizeof name, "%.*s", (int)MIN(name_size, sizeof name), piece + 2);
            if (*text++ != '}' || !(piece = getenv(name)))
                return "a ${VARIABLE} in it is not set";
            piece_size = strlen(piece);
        }
        if (piece_size >= SPEC_MAX_BYTES - size)
            return "it is longer than 1023 bytes";
        memcpy(out + size, piece, piece_size);
        size += piece_size;
    }
    while (size && isspace((unsigned char)out[size - 1]))
        size--;
    out[size] = '\0';
    return NULL;
}

/* A field is taken as it stands if it is in brackets; otherwise a backslash quotes one byte. */
static const char *take_field(const char **at, char field[ENDPOINT_NAME_BYTES])
{
    const char *text = *at;
    bool bracketed = *text == '[';
    size_t size = 0;
    for (text += bracketed; *text && *text != (bracketed ? ']' : ':'); text++) {
        if (*text == '\\' && !bracketed && !*++text)
            return "it ends in a backslash";
        if (iscntrl((unsigned char)*text))
            return "it holds a control character";
        if (size == ENDPOINT_NAME_BYTES - 1)
            return "a name in it is longer than 255 bytes";
        field[size++] = *text;
    }
    field[size] = '\0';
    if (bracketed && (*text++ != ']' || (*text && *text != ':')))
        return "brackets must enclose a whole address";
    *at = text;
    return NULL;
}

static const char *split(const char *text, struct fields *fields)
{
    char expanded[SPEC_MAX_BYTES];
    const char *wrong = expand(text ? text : "", expanded);
    fields->count = 0;
    for (const char *at = expanded; !wrong; at++) {
        if (fields->count == MAX_FIELDS)
            return "it has too many colons (an IPv6 address goes in brackets)";
        wrong = take_field(&at, fields->text[fields->count++]);
        if (!*at)
            break;
    }
    return wrong;
}

static bool is_path(const char *field)
{
    return strchr(field, '/') != NULL;
}

/* A number, or a name from /etc/services. */
static bool read_port(const char *text, uint16_t *port)
{
    if (isalpha((unsigned char)*text)) {
        struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
        struct addrinfo *found = NULL;
        if (getaddrinfo(NULL, text, &hints, &found) != 0)
            return false;
        *port = ntohs(((const struct sockaddr_in *)(const void *)found->ai_addr)->sin_port);
        freeaddrinfo(found);
        return true;
    }
    char *end = NULL;
    unsigned long number = strtoul(text, &end, 10);
    *port = (uint16_t)number;
    return isdigit((unsigned char)*text) && !*end && number <= UINT16_MAX;
}

/* From a path, a port, or a host and a port. */
static const char *read_endpoint(const struct fields *fields, size_t first, size_t count,
                                 struct endpoint *endpoint)
{
    const char *name = fields->text[first];
    *endpoint = (struct endpoint){.kind = count == 2 ? ENDPOINT_HOST : ENDPOINT_PORT};
    if (is_path(name))
        endpoint->kind = ENDPOINT_PATH;
    if (endpoint->kind != ENDPOINT_PORT)
        memcpy(endpoint->name, name, strlen(name) + 1);
    if (endpoint->kind != ENDPOINT_PATH)
        return read_port(fields->text[first + count - 1], &endpoint->port)
                   ? NULL
                   : "a port must be a number up to 65535";
    if (count == 2)
        return "a socket's path takes no port";
    bool fits = strlen(name) < sizeof((struct sockaddr_un){0}).sun_path;
    return fits ? NULL : "a socket's path in it is too long";
}

static const char *read_target(const struct fields *fields, size_t first, struct endpoint *target)
{
    const char *wrong = read_endpoint(fields, first, fields->count - first, target);
    if (!wrong && target->kind != ENDPOINT_PATH && !target->name[0])
        return "the target has no host";
    return wrong;
}

static const char *read_spec(hawser_rule rule, struct spec *spec)
{
    struct fields fields;
    const char *wrong = split(rule.spec, &fields);
    if (wrong)
        return wrong;
    size_t count = fields.count;
    size_t target_count = 0;
    if (count > 1 && is_path(fields.text[count - 1]))
        target_count = 1;
    else if (count > 2)
        target_count = 2;
    if (count - target_count > 2)
        return "it has too many colons";
    if (rule.kind == HAWSER_RULE_DYNAMIC && target_count)
        return "a SOCKS rule has no target";
    if (rule.kind == HAWSER_RULE_LOCAL && !target_count)
        return "it needs a port, a host and that host's port";

    wrong = read_endpoint(&fields, 0, count - target_count, &spec->listen);
    if (!wrong && target_count)
        wrong = read_target(&fields, count - target_count, &spec->target);
    if (!wrong && spec->target.kind == ENDPOINT_HOST && !spec->target.port)
        return "the target's port cannot be 0";
    if (spec->listen.kind == ENDPOINT_HOST && !spec->listen.name[0])
        spec->listen.name[0] = '*';
    return wrong;
}

hawser_code spec_parse(hawser_rule rule, struct spec *spec, hawser_error *error)
{
    *spec = (struct spec){0};
    bool dynamic = rule.kind == HAWSER_RULE_DYNAMIC;
    if (!rule.spec ||
        (rule.kind != HAWSER_RULE_LOCAL && rule.kind != HAWSER_RULE_REMOTE && !dynamic))
        return error_set(error, HAWSER_E_INVALID, "a rule needs a kind and a spec");
    const char *wrong = read_spec(rule, spec);
    if (wrong)
        return error_set(error, HAWSER_E_INVALID, "bad rule -%c '%.200s': %s; the usual form is %s",
                         rule.kind, rule.spec, wrong,
                         dynamic ? "[ADDRESS:]PORT" : "[ADDRESS:]PORT:HOST:PORT");
    if (rule.kind == HAWSER_RULE_REMOTE && spec->listen.kind == ENDPOINT_PATH)
        return error_set(error, HAWSER_E_UNSUPPORTED,
                         "-R %.200s: libssh cannot have a server listen on a Unix socket; "
                         "give it a port",
                         rule.spec);
    return HAWSER_OK;
}

hawser_code hawser_rule_check(hawser_rule rule, hawser_error *error)
{
    struct spec spec;
    return spec_parse(rule, &spec, error);
}

hawser_code endpoint_parse(const char *text, bool wild, struct endpoint *endpoint,
                           hawser_error *error)
{
    struct fields fields;
    const char *wrong = split(text, &fields);
    if (!wrong && fields.count != (is_path(fields.text[0]) ? 1U : 2U))
        wrong = "it must be HOST:PORT, [IPV6]:PORT or a socket's path";
    if (!wrong && wild && fields.count == 2 && strcmp(fields.text[1], "*") == 0)
        fields.text[1][0] = '0';
    if (!wrong)
        wrong = read_target(&fields, 0, endpoint);
    if (!wrong && !wild && endpoint->kind == ENDPOINT_HOST && !endpoint->port)
        wrong = "its port cannot be 0";
    if (wrong)
        return error_set(error, HAWSER_E_INVALID, "bad address '%.200s': %s", text ? text : "",
                         wrong);
    return HAWSER_OK;
}

bool endpoint_equals(const struct endpoint *a, const struct endpoint *b)
{
    return a->kind == b->kind && a->port == b->port && strcmp(a->name, b->name) == 0;
}

struct endpoint_text endpoint_text(const struct endpoint *endpoint)
{
    struct endpoint_text out;
    if (endpoint->kind == ENDPOINT_PATH)
        (void)snprintf(out.text, sizeof out.text, "%s", endpoint->name);
    else if (strchr(endpoint->name, ':'))
        (void)snprintf(out.text, sizeof out.text, "[%s]:%u", endpoint->name, endpoint->port);
    else
        (void)snprintf(out.text, sizeof out.text, "%s:%u", endpoint->name, endpoint->port);
    return out;
}
