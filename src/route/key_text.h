/* Keys as text, in the ways that people paste and save them. */
#ifndef ROUTE_KEY_TEXT_H
#define ROUTE_KEY_TEXT_H

#include "base/buffer.h"
#include "route/strings.h"

#include <hawser/error.h>

/* Adds a private key's text with plain line ends. `source` names it in an error. */
hawser_code key_text_add_private(struct strings *keys, const char *text, const char *source,
                                 hawser_error *error);

/* Adds the fingerprint of each public key or fingerprint in `text`, and the type of each key. */
hawser_code key_text_add_pins(struct strings *pins, struct strings *types, const char *text,
                              const char *source, hawser_error *error);

/* Adds the public key (RFC 4253 section 6.6) that a file's text shows without a passphrase: that
 * of an OpenSSH private key, a public key or a certificate. False if it shows none. */
bool key_text_public(const char *text, struct buffer *key);

#endif
