/* The first use of an EVP digest loads OpenSSL 3's configuration and providers, which takes as long
 * as the rest of a command on a pooled connection. The older calls load nothing. */
#define OPENSSL_API_COMPAT 10101

#include "route/digest.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

void digest_sha1(const void *bytes, size_t size, unsigned char out[DIGEST_SHA1_BYTES])
{
    SHA_CTX state;
    SHA1_Init(&state);
    SHA1_Update(&state, bytes, size);
    SHA1_Final(out, &state);
}

void digest_sha256(const void *bytes, size_t size, unsigned char out[DIGEST_SHA256_BYTES])
{
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, bytes, size);
    SHA256_Final(out, &state);
    explicit_bzero(&state, sizeof state);
}

void base64_encode(const void *bytes, size_t size, struct buffer *out)
{
    unsigned char *text = buffer_extend(out, (size + 2) / 3 * 4);
    if (text)
        EVP_EncodeBlock(text, bytes, (int)size);
}

bool base64_decode(const char *text, size_t size, struct buffer *out)
{
    if (size > INT_MAX)
        return false;
    size_t before = out->size;
    unsigned char *room = buffer_extend(out, size + 3);
    EVP_ENCODE_CTX *state = room ? EVP_ENCODE_CTX_new() : NULL;
    if (!state) {
        out->failed = true;
        return false;
    }
    int most = 0, rest = 0;
    EVP_DecodeInit(state);
    bool good = EVP_DecodeUpdate(state, room, &most, (const unsigned char *)text, (int)size) >= 0 &&
                EVP_DecodeFinal(state, room + most, &rest) >= 0;
    EVP_ENCODE_CTX_free(state);
    buffer_truncate(out, before + (good ? (size_t)most + (size_t)rest : 0));
    return good;
}
