/* Any bytes from the pool's socket: they split into messages, and each body that a decoder accepts
 * encodes to the same bytes again. The first byte is the size of the pieces that they arrive in. */
#include "route/route.h"
#include "share/wire.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

union value {
    hawser_client_options options;
    hawser_pool_info pool;
    hawser_connection_info connection;
    hawser_error error;
    struct channel_spec spec;
    struct channel_wishes wishes;
    struct {
        struct channel_facts facts;
        hawser_error why;
    };
};

static bool code(struct codec *codec, enum message_type type, union value *value)
{
    if (type == MESSAGE_HELLO)
        code_options(codec, &value->options);
    else if (type == MESSAGE_REPORT)
        code_pool_info(codec, &value->pool);
    else if (type == MESSAGE_CONNECTION)
        code_connection_info(codec, &value->connection);
    else if (type == MESSAGE_FAILURE)
        code_error(codec, &value->error);
    else if (type == MESSAGE_OPEN)
        code_spec(codec, &value->spec);
    else if (type == MESSAGE_WISHES)
        code_wishes(codec, &value->wishes);
    else if (type == MESSAGE_FACTS)
        code_facts(codec, &value->facts, &value->why);
    else
        return false;
    return true;
}

static void decode(struct message *message)
{
    if (message->body.left != message->bytes->size)
        abort();
    if (message->type == MESSAGE_ROUTE)
        route_release(route_decode(&message->body));
    union value value;
    memset(&value, 0, sizeof value);
    struct codec in = codec_reading(message->body), out = {0};
    if (code(&in, message->type, &value) && codec_whole(&in) && code(&out, message->type, &value) &&
        (out.out.size != message->body.left ||
         memcmp(out.out.data, message->body.at, out.out.size) != 0))
        abort();
    buffer_free(&in.out);
    buffer_free(&out.out);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static int ends[2] = {-1, -1};
    if (!size || (ends[0] < 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0))
        return 0;
    struct wire wire = {.fd = ends[0]};
    size_t piece = bytes[0] ? bytes[0] : 16 * KIB;
    for (size_t at = 1; at < size && !wire.broken; at += piece) {
        if (write(ends[1], bytes + at, MIN(piece, size - at)) < 0)
            abort();
        wire.readable = true;
        for (struct message message; wire_receive(&wire, &message);)
            decode(&message);
    }
    while (recv(ends[0], wire.staging, sizeof wire.staging, MSG_DONTWAIT) > 0) {
    }
    wire_clear(&wire);
    return 0;
}
