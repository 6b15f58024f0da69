#include "connection/login/algorithms.h"

#include <fnmatch.h>

#define AES_GCM "aes128-gcm@openssh.com,aes256-gcm@openssh.com"
#define AES_CTR "aes128-ctr,aes192-ctr,aes256-ctr"
#define CHACHA "chacha20-poly1305@openssh.com"
#define WEAK_CIPHERS "aes128-cbc,aes192-cbc,aes256-cbc,3des-cbc"

#define PLAIN_KEYS                                                                                 \
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,"                     \
    "sk-ssh-ed25519@openssh.com,sk-ecdsa-sha2-nistp256@openssh.com,rsa-sha2-512,rsa-sha2-256"

const struct algorithm_family kex_family = {
    "KexAlgorithms",
    "mlkem768x25519-sha256,sntrup761x25519-sha512,sntrup761x25519-sha512@openssh.com,"
    "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,"
    "ecdh-sha2-nistp521,mlkem768nistp256-sha256,mlkem1024nistp384-sha384,"
    "diffie-hellman-group16-sha512,diffie-hellman-group18-sha512,"
    "diffie-hellman-group-exchange-sha256,diffie-hellman-group14-sha256",
    "diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha1,diffie-hellman-group1-sha1",
};

/* ssh offers hmac-sha1 too, and some devices have nothing else. As a MAC it is not broken. */
const struct algorithm_family mac_family = {
    "MACs",
    "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,hmac-sha2-256,hmac-sha2-512,"
    "hmac-sha1-etm@openssh.com,hmac-sha1",
    "",
};

const struct algorithm_family host_key_family = {"HostKeyAlgorithms", PLAIN_KEYS,
                                                 "ssh-rsa,ssh-dss"};

const struct algorithm_family user_key_family = {
    "PubkeyAcceptedAlgorithms",
    "ssh-ed25519-cert-v01@openssh.com,ecdsa-sha2-nistp256-cert-v01@openssh.com,"
    "ecdsa-sha2-nistp384-cert-v01@openssh.com,ecdsa-sha2-nistp521-cert-v01@openssh.com,"
    "sk-ssh-ed25519-cert-v01@openssh.com,sk-ecdsa-sha2-nistp256-cert-v01@openssh.com,"
    "rsa-sha2-512-cert-v01@openssh.com,rsa-sha2-256-cert-v01@openssh.com," PLAIN_KEYS,
    "ssh-rsa-cert-v01@openssh.com,ssh-dss-cert-v01@openssh.com,ssh-rsa,ssh-dss",
};

const struct algorithm_family *cipher_family(bool fast_aes)
{
    static const struct algorithm_family families[] = {
        {"Ciphers", CHACHA "," AES_GCM "," AES_CTR, WEAK_CIPHERS},
        {"Ciphers", AES_GCM "," CHACHA "," AES_CTR, WEAK_CIPHERS},
    };
    return &families[fast_aes];
}

static bool add_once(struct strings *chosen, const char *name)
{
    return strings_contain(chosen, name) || strings_add(chosen, name);
}

static bool matches_any(const struct strings *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (fnmatch(patterns->items[i], name, 0) == 0)
            return true;
    }
    return false;
}

static bool add_except(struct strings *chosen, const struct strings *names,
                       const struct strings *patterns)
{
    for (size_t i = 0; i < names->count; i++) {
        if (!matches_any(patterns, names->items[i]) && !add_once(chosen, names->items[i]))
            return false;
    }
    return true;
}

static bool add_matching(struct strings *chosen, const struct strings *names,
                         const struct strings *patterns)
{
    for (size_t p = 0; p < patterns->count; p++) {
        for (size_t i = 0; i < names->count; i++) {
            if (fnmatch(patterns->items[p], names->items[i], 0) == 0 &&
                !add_once(chosen, names->items[i]))
                return false;
        }
    }
    return true;
}

bool algorithms_choose(const struct algorithm_family *family, const char *setting,
                       struct strings *chosen)
{
    const struct strings nothing = {0};
    struct strings usual = {0}, all = {0}, patterns = {0};
    if (!setting || !*setting)
        return strings_split(chosen, family->usual, ",");
    char edit = strchr("+-^", *setting) ? *setting++ : '=';
    bool done = strings_split(&usual, family->usual, ",") && strings_add_all(&all, &usual) &&
                strings_split(&all, family->on_request, ",") &&
                strings_split(&patterns, setting, ",") &&
                (edit != '-' || add_except(chosen, &usual, &patterns)) &&
                (edit != '+' || add_except(chosen, &usual, &nothing)) &&
                (edit == '-' || add_matching(chosen, &all, &patterns)) &&
                (edit != '^' || add_except(chosen, &usual, &nothing));
    strings_free(&usual);
    strings_free(&all);
    strings_free(&patterns);
    return done;
}

bool algorithms_prefer_keys(struct strings *chosen, const char *key_types)
{
    struct strings types = {0};
    if (!strings_split(&types, key_types, ",")) {
        strings_free(&types);
        return false;
    }
    for (size_t i = 0, front = 0; i < chosen->count; i++) {
        char *name = chosen->items[i];
        /* RFC 8332: one type of key, three signatures. */
        if (!strings_contain(&types, strncmp(name, "rsa-sha2-", 9) == 0 ? "ssh-rsa" : name))
            continue;
        memmove(&chosen->items[front + 1], &chosen->items[front], (i - front) * sizeof name);
        chosen->items[front++] = name;
    }
    strings_free(&types);
    return true;
}
