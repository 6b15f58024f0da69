#include "json.h"

#include "output.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

json_t *jsonl_new(const char *type)
{
    json_t *object = json_object();
    jsonl_text(object, "type", type);
    return object;
}

void jsonl_text(json_t *object, const char *key, const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (text && !value) {
        size_t room = hawser_printable(NULL, 0, text, strlen(text)) + 1;
        char *shown = must(malloc(room));
        hawser_printable(shown, room, text, strlen(text));
        value = json_string(shown);
        free(shown);
    }
    json_object_set_new(object, key, value);
}

static json_t *base64(const unsigned char *bytes, size_t size)
{
    const size_t step = (size_t)3 << 20; /* whole groups, and few enough for an int */
    unsigned char *text = must(malloc(size / 3 * 4 + 5));
    size_t length = 0;
    for (size_t at = 0; at < size; at += step)
        length += (size_t)EVP_EncodeBlock(text + length, bytes + at, (int)MIN(step, size - at));
    json_t *value = json_stringn_nocheck((const char *)text, length);
    free(text);
    return value;
}

void jsonl_bytes(json_t *object, const char *key, const void *bytes, size_t size)
{
    if (!size)
        bytes = "";
    json_t *value = memchr(bytes, 0, size) ? NULL : json_stringn(bytes, size);
    char name[64];
    (void)snprintf(name, sizeof name, "%s%s", key, value ? "" : "_base64");
    json_object_set_new(object, name, value ? value : base64(bytes, size));
}

void jsonl_integer(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

void jsonl_bool(json_t *object, const char *key, bool value)
{
    json_object_set_new(object, key, json_boolean(value));
}

void jsonl_null(json_t *object, const char *key)
{
    json_object_set_new(object, key, json_null());
}

void jsonl_ms(json_t *object, const char *key, uint64_t microseconds)
{
    json_object_set_new(object, key, json_real((double)microseconds / 1000));
}

void jsonl_error(json_t *object, const hawser_error *error)
{
    json_t *value = json_null();
    if (error && error->code != HAWSER_OK) {
        value = json_object();
        jsonl_text(value, "code", hawser_code_name(error->code));
        jsonl_text(value, "message", error->message);
        jsonl_text(value, "hop", error->hop[0] ? error->hop : NULL);
    }
    json_object_set_new(object, "error", value);
}

static int write_piece(const char *bytes, size_t size, void *unused)
{
    (void)unused;
    output_write(1, bytes, size);
    return 0;
}

void jsonl_print(json_t *object)
{
    json_dump_callback(object, write_piece, NULL, JSON_REAL_PRECISION(15));
    output_write(1, "\n", 1);
    json_decref(object);
}

int report_failure(bool json, const hawser_error *error)
{
    if (json) {
        json_t *object = jsonl_new("error");
        jsonl_error(object, error);
        jsonl_print(object);
    } else {
        say_error("%s", error->message);
    }
    return EXIT_FAILURE;
}
