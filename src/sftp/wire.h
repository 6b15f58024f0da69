/* The numbers and shared structures of SFTP version 3. */
#ifndef SFTP_WIRE_H
#define SFTP_WIRE_H

#include "base/buffer.h"
#include "base/reader.h"

#include <hawser/sftp.h>

enum { WIRE_PROTOCOL_VERSION = 3 };

/* Section 3 of the draft. */
enum wire_type {
    WIRE_INIT = 1,
    WIRE_VERSION,
    WIRE_OPEN,
    WIRE_CLOSE,
    WIRE_READ,
    WIRE_WRITE,
    WIRE_LSTAT,
    WIRE_FSTAT,
    WIRE_SETSTAT,
    WIRE_FSETSTAT,
    WIRE_OPENDIR,
    WIRE_READDIR,
    WIRE_REMOVE,
    WIRE_MKDIR,
    WIRE_RMDIR,
    WIRE_REALPATH,
    WIRE_STAT,
    WIRE_RENAME,
    WIRE_READLINK,
    WIRE_SYMLINK,
    WIRE_STATUS = 101,
    WIRE_HANDLE,
    WIRE_DATA,
    WIRE_NAME,
    WIRE_ATTRS,
    WIRE_EXTENDED = 200,
    WIRE_EXTENDED_REPLY,
};

/* What a request takes for an answer, besides a status that reports a failure. */
enum wire_answer {
    ANSWER_STATUS,
    ANSWER_HANDLE,
    ANSWER_DATA,
    ANSWER_ATTRS,
    ANSWER_PATH,
    ANSWER_NAMES,
    ANSWER_SPACE,
    ANSWER_LIMITS,
};

/* NULL stands for no attributes. */
void wire_add_attrs(struct buffer *message, const hawser_attrs *attrs);
hawser_attrs wire_attrs(struct reader *reader);

const char *wire_extension_name(unsigned extension);
/* The sftp_extension that a VERSION message offers with this pair, or 0. */
unsigned wire_extension(struct reader name, struct reader revision);

#endif
