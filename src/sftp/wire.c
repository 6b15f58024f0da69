#include "sftp/wire.h"

#include "sftp/session.h"

enum { KNOWN_ATTRS = HAWSER_ATTR_SIZE | HAWSER_ATTR_OWNER | HAWSER_ATTR_MODE | HAWSER_ATTR_TIMES };
static const uint32_t extended_attrs = 0x80000000;

static const struct {
    unsigned extension;
    const char *name, *revision;
} extensions[] = {
    {SFTP_HAS_POSIX_RENAME, "posix-rename@openssh.com", "1"},
    {SFTP_HAS_STATVFS, "statvfs@openssh.com", "2"},
    {SFTP_HAS_FSYNC, "fsync@openssh.com", "1"},
    {SFTP_HAS_LSETSTAT, "lsetstat@openssh.com", "1"},
    {SFTP_HAS_LIMITS, "limits@openssh.com", "1"},
    {SFTP_HAS_EXPAND_PATH, "expand-path@openssh.com", "1"},
    {SFTP_HAS_VERSIONS, "versions", NULL},
};

void wire_add_attrs(struct buffer *message, const hawser_attrs *attrs)
{
    uint32_t has = attrs ? attrs->has & KNOWN_ATTRS : 0;
    buffer_add_u32(message, has);
    if (has & HAWSER_ATTR_SIZE)
        buffer_add_u64(message, attrs->size_bytes);
    if (has & HAWSER_ATTR_OWNER) {
        buffer_add_u32(message, attrs->uid);
        buffer_add_u32(message, attrs->gid);
    }
    if (has & HAWSER_ATTR_MODE)
        buffer_add_u32(message, attrs->mode);
    if (has & HAWSER_ATTR_TIMES) {
        buffer_add_u32(message, attrs->atime);
        buffer_add_u32(message, attrs->mtime);
    }
}

hawser_attrs wire_attrs(struct reader *reader)
{
    uint32_t has = reader_u32(reader);
    hawser_attrs attrs = {.has = has & KNOWN_ATTRS};
    if (has & HAWSER_ATTR_SIZE)
        attrs.size_bytes = reader_u64(reader);
    if (has & HAWSER_ATTR_OWNER) {
        attrs.uid = reader_u32(reader);
        attrs.gid = reader_u32(reader);
    }
    if (has & HAWSER_ATTR_MODE)
        attrs.mode = reader_u32(reader);
    if (has & HAWSER_ATTR_TIMES) {
        attrs.atime = reader_u32(reader);
        attrs.mtime = reader_u32(reader);
    }
    for (uint32_t pairs = has & extended_attrs ? reader_u32(reader) : 0; pairs && !reader->failed;
         pairs--) {
        reader_string(reader);
        reader_string(reader);
    }
    return attrs;
}

const char *wire_extension_name(unsigned extension)
{
    size_t i = 0;
    while (extensions[i].extension != extension)
        i++;
    return extensions[i].name;
}

unsigned wire_extension(struct reader name, struct reader revision)
{
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (reader_equals(name, extensions[i].name) &&
            (!extensions[i].revision || reader_equals(revision, extensions[i].revision)))
            return extensions[i].extension;
    return 0;
}
