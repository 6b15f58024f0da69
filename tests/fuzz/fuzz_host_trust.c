/* The same bytes as a known_hosts file, as RevokedHostKeys and as a key's blob. */
#include "connection/login/keys.h"
#include "connection/login/known_hosts.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned char key[] = {0, 0, 0, 1, 't', 0, 0, 0, 3, 'k', 'e', 'y'};
    struct reader input = reader_of(data, size);
    struct host_search search = {.name = "[web]:2222", .key = reader_of(key, sizeof key)};
    struct buffer text = {0};
    buffer_add(&text, data, size);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        bool kept = known_hosts_consider(&search, line, (struct place){"file", 1});
        assert(kept);
    }
    assert(!search.same.path || search.types.size);
    buffer_free(&search.types);
    buffer_free(&text);

    revocations_check(input, search.key);
    blob_certifies(input, search.key);
    assert(blob_rsa_bits(input) <= 8 * size);
    return 0;
}
