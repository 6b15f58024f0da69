/* UTF-8, whatever the process's locale. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* Decodes one character (RFC 3629), and returns its length; 0 if invalid or cut short. */
size_t utf8_decode(const void *bytes, size_t size, uint32_t *character);

#endif
