#include "place.h"

#include "output.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The colon that ends a DEST: the first outside an address's brackets, unless a slash precedes. */
static const char *find_colon(const char *word)
{
    for (const char *at = word; *at && *at != '/'; at++) {
        const char *close = *at == '[' && (at == word || at[-1] == '@') ? strchr(at, ']') : NULL;
        if (close && !memchr(at, '/', (size_t)(close - at)))
            at = close;
        else if (*at == ':')
            return at;
    }
    return NULL;
}

static char *without_brackets(const char *word, size_t size)
{
    char *destination = must(strndup(word, size));
    char *host = strrchr(destination, '@');
    host = host ? host + 1 : destination;
    size_t length = strlen(host);
    if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
        memmove(host, host + 1, length - 2);
        host[length - 2] = '\0';
    }
    return destination;
}

/* RFC 3986 section 2.1. NULL if it is malformed or holds a NUL. */
static char *percent_decode(const char *text)
{
    char *decoded = must(strdup(text)), *end = decoded;
    for (; *text; text++, end++) {
        *end = *text;
        if (*text != '%')
            continue;
        bool valid = isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        *end = (char)(valid ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : 0);
        if (!*end) {
            free(decoded);
            return NULL;
        }
        text += 2;
    }
    *end = '\0';
    return decoded;
}

static const char *after_scheme(const char *word)
{
    static const char *const schemes[] = {"ssh://", "scp://", "sftp://"};
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if (strncmp(word, schemes[i], strlen(schemes[i])) == 0)
            return word + strlen(schemes[i]);
    return NULL;
}

/* Takes both ssh://host:port:PATH and scp's scp://host:port/PATH. */
static bool parse_url(struct place *place, const char *authority)
{
    const char *end = find_colon(authority);
    if (!end)
        end = authority + strcspn(authority, "/");
    size_t digits = *end == ':' ? strspn(end + 1, "0123456789") : 0;
    if (digits && strchr(":/", end[1 + digits]))
        end += 1 + digits;
    if (asprintf(&place->destination, "ssh://%.*s", (int)(end - authority), authority) < 0)
        must(NULL);
    place->path = *end == '/' ? percent_decode(end + 1) : must(strdup(end + (*end == ':')));
    if (!place->path)
        usage_error("'%s' has a bad %% escape; write %%25 for a percent sign", place->word);
    return place->path;
}

static bool parse(struct place *place, const char *word, bool many_hosts)
{
    place->word = word;
    if (!*word) {
        usage_error("a path is empty");
        return false;
    }
    if (after_scheme(word))
        return parse_url(place, after_scheme(word));
    const char *colon = find_colon(word);
    if (colon == word && !many_hosts)
        colon = NULL;
    if (colon)
        place->destination = without_brackets(word, (size_t)(colon - word));
    place->path = must(strdup(colon ? colon + 1 : word));
    struct stat local;
    if (colon && lstat(word, &local) == 0)
        say("taking '%s' for a remote path; write './%s' for the file here", word, word);
    return true;
}

struct place *places_parse(int argc, char **argv, bool many_hosts)
{
    struct place *places = must(calloc((size_t)argc + 1, sizeof *places));
    bool options_ended = strcmp(argv[-1], "--") == 0;
    for (int i = 0; i < argc; i++) {
        bool misplaced = argv[i][0] == '-' && argv[i][1] && !options_ended;
        if (misplaced)
            usage_error("options such as '%s' come before the first path", argv[i]);
        if (misplaced || !parse(&places[i], argv[i], many_hosts)) {
            places_free(places, (size_t)argc);
            return NULL;
        }
    }
    return places;
}

void places_free(struct place *places, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(places[i].destination);
        free(places[i].path);
    }
    free(places);
}

bool places_share_host(const struct place *left, const struct place *right)
{
    if (!left->destination || !right->destination)
        return left->destination == right->destination;
    return strcmp(left->destination, right->destination) == 0;
}

char *place_join(const char *folder, const char *name)
{
    size_t size = strlen(folder);
    char *path = NULL;
    if (asprintf(&path, "%s%s%s", folder, size && folder[size - 1] != '/' ? "/" : "", name) < 0)
        path = NULL;
    return must(path);
}

char *place_trim(const char *path)
{
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/')
        size--;
    return must(strndup(path, size));
}

const char *place_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
