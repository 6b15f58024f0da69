#include "connection/login/keys.h"
#include "connection/login/known_hosts.h"

#include "route/digest.h"
#include "route/key_text.h"

static const char krl_magic[] = "SSHKRL\n";

enum krl_section {
    KRL_CERTIFICATES = 1,
    KRL_KEYS = 2,
    KRL_SHA1_HASHES = 3,
    KRL_SIGNATURE = 4,
    KRL_SHA256_HASHES = 5,
    KRL_EXTENSION = 255,
};

static enum revocation check_section(uint8_t type, struct reader section, struct reader key)
{
    unsigned char hash[DIGEST_SHA256_BYTES];
    switch (type) {
    case KRL_CERTIFICATES: /* which hosts never show us */
        return KEY_NOT_REVOKED;
    case KRL_KEYS:
        break;
    case KRL_SHA1_HASHES:
        digest_sha1(key.at, key.left, hash);
        key = reader_of(hash, DIGEST_SHA1_BYTES);
        break;
    case KRL_SHA256_HASHES:
        digest_sha256(key.at, key.left, hash);
        key = reader_of(hash, DIGEST_SHA256_BYTES);
        break;
    case KRL_EXTENSION:
        reader_string(&section);
        return reader_u8(&section) /* critical */ ? REVOCATIONS_MALFORMED : KEY_NOT_REVOKED;
    default:
        return REVOCATIONS_MALFORMED;
    }
    while (section.left && !section.failed) {
        if (same_bytes(reader_string(&section), key))
            return KEY_REVOKED;
    }
    return section.failed ? REVOCATIONS_MALFORMED : KEY_NOT_REVOKED;
}

static enum revocation check_krl(struct reader list, struct reader key)
{
    reader_bytes(&list, sizeof krl_magic);
    bool understood = reader_u32(&list) == 1;
    reader_bytes(&list, 3 * sizeof(uint64_t)); /* its version, date and flags */
    reader_string(&list);                      /* reserved */
    reader_string(&list);                      /* a comment */
    enum revocation verdict = understood ? KEY_NOT_REVOKED : REVOCATIONS_MALFORMED;
    while (verdict == KEY_NOT_REVOKED && list.left && !list.failed) {
        uint8_t type = reader_u8(&list);
        if (type == KRL_SIGNATURE) /* only more signatures may follow */
            break;
        verdict = check_section(type, reader_string(&list), key);
    }
    return list.failed ? REVOCATIONS_MALFORMED : verdict;
}

static enum revocation check_line(struct reader bytes, struct reader key)
{
    struct buffer line = {0}, blob = {0};
    enum revocation verdict = REVOCATIONS_MALFORMED;
    buffer_add(&line, bytes.at, bytes.left);
    if (!line.failed && strlen(line.data) == line.size) {
        const char *text = line.data + strspn(line.data, " \t\r\xef\xbb\xbf");
        if (!*text || *text == '#')
            verdict = KEY_NOT_REVOKED;
        else if (key_text_public(text, &blob) && !blob.failed)
            verdict = same_bytes(reader_of_buffer(&blob), key) ? KEY_REVOKED : KEY_NOT_REVOKED;
    }
    buffer_free(&line);
    buffer_free(&blob);
    return verdict;
}

enum revocation revocations_check(struct reader list, struct reader key)
{
    if (list.left >= sizeof krl_magic && memcmp(list.at, krl_magic, sizeof krl_magic) == 0)
        return check_krl(list, key);
    enum revocation verdict = KEY_NOT_REVOKED;
    while (verdict == KEY_NOT_REVOKED && list.left) {
        const unsigned char *newline = memchr(list.at, '\n', list.left);
        size_t size = newline ? (size_t)(newline - list.at) + 1 : list.left;
        verdict = check_line(reader_of(list.at, size - (newline != NULL)), key);
        reader_bytes(&list, size);
    }
    return verdict;
}
