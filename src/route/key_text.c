#include "route/key_text.h"

#include "base/error.h"
#include "base/reader.h"
#include "route/blob.h"
#include "route/digest.h"

#include <stdlib.h>

#define PIN_PREFIX "SHA256:"

enum { PIN_DIGITS = 43 };

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* The length of the line end at `text`. Secret stores that keep one line leave it as \n. */
static size_t line_end(const char *text)
{
    static const char *const ends[] = {"\r\n", "\n", "\r", "\\r\\n", "\\n"};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (strncmp(text, ends[i], strlen(ends[i])) == 0)
            return strlen(ends[i]);
    return 0;
}

hawser_code key_text_add_private(struct strings *keys, const char *text, const char *source,
                                 hawser_error *error)
{
    const char *begin = strstr(text, "-----BEGIN "), *end = strstr(text, "-----END ");
    end = end ? strstr(end, "PRIVATE KEY-----") : NULL;
    if (!begin || !end || end < begin)
        return error_set(error, HAWSER_E_CONFIG,
                         "%s must hold the text of a private key, from its BEGIN line to its END "
                         "line, and not a path",
                         source);
    end += strlen("PRIVATE KEY-----");
    struct buffer key = {.secret = true};
    for (const char *at = begin; at < end;) {
        size_t blanks = strspn(at, " \t"), size = line_end(at + blanks);
        buffer_add(&key, size ? "\n" : at, 1);
        at += size ? blanks + size + strspn(at + blanks + size, " \t") : 1;
        if (!size && blanks > 1)
            at += blanks - 1;
    }
    buffer_add_text(&key, "\n");
    return strings_take(keys, buffer_take(&key)) ? HAWSER_OK : error_no_memory(error);
}

/* A public key begins with its type, whose length makes the base64 begin with AAAA. */
static bool decode_public(const char *word, size_t size, struct buffer *key)
{
    if (strncmp(word, "AAAA", 4) != 0 || !base64_decode(word, size, key))
        return false;
    struct reader reader = reader_of_buffer(key), type = reader_string(&reader);
    return type.left && reader_string(&reader).left;
}

static hawser_code pin_key(struct strings *pins, struct strings *types, const char *word)
{
    struct buffer key = {0};
    hawser_code code = HAWSER_E_CONFIG;
    if (decode_public(word, strlen(word), &key)) {
        struct reader blob = reader_of_buffer(&key);
        key.failed = !strings_add(pins, blob_fingerprint(blob).text) ||
                     !strings_add(types, blob_type(blob).text);
        code = HAWSER_OK;
    }
    if (key.failed)
        code = HAWSER_E_NO_MEMORY;
    buffer_free(&key);
    return code;
}

static hawser_code pin_fingerprint(struct strings *pins, const char *word)
{
    const char *digits = word + strlen(PIN_PREFIX);
    if (strspn(digits, base64_digits) != PIN_DIGITS ||
        (digits[PIN_DIGITS] && !strchr("=.", digits[PIN_DIGITS])))
        return HAWSER_E_CONFIG;
    return strings_take(pins, strndup(word, strlen(PIN_PREFIX) + PIN_DIGITS)) ? HAWSER_OK
                                                                              : HAWSER_E_NO_MEMORY;
}

/* Host names, types and comments around the keys are passed over, so that a line of known_hosts,
 * ssh-keyscan or `ssh-keygen -l` will do. */
static hawser_code pin_line(struct strings *pins, struct strings *types, char *line)
{
    line += strspn(line, " \t");
    if (!*line || *line == '#')
        return HAWSER_OK;
    size_t before = pins->count;
    hawser_code code = *line == '@' ? HAWSER_E_CONFIG : HAWSER_OK;
    for (const char *word; !code && (word = strsep(&line, " \t,\"'"));) {
        if (strncmp(word, PIN_PREFIX, strlen(PIN_PREFIX)) == 0)
            code = pin_fingerprint(pins, word);
        else if (strncmp(word, "AAAA", 4) == 0)
            code = pin_key(pins, types, word);
    }
    return !code && pins->count == before ? HAWSER_E_CONFIG : code;
}

hawser_code key_text_add_pins(struct strings *pins, struct strings *types, const char *text,
                              const char *source, hawser_error *error)
{
    struct strings lines = {0};
    size_t before = pins->count;
    hawser_code code = strings_split(&lines, text, "\r\n") ? HAWSER_OK : HAWSER_E_NO_MEMORY;
    for (size_t i = 0; i < lines.count && !code; i++)
        code = pin_line(pins, types, lines.items[i]);
    strings_free_secret(&lines);
    if (code == HAWSER_E_NO_MEMORY)
        return error_no_memory(error);
    if (code || pins->count == before)
        return error_set(error, HAWSER_E_CONFIG,
                         "each line of %s must hold a public key, as ssh-keyscan prints it, or a "
                         "fingerprint such as SHA256:..., as ssh-keygen -l does",
                         source);
    return HAWSER_OK;
}

/* The layout is in OpenSSH's PROTOCOL.key. */
static bool public_of_private(const char *body, struct buffer *key)
{
    static const char magic[] = "openssh-key-v1";
    struct buffer whole = {.secret = true};
    base64_decode(body, strcspn(body, "-"), &whole);
    struct reader reader = reader_of_buffer(&whole);
    reader_bytes(&reader, sizeof magic);
    reader_string(&reader); /* the cipher */
    reader_string(&reader); /* the key derivation */
    reader_string(&reader); /* its options */
    reader_u32(&reader);    /* how many keys, which is always 1 */
    struct reader first = reader_string(&reader);
    buffer_add(key, first.at, first.left);
    key->failed |= whole.failed;
    buffer_free(&whole);
    return first.left;
}

bool key_text_public(const char *text, struct buffer *key)
{
    static const char header[] = "-----BEGIN OPENSSH PRIVATE KEY-----";
    const char *found = strstr(text, header);
    if (found)
        return public_of_private(found + strlen(header), key);
    found = strstr(text, "-----BEGIN") ? NULL : strstr(text, "AAAA");
    return found && decode_public(found, strcspn(found, " \t\r\n"), key);
}
