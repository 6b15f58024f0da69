/* A rule or an address either is refused with a message, or survives being printed and reread. */
#include "tunnel/spec.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_target(const struct endpoint *target)
{
    assert(target->name[0] && (target->kind == ENDPOINT_PATH) == !target->port);
    bool needs_quoting = strpbrk(target->name, target->port ? "[]\\$ " : "[]\\$ :");
    struct endpoint again;
    if (!needs_quoting) {
        hawser_code code = endpoint_parse(endpoint_text(target).text, false, &again, NULL);
        assert(code == HAWSER_OK && endpoint_equals(target, &again));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    for (const char *kind = "LRD"; text && *kind; kind++) {
        struct spec spec;
        hawser_error error = {0};
        if (spec_parse((hawser_rule){(hawser_rule_kind)*kind, text}, &spec, &error))
            assert(error.message[0]);
        else if (spec.target.kind == ENDPOINT_NONE)
            assert(*kind != 'L');
        else
            check_target(&spec.target);
    }
    struct endpoint endpoint;
    if (endpoint_parse(text, false, &endpoint, NULL) == HAWSER_OK)
        check_target(&endpoint);
    free(text);
    return 0;
}
