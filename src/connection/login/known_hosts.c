#include "connection/login/known_hosts.h"

#include "base/error.h"
#include "connection/login/keys.h"
#include "route/digest.h"
#include "route/pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define HASH_MARK "|1|"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { READ_BYTES = 32 * 1024 };

/* Adds "|1|SALT|HASH". */
static void hash_name(const char *name, struct reader salt, struct buffer *out)
{
    unsigned char hash[DIGEST_SHA1_BYTES];
    if (!HMAC(EVP_sha1(), salt.at, (int)salt.left, (const unsigned char *)name, strlen(name), hash,
              NULL)) {
        out->failed = true;
        return;
    }
    buffer_add_text(out, HASH_MARK);
    base64_encode(salt.at, salt.left, out);
    buffer_add_text(out, "|");
    base64_encode(hash, sizeof hash, out);
}

static bool names_host(const char *hosts, const char *name, bool *failed)
{
    if (strncmp(hosts, HASH_MARK, strlen(HASH_MARK)) != 0)
        return pattern_list_matches(hosts, name, true);
    const char *salt_text = hosts + strlen(HASH_MARK);
    struct buffer salt = {0}, ours = {0};
    if (base64_decode(salt_text, strcspn(salt_text, "|"), &salt) && salt.size)
        hash_name(name, reader_of_buffer(&salt), &ours);
    bool same = ours.size && strcmp(ours.data, hosts) == 0;
    *failed = salt.failed || ours.failed;
    buffer_free(&salt);
    buffer_free(&ours);
    return same;
}

static void mark(struct place *first, struct place place)
{
    if (!first->path)
        *first = place;
}

static void consider_key(struct host_search *search, const char *marker, const char *type,
                         struct reader blob, struct place place)
{
    bool same = same_bytes(blob, search->key);
    if (!marker) {
        mark(same ? &search->same : &search->other, place);
        if (search->types.size < KIB)
            buffer_printf(&search->types, "%s,", type);
    } else if (strcmp(marker, "@revoked") == 0 && same) {
        mark(&search->revoked, place);
    } else if (strcmp(marker, "@cert-authority") == 0) {
        mark(&search->authority, place);
    }
}

bool known_hosts_consider(struct host_search *search, char *line, struct place place)
{
    static const char blanks[] = " \t\r\n";
    char *rest = NULL;
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    const char *hosts = strtok_r(line, blanks, &rest);
    const char *marker = hosts && *hosts == '@' ? hosts : NULL;
    if (!hosts || *hosts == '#' || (search->same.path && !marker))
        return true;
    if (marker)
        hosts = strtok_r(NULL, blanks, &rest);
    const char *type = strtok_r(NULL, blanks, &rest), *text = strtok_r(NULL, blanks, &rest);
    bool failed = false;
    if (!hosts || !type || !text || !names_host(hosts, search->name, &failed))
        return !failed;

    struct buffer blob = {0};
    if (base64_decode(text, strlen(text), &blob)) {
        struct key_text inner = blob_type(reader_of_buffer(&blob));
        if (*inner.text)
            consider_key(search, marker, inner.text, reader_of_buffer(&blob), place);
    }
    failed = blob.failed || search->types.failed;
    buffer_free(&blob);
    return !failed;
}

/* Takes the whole lines out of `held`. */
static bool consider_lines(struct host_search *search, struct buffer *held, struct place *place)
{
    char *line = held->data, *end = held->data + held->size;
    for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
        *newline = '\0';
        place->line++;
        if (!known_hosts_consider(search, line, *place))
            return false;
    }
    memmove(held->data, line, (size_t)(end - line));
    buffer_truncate(held, (size_t)(end - line));
    return true;
}

static hawser_code search_file(struct host_search *search, int fd, const char *path,
                               struct buffer *held, hawser_error *error)
{
    struct place place = {path, 0};
    for (size_t total = 0;;) {
        char bytes[READ_BYTES];
        ssize_t size = read(fd, bytes, sizeof bytes);
        if (size < 0)
            return errno == EISDIR ? HAWSER_OK : error_system(error, errno, "cannot read %s", path);
        buffer_add(held, size ? bytes : "\n", size ? (size_t)size : 1);
        if (held->failed || !consider_lines(search, held, &place))
            return error_no_memory(error);
        if (!size)
            return HAWSER_OK;
        total += (size_t)size;
        if (held->size > KNOWN_HOSTS_MAX_LINE_BYTES || total > KNOWN_HOSTS_MAX_BYTES)
            return error_set(error, HAWSER_E_LIMIT,
                             "%s, line %zu: a known_hosts file may have lines of %d KiB and %d MiB "
                             "in all; check UserKnownHostsFile",
                             path, place.line + 1, KNOWN_HOSTS_MAX_LINE_BYTES / 1024,
                             KNOWN_HOSTS_MAX_BYTES / 1024 / 1024);
    }
}

hawser_code known_hosts_search(struct host_search *search, const char *path, hawser_error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES
                   ? HAWSER_OK
                   : error_system(error, errno, "cannot read %s", path);
    struct buffer held = {0};
    hawser_code code = search_file(search, fd, path, &held, error);
    buffer_free(&held);
    close(fd);
    return code;
}

static int open_to_add(const char *path)
{
    const int flags = O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = open(path, flags, 0600);
    const char *slash = strrchr(path, '/');
    if (fd >= 0 || errno != ENOENT || !slash)
        return fd;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
    return mkdir(folder, 0700) == 0 || errno == EEXIST ? open(path, flags, 0600) : -1;
}

static bool ends_inside_line(int fd)
{
    char last = '\n';
    off_t size = lseek(fd, 0, SEEK_END);
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

hawser_code known_hosts_add(const char *path, const char *name, const char *key, bool hashed,
                            hawser_error *error)
{
    int fd = open_to_add(path), number = fd < 0 ? errno : 0;
    struct buffer line = {0};
    unsigned char salt[DIGEST_SHA1_BYTES];
    if (fd >= 0 && ends_inside_line(fd))
        buffer_add_text(&line, "\n");
    if (!hashed)
        buffer_add_text(&line, name);
    else if (RAND_bytes(salt, sizeof salt) == 1)
        hash_name(name, reader_of(salt, sizeof salt), &line);
    else
        line.failed = true;
    buffer_printf(&line, " %s\n", key);
    /* One write, so that the lines of several processes do not mix. */
    errno = ENOSPC;
    if (!number && (line.failed || write(fd, line.data, line.size) != (ssize_t)line.size))
        number = line.failed ? ENOMEM : errno;
    if (fd >= 0)
        close(fd);
    buffer_free(&line);
    return number ? error_system(error, number, "cannot add the host key to %s", path) : HAWSER_OK;
}
