/* Any text as a destination, a jump host, a pinned host key, a private key and an encoded route. */
#include "route/destination.h"
#include "route/key_text.h"
#include "route/route.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_destination(const char *text, bool jump)
{
    struct destination parsed;
    if (destination_parse(text, jump, &parsed, NULL) == HAWSER_OK) {
        if (host_name_check(parsed.host, NULL) == HAWSER_OK)
            assert(*parsed.host != '-' && !strpbrk(parsed.host, " \t\r\n'\"`$\\;&|<>(){}*?"));
        if (parsed.user && user_name_check(parsed.user, NULL) == HAWSER_OK)
            assert(*parsed.user != '-' && !strpbrk(parsed.user, "\t\r\n'\"`;&|<>(){}*?"));
    }
    destination_free(&parsed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    if (!text)
        return 0;
    read_destination(text, false);
    read_destination(text, true);

    struct strings list = {0};
    struct buffer key = {0};
    key_text_add_pins(&list, &list, text, "pins", NULL);
    key_text_add_private(&list, text, "key", NULL);
    key_text_public(text, &key);
    struct reader reader = reader_of(data, size);
    route_release(route_decode(&reader));
    buffer_free(&key);
    strings_free(&list);
    free(text);
    return 0;
}
