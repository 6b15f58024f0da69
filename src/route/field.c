#include "route/field.h"

enum field_type { TYPE_NUMBER, TYPE_FLAG, TYPE_TEXT, TYPE_LIST };

#define MEMBER(name) (((hawser_route *)NULL)->name)
#define FIELD(name, group)                                                                         \
    {                                                                                              \
        offsetof(hawser_route, name), sizeof MEMBER(name), TYPE_OF(MEMBER(name)), group            \
    }
// clang-format off
#define TYPE_OF(member) \
    _Generic(member, char *: TYPE_TEXT, struct strings: TYPE_LIST, bool: TYPE_FLAG, \
             default: TYPE_NUMBER)
// clang-format on

static const struct field {
    size_t offset, size;
    enum field_type type;
    enum field_group group;
} fields[] = {
    FIELD(fingerprint, FIELD_OTHER),
    FIELD(name, FIELD_OTHER),
    FIELD(hostname, FIELD_WAY),
    FIELD(port, FIELD_WAY),
    FIELD(user, FIELD_WAY),
    FIELD(proxy_command, FIELD_WAY),
    FIELD(address_family, FIELD_WAY),
    FIELD(bind_address, FIELD_WAY),
    FIELD(bind_interface, FIELD_WAY),
    FIELD(connect_timeout_ms, FIELD_OTHER),
    FIELD(connection_attempts, FIELD_OTHER),
    FIELD(alive_interval_ms, FIELD_WAY),
    FIELD(alive_count_max, FIELD_WAY),
    FIELD(ciphers, FIELD_WAY),
    FIELD(macs, FIELD_WAY),
    FIELD(kex_algorithms, FIELD_WAY),
    FIELD(host_key_algorithms, FIELD_WAY),
    FIELD(pubkey_algorithms, FIELD_WAY),
    FIELD(compression, FIELD_WAY),
    FIELD(rekey_bytes, FIELD_WAY),
    FIELD(rekey_seconds, FIELD_WAY),
    FIELD(required_rsa_bits, FIELD_WAY),
    FIELD(host_key_policy, FIELD_TRUST),
    FIELD(host_key_alias, FIELD_TRUST),
    FIELD(user_known_hosts, FIELD_TRUST),
    FIELD(global_known_hosts, FIELD_TRUST),
    FIELD(pinned_host_keys, FIELD_TRUST),
    FIELD(pinned_key_types, FIELD_OTHER),
    FIELD(revoked_host_keys, FIELD_TRUST),
    FIELD(hash_known_hosts, FIELD_OTHER),
    FIELD(check_host_ip, FIELD_TRUST),
    FIELD(trust_localhost, FIELD_TRUST),
    FIELD(identity_files, FIELD_OTHER),
    FIELD(certificate_files, FIELD_OTHER),
    FIELD(default_identities, FIELD_OTHER),
    FIELD(identity_texts, FIELD_SECRET),
    FIELD(password, FIELD_SECRET),
    FIELD(agent_socket, FIELD_OTHER),
    FIELD(identities_only, FIELD_OTHER),
    FIELD(batch_mode, FIELD_OTHER),
    FIELD(auth_methods, FIELD_WAY),
    FIELD(password_prompts, FIELD_OTHER),
    FIELD(forward_agent_socket, FIELD_WAY),
    FIELD(environment, FIELD_OTHER),
};

static void encode_list(char *const *items, size_t count, struct buffer *out)
{
    buffer_add_u32(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        buffer_add_string(out, items[i], strlen(items[i]));
}

void fields_encode(const hawser_route *route, unsigned groups, struct buffer *out)
{
    static const hawser_route unset;
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        const void *member = (const char *)(field->group & groups ? route : &unset) + field->offset;
        const struct strings *list = member;
        if (field->type == TYPE_TEXT)
            encode_list(member, *(char *const *)member != NULL, out);
        else if (field->type == TYPE_LIST)
            encode_list(list->items, list->count, out);
        else /* Both ends are the same build on the same machine. */
            buffer_add(out, member, field->size);
    }
}

static void decode_field(const struct field *field, void *member, struct reader *reader)
{
    if (field->type == TYPE_FLAG) {
        *(bool *)member = reader_u8(reader) != 0;
    } else if (field->type == TYPE_NUMBER) {
        const void *bytes = reader_bytes(reader, field->size);
        if (bytes)
            memcpy(member, bytes, field->size);
    } else if (field->type == TYPE_TEXT) {
        if (reader_u32(reader))
            *(char **)member = reader_text(reader);
    } else {
        for (uint32_t left = reader_u32(reader); left && !reader->failed; left--)
            if (!strings_take(member, reader_text(reader)))
                reader->failed = true;
    }
}

void fields_decode(hawser_route *route, struct reader *reader)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        decode_field(&fields[i], (char *)route + fields[i].offset, reader);
}

void fields_free(hawser_route *route)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        void *member = (char *)route + fields[i].offset;
        if (fields[i].type == TYPE_TEXT)
            secret_free(*(char **)member);
        else if (fields[i].type == TYPE_LIST)
            strings_free_secret(member);
    }
}
