#include "host_list.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *count(void *user, const char *name)
{
    assert(*name && strlen(name) <= MAX_HOST_BYTES);
    return ++*(size_t *)user > 1000 ? "enough" : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *list = strndup((const char *)data, size);
    size_t names = 0;
    host_list_expand(list, count, &names);
    free(list);
    return 0;
}
