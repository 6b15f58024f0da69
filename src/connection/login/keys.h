/* Public keys as blobs (RFC 4253 section 6.6), and the text forms of them. */
#ifndef CONNECTION_LOGIN_KEYS_H
#define CONNECTION_LOGIN_KEYS_H

#include "base/buffer.h"
#include "base/reader.h"

#define LIBSSH_LEGACY_0_4 /* leaves out old names such as buffer_free, which are ours too */
#include <libssh/libssh.h>

static inline struct reader reader_of_buffer(const struct buffer *buffer)
{
    return reader_of(buffer->data, buffer->size);
}

static inline bool same_bytes(struct reader a, struct reader b)
{
    return a.left == b.left && (!a.left || memcmp(a.at, b.at, a.left) == 0);
}

void base64_encode(const void *bytes, size_t size, struct buffer *out);

/* Appends the key's blob. A failure shows in `blob`. */
void blob_from_key(ssh_key key, struct buffer *blob);
/* NULL if libssh cannot use it. Also takes a certificate. */
ssh_key blob_to_key(struct reader blob);

struct key_text {
    char text[64];
};

struct key_text blob_type(struct reader blob);
struct key_text blob_fingerprint(struct reader blob); /* "SHA256:..." */

/* Whether it is a certificate for `key` (OpenSSH's PROTOCOL.certkeys). */
bool blob_certifies(struct reader certificate, struct reader key);
/* Whether signing takes a touch of a security key. */
bool blob_needs_touch(struct reader blob);
/* The modulus's size for an RSA key, and otherwise 0. */
size_t blob_rsa_bits(struct reader blob);

#endif
