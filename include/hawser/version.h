/* The libraries that Hawser is running with, for bug reports. */
#ifndef HAWSER_VERSION_H
#define HAWSER_VERSION_H

#include <hawser/export.h>

#include <stddef.h>

/* Writes text such as "libssh 0.10.6/openssl/zlib, libuv 1.44.2, OpenSSL 3.0.15", as snprintf
 * would, and returns the length that all of it needs. */
HAWSER_API size_t hawser_library_versions(char *out, size_t out_size);

#endif
