/* libcrypto's hashes and base64, without the start-up of its providers. */
#ifndef ROUTE_DIGEST_H
#define ROUTE_DIGEST_H

#include "base/buffer.h"

enum { DIGEST_SHA1_BYTES = 20, DIGEST_SHA256_BYTES = 32 };

void digest_sha1(const void *bytes, size_t size, unsigned char out[DIGEST_SHA1_BYTES]);
void digest_sha256(const void *bytes, size_t size, unsigned char out[DIGEST_SHA256_BYTES]);

void base64_encode(const void *bytes, size_t size, struct buffer *out);
/* Adds the decoded bytes, skipping white space. False if the text is not base64, or `out` failed.
 */
bool base64_decode(const char *text, size_t size, struct buffer *out);

#endif
