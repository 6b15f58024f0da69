#include <hawser/version.h>

#include <libssh/libssh.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <uv.h>

size_t hawser_library_versions(char *out, size_t out_size)
{
    return (size_t)snprintf(out, out_size, "libssh %s, libuv %s, OpenSSL %s", ssh_version(0),
                            uv_version_string(), OpenSSL_version(OPENSSL_VERSION_STRING));
}
