#include "route/blob.h"

#include "route/digest.h"

#include <openssl/evp.h>
#include <stdio.h>

struct key_text blob_type(struct reader blob)
{
    struct key_text type = {""};
    struct reader name = reader_string(&blob);
    if (name.left && name.left < sizeof type.text)
        memcpy(type.text, name.at, name.left);
    return type;
}

struct key_text blob_fingerprint(struct reader blob)
{
    struct key_text fingerprint = {""};
    unsigned char hash[DIGEST_SHA256_BYTES], text[2 * sizeof hash];
    digest_sha256(blob.at, blob.left, hash);
    EVP_EncodeBlock(text, hash, sizeof hash);
    snprintf(fingerprint.text, sizeof fingerprint.text, "SHA256:%.*s",
             (int)strcspn((char *)text, "="), text);
    return fingerprint;
}

bool blob_certifies(struct reader certificate, struct reader key)
{
    if (!strstr(blob_type(certificate).text, "-cert-v01@"))
        return false;
    reader_string(&certificate);
    reader_string(&certificate); /* the nonce, which the key's own fields follow */
    reader_string(&key);
    return key.left && certificate.left > key.left && memcmp(certificate.at, key.at, key.left) == 0;
}

bool blob_needs_touch(struct reader blob)
{
    return strncmp(blob_type(blob).text, "sk-", 3) == 0;
}

size_t blob_rsa_bits(struct reader blob)
{
    if (!reader_equals(reader_string(&blob), "ssh-rsa"))
        return 0;
    reader_string(&blob);
    struct reader modulus = reader_string(&blob);
    unsigned top = 0;
    while (modulus.left && !top)
        top = reader_u8(&modulus);
    size_t bits = modulus.left * 8;
    for (; top; top >>= 1)
        bits++;
    return MAX(bits, 1);
}
