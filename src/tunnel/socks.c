#include "tunnel/socks.h"

#include "base/reader.h"

#include <arpa/inet.h>

enum { COMMAND_CONNECT = 1, METHOD_NONE = 0, METHOD_UNACCEPTABLE = 0xff };
enum { ADDRESS_IPV4 = 1, ADDRESS_NAME = 3, ADDRESS_IPV6 = 4 };

/* RFC 1928 section 6. */
enum reply {
    REPLY_SUCCEEDED = 0,
    REPLY_FAILURE = 1,
    REPLY_NOT_ALLOWED = 2,
    REPLY_UNREACHABLE = 4,
    REPLY_REFUSED = 5,
    REPLY_BAD_COMMAND = 7,
    REPLY_BAD_ADDRESS = 8,
};

enum { SOCKS4_GRANTED = 90, SOCKS4_REJECTED = 91 };

/* One message being read. */
struct message {
    struct socks *socks;
    struct reader reader;
    struct byte_queue *output;
    struct endpoint *target;
};

/* SSH does not tell which address the server connected from, so both forms give 0.0.0.0:0. */
static bool add_reply(const struct socks *socks, enum reply reply, struct byte_queue *output)
{
    const uint8_t four[8] = {0, reply == REPLY_SUCCEEDED ? SOCKS4_GRANTED : SOCKS4_REJECTED};
    const uint8_t five[10] = {5, (uint8_t)reply, 0, ADDRESS_IPV4};
    return socks->version == 4 ? byte_queue_add(output, four, sizeof four)
                               : byte_queue_add(output, five, sizeof five);
}

static enum socks_step give_up(struct message *message, const char *fault)
{
    message->socks->fault = fault;
    return SOCKS_FAILED;
}

static enum socks_step refuse(struct message *message, enum reply reply, const char *fault)
{
    add_reply(message->socks, reply, message->output);
    return give_up(message, fault);
}

static enum socks_step accept_request(struct message *message, uint8_t command, struct reader name,
                                      uint16_t port)
{
    if (command != COMMAND_CONNECT)
        return refuse(message, REPLY_BAD_COMMAND, "asked for BIND or UDP, which SSH cannot carry");
    bool valid = name.left > 0 && port != 0;
    for (size_t i = 0; i < name.left; i++)
        valid &= name.at[i] > ' ' && name.at[i] != 0x7f;
    if (!valid)
        return refuse(message, REPLY_FAILURE, "named no valid host and port");
    *message->target = (struct endpoint){.kind = ENDPOINT_HOST, .port = port};
    memcpy(message->target->name, name.at, name.left);
    return SOCKS_DONE;
}

static struct reader address_text(int family, const void *address, char text[INET6_ADDRSTRLEN])
{
    inet_ntop(family, address, text, INET6_ADDRSTRLEN);
    return reader_of(text, strlen(text));
}

/* Text that ends with NUL. False if it is too long. */
static bool read_terminated(struct reader *reader, struct reader *text)
{
    size_t size = reader->failed ? 0 : strnlen((const char *)reader->at, reader->left);
    *text = reader_of(reader_bytes(reader, size + 1), size);
    return size < ENDPOINT_NAME_BYTES;
}

static enum socks_step read_request_4(struct message *message)
{
    struct reader *reader = &message->reader;
    uint8_t command = reader_u8(reader);
    uint16_t port = reader_u16(reader);
    uint32_t address = reader_u32(reader);
    bool named = address > 0 && address <= 0xff; /* 0.0.0.x marks SOCKS 4a */
    struct reader user;
    struct reader name;
    if (!read_terminated(reader, &user) || (named && !read_terminated(reader, &name)))
        return refuse(message, REPLY_FAILURE, "sent a name of more than 255 bytes");
    if (reader->failed)
        return SOCKS_MORE;
    char text[INET6_ADDRSTRLEN];
    if (!named)
        name = address_text(AF_INET, &(uint32_t){htonl(address)}, text);
    return accept_request(message, command, name, port);
}

static enum socks_step read_methods(struct message *message)
{
    uint8_t count = reader_u8(&message->reader);
    const void *methods = reader_bytes(&message->reader, count);
    if (message->reader.failed)
        return SOCKS_MORE;
    bool agreed = memchr(methods, METHOD_NONE, count) != NULL;
    const uint8_t choice[] = {5, agreed ? METHOD_NONE : METHOD_UNACCEPTABLE};
    if (!byte_queue_add(message->output, choice, sizeof choice))
        return give_up(message, "could not be answered, for lack of memory");
    message->socks->version = 5;
    return agreed ? SOCKS_MORE : give_up(message, "insists on authenticating; give it no password");
}

static enum socks_step read_request_5(struct message *message)
{
    struct reader *reader = &message->reader;
    uint8_t command = reader_u8(reader);
    reader_u8(reader); /* reserved */
    uint8_t type = reader_u8(reader);
    if (!reader->failed && type != ADDRESS_IPV4 && type != ADDRESS_IPV6 && type != ADDRESS_NAME)
        return refuse(message, REPLY_BAD_ADDRESS, "sent an unknown type of address");
    size_t size = type == ADDRESS_IPV4 ? 4 : 16;
    if (type == ADDRESS_NAME)
        size = reader_u8(reader);
    struct reader name = reader_of(reader_bytes(reader, size), size);
    uint16_t port = reader_u16(reader);
    if (reader->failed)
        return SOCKS_MORE;
    char text[INET6_ADDRSTRLEN];
    struct in6_addr aligned;
    if (type != ADDRESS_NAME)
        name = address_text(type == ADDRESS_IPV4 ? AF_INET : AF_INET6,
                            memcpy(&aligned, name.at, size), text);
    return accept_request(message, command, name, port);
}

static enum socks_step read_message(struct message *message)
{
    uint8_t version = reader_u8(&message->reader);
    if (message->reader.failed)
        return SOCKS_MORE;
    if (version == 5)
        return message->socks->version == 5 ? read_request_5(message) : read_methods(message);
    if (version != 4 || message->socks->version == 5)
        return give_up(message, "does not speak SOCKS; is it set up for an HTTP proxy?");
    message->socks->version = 4;
    return read_request_4(message);
}

enum socks_step socks_read(struct socks *socks, struct byte_queue *input, struct byte_queue *output,
                           struct endpoint *target)
{
    for (;;) {
        uint8_t bytes[SOCKS_MAX_MESSAGE_BYTES];
        size_t size = byte_queue_peek(input, bytes, sizeof bytes);
        struct message message = {socks, reader_of(bytes, size), output, target};
        enum socks_step step = read_message(&message);
        if (message.reader.failed)
            return step;
        byte_queue_consume(input, size - message.reader.left);
        if (step != SOCKS_MORE)
            return step;
    }
}

bool socks_answer(const struct socks *socks, hawser_code outcome, struct byte_queue *output)
{
    switch (outcome) {
    case HAWSER_OK:
        return add_reply(socks, REPLY_SUCCEEDED, output);
    case HAWSER_E_PERMISSION:
        return add_reply(socks, REPLY_NOT_ALLOWED, output);
    case HAWSER_E_RESOLVE:
    case HAWSER_E_TIMEOUT:
        return add_reply(socks, REPLY_UNREACHABLE, output);
    case HAWSER_E_REFUSED:
    case HAWSER_E_CONNECT:
        return add_reply(socks, REPLY_REFUSED, output);
    default:
        return add_reply(socks, REPLY_FAILURE, output);
    }
}
