/* Lists of algorithms, as ssh_config writes them. */
#ifndef CONNECTION_LOGIN_ALGORITHMS_H
#define CONNECTION_LOGIN_ALGORITHMS_H

#include "route/strings.h"

/* Names with commas between. libssh leaves out those that it was built without. */
struct algorithm_family {
    const char *keyword;
    const char *usual;      /* in order of preference */
    const char *on_request; /* weak, and used only if the user names them */
};

extern const struct algorithm_family kex_family, mac_family, host_key_family, user_key_family;
const struct algorithm_family *cipher_family(bool fast_aes);

/* Applies a setting, which may be NULL, may begin with +, - or ^ and may hold wildcards. Both are
 * false for lack of memory. */
MUST_CHECK bool algorithms_choose(const struct algorithm_family *family, const char *setting,
                                  struct strings *chosen);
/* Moves to the front those that sign with one of `key_types`. */
MUST_CHECK bool algorithms_prefer_keys(struct strings *chosen, const char *key_types);

#endif
