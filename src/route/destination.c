#include "route/destination.h"

#include "base/error.h"

#include <ctype.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>

static uint16_t service_port(const char *name)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    if (getaddrinfo(NULL, name, &hints, &found) != 0)
        return 0;
    uint16_t port = ntohs(((struct sockaddr_in *)(void *)found->ai_addr)->sin_port);
    freeaddrinfo(found);
    return port;
}

uint16_t port_parse(const char *text)
{
    if (isalpha((unsigned char)*text))
        return service_port(text);
    char *end;
    long port = strtol(text, &end, 10);
    return *end || port < 1 || port > UINT16_MAX ? 0 : (uint16_t)port;
}

/* A trailing $ is plain to a shell, and ends the names of Windows machine accounts. A backslash
 * parts a Windows domain from its user. */
static bool is_plain(const char *text, const char *also_refused)
{
    if (*text == '-' || *text == '#' || *text == '~')
        return false;
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == 0x7f || strchr("'`\";&<>|(){}*?!", byte) ||
            strchr(also_refused, byte) || (byte == '$' && text[1]) || (byte == '\\' && !text[1]) ||
            (byte == ' ' && text[1] == '-'))
            return false;
    }
    return true;
}

bool is_shell_word(const char *text)
{
    return is_plain(text, " ");
}

static hawser_code check_name(const char *kind, const char *name, const char *also_refused,
                              hawser_error *error)
{
    if (!*name)
        return error_set(error, HAWSER_E_CONFIG, "the %s name is empty", kind);
    if (strlen(name) > DESTINATION_MAX_NAME_BYTES)
        return error_set(error, HAWSER_E_LIMIT, "the %s name \"%.40s...\" is over %d bytes long",
                         kind, name, DESTINATION_MAX_NAME_BYTES);
    if (!is_plain(name, also_refused))
        return error_set(error, HAWSER_E_CONFIG,
                         "the %s name \"%s\" has invalid characters; it may not begin with a dash, "
                         "or hold shell or control characters",
                         kind, name);
    return HAWSER_OK;
}

hawser_code host_name_check(const char *host, hawser_error *error)
{
    return check_name("host", host, " $\\,[]", error);
}

hawser_code user_name_check(const char *user, hawser_error *error)
{
    return check_name("user", user, "[]", error);
}

/* RFC 3986 section 2.1, in place. Like ssh, it reads + as a space. */
static bool percent_decode(char *text)
{
    char *out = text;
    for (; *text; text++) {
        char byte = (char)(*text == '+' ? ' ' : *text);
        if (byte == '%') {
            if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
                return false;
            byte = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        if (!byte)
            return false;
        *out++ = byte;
    }
    *out = '\0';
    return true;
}

/* Leaves the bare host in `host`, and returns what is wrong, if anything. */
static const char *split_port(char *host, bool has_port, uint16_t *port)
{
    char *rest = host + (has_port ? strcspn(host, ":") : strlen(host));
    if (*host == '[') {
        char *close = strchr(host, ']');
        if (!close || (close[1] && (close[1] != ':' || !has_port)))
            return "write it as HOST, USER@HOST or ssh://USER@HOST:PORT";
        memmove(host, host + 1, (size_t)(close - host - 1));
        close[-1] = '\0';
        rest = close + 1;
    }
    if (*rest && rest[1] && !(*port = port_parse(rest + 1)))
        return "the port must be from 1 to 65535, and an IPv6 address must be in brackets";
    *rest = '\0';
    return *host ? NULL : "it names no host";
}

static const char *split_url(struct destination *destination)
{
    char *slash = strchr(destination->host, '/');
    if (slash && slash[1])
        return "an ssh:// URL may not have a path";
    if (slash)
        *slash = '\0';
    if (destination->user) {
        /* Connection parameters (draft-ietf-secsh-scp-sftp-ssh-uri) are ignored, as by ssh. */
        destination->user[strcspn(destination->user, ";")] = '\0';
        if (!percent_decode(destination->user))
            return "the user has a bad % escape";
    }
    return split_port(destination->host, true, &destination->port);
}

hawser_code destination_parse(const char *text, bool jump, struct destination *destination,
                              hawser_error *error)
{
    static const char scheme[] = "ssh://";
    bool url = strncmp(text, scheme, strlen(scheme)) == 0;
    const char *start = url ? text + strlen(scheme) : text;
    const char *at = strrchr(start, '@');
    *destination = (struct destination){
        .user = at ? strndup(start, (size_t)(at - start)) : NULL,
        .host = strdup(at ? at + 1 : start),
    };
    if (!destination->host || (at && !destination->user))
        return error_no_memory(error);
    const char *fault =
        url ? split_url(destination) : split_port(destination->host, jump, &destination->port);
    if (!fault && destination->user && !*destination->user)
        fault = "it has no user before the @";
    if (fault)
        return error_set(error, HAWSER_E_CONFIG, "bad %s \"%s\": %s",
                         jump ? "jump host" : "destination", text, fault);
    return HAWSER_OK;
}

void destination_free(struct destination *destination)
{
    free(destination->user);
    free(destination->host);
    *destination = (struct destination){0};
}
