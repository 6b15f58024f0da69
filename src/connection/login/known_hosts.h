/* known_hosts files, as sshd(8) describes them, and RevokedHostKeys. libssh's own reader skips
 * lines with a marker, so it would pass a revoked key. */
#ifndef CONNECTION_LOGIN_KNOWN_HOSTS_H
#define CONNECTION_LOGIN_KNOWN_HOSTS_H

#include "base/buffer.h"
#include "base/reader.h"

#include <hawser/error.h>

enum { KNOWN_HOSTS_MAX_LINE_BYTES = 256 * 1024, KNOWN_HOSTS_MAX_BYTES = 256 * 1024 * 1024 };

struct place {
    const char *path; /* NULL: nowhere */
    size_t line;
};

/* What files say about one host. Zero all but what is given, and free `types` afterwards. */
struct host_search {
    /* Given. */
    const char *name;  /* "host" or "[host]:port", in lower case */
    struct reader key; /* its blob; may be empty */

    struct place same, other, revoked, authority;
    struct buffer types; /* of its keys, each followed by a comma; whole only if `same` is unset */
};

/* Takes in one line, which it changes. False for lack of memory. */
MUST_CHECK bool known_hosts_consider(struct host_search *search, char *line, struct place place);
/* As in ssh, a file that is missing or not ours to read says nothing. */
hawser_code known_hosts_search(struct host_search *search, const char *path, hawser_error *error);

/* `key` is "TYPE BASE64". Makes the file, and its folder, if need be. */
hawser_code known_hosts_add(const char *path, const char *name, const char *key, bool hashed,
                            hawser_error *error);

enum revocation { KEY_NOT_REVOKED, KEY_REVOKED, REVOCATIONS_MALFORMED };

/* `list` is public keys, one a line, or a KRL (OpenSSH's PROTOCOL.krl). */
enum revocation revocations_check(struct reader list, struct reader key);

#endif
