/* JSON lines on standard output. Once the session has begun jansson never fails for lack of
 * memory: the program ends instead. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include <hawser/error.h>

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* A new object with that "type". */
json_t *jsonl_new(const char *type);

/* A string, with any invalid bytes shown as \xNN; null if `text` is NULL. */
void jsonl_text(json_t *object, const char *key, const char *text);
/* Exact bytes: a string if they are UTF-8 without NUL, or else base64 under KEY_base64. */
void jsonl_bytes(json_t *object, const char *key, const void *bytes, size_t size);
void jsonl_integer(json_t *object, const char *key, int64_t value);
void jsonl_bool(json_t *object, const char *key, bool value);
void jsonl_null(json_t *object, const char *key);
/* Milliseconds, to the microsecond. */
void jsonl_ms(json_t *object, const char *key, uint64_t microseconds);
/* "error": {"code", "message", "hop"}, or null if `error` is NULL or HAWSER_OK. */
void jsonl_error(json_t *object, const hawser_error *error);

/* Writes the object as one line, and frees it. */
void jsonl_print(json_t *object);

/* A failure of the whole run: a message, or with `json` an object of type "error". Returns 1. */
int report_failure(bool json, const hawser_error *error);

#endif
