/* Public keys as blobs (RFC 4253 section 6.6). */
#ifndef ROUTE_BLOB_H
#define ROUTE_BLOB_H

#include "base/reader.h"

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
