/* The one place where a server's status becomes a code and a sentence. */
#include "base/error.h"
#include "sftp/state.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

/* Those from 9 on belong to later drafts, but servers of version 3 send them too. */
static const struct {
    hawser_code code;
    const char *text;
} statuses[] = {
    [SFTP_OK] = {HAWSER_OK, "success"},
    [SFTP_EOF] = {HAWSER_E_IO, "end of file"},
    [SFTP_NO_SUCH_FILE] = {HAWSER_E_NOT_FOUND, "no such file or folder"},
    [SFTP_PERMISSION_DENIED] = {HAWSER_E_PERMISSION, "permission denied"},
    [SFTP_FAILURE] = {HAWSER_E_IO, "the server failed, and gave no reason"},
    [SFTP_BAD_MESSAGE] = {HAWSER_E_IO, "the name is too long, or the request is invalid there"},
    [SFTP_NO_CONNECTION] = {HAWSER_E_IO, "the server has no connection to its storage"},
    [SFTP_CONNECTION_LOST] = {HAWSER_E_IO, "the server lost the connection to its storage"},
    [SFTP_UNSUPPORTED] = {HAWSER_E_UNSUPPORTED, "the server does not support that"},
    [9] = {HAWSER_E_IO, "invalid handle"},
    [10] = {HAWSER_E_NOT_FOUND, "no such folder"},
    [11] = {HAWSER_E_EXISTS, "it already exists"},
    [12] = {HAWSER_E_PERMISSION, "the file system is read-only"},
    [13] = {HAWSER_E_IO, "no medium"},
    [14] = {HAWSER_E_NO_SPACE, "no space left on the disk"},
    [15] = {HAWSER_E_NO_SPACE, "the quota is used up"},
    [16] = {HAWSER_E_IO, "unknown user or group"},
    [17] = {HAWSER_E_IO, "it is locked"},
    [18] = {HAWSER_E_EXISTS, "the folder is not empty"},
    [19] = {HAWSER_E_NOT_FOUND, "not a folder"},
};

/* Version 3 has no status for these, so servers that tell at all do it in the text. */
static const struct {
    const char *ending;
    hawser_code code;
} endings[] = {
    {"no space left on device", HAWSER_E_NO_SPACE},
    {"quota exceeded", HAWSER_E_NO_SPACE},
    {"file exists", HAWSER_E_EXISTS},
    {"already exists", HAWSER_E_EXISTS},
    {"directory not empty", HAWSER_E_EXISTS},
    {"permission denied", HAWSER_E_PERMISSION},
    {"read-only file system", HAWSER_E_PERMISSION},
};

/* Texts that add nothing to their status. */
static const char *const stock_texts[] = {
    "Failure",           "No such file", "No such file or directory", "file does not exist",
    "Permission denied", "Bad message",  "Operation unsupported",     "End of file",
};

static bool ends_with(struct reader text, const char *ending)
{
    size_t size = strlen(ending);
    return text.left >= size &&
           strncasecmp((const char *)text.at + text.left - size, ending, size) == 0;
}

hawser_code sftp_status_code(uint32_t status, struct reader message)
{
    for (size_t i = 0; status == SFTP_FAILURE && i < COUNT_OF(endings); i++)
        if (ends_with(message, endings[i].ending))
            return endings[i].code;
    return status < COUNT_OF(statuses) ? statuses[status].code : HAWSER_E_IO;
}

enum sftp_status sftp_code_status(hawser_code code)
{
    for (enum sftp_status status = SFTP_OK; status <= SFTP_UNSUPPORTED; status++)
        if (statuses[status].code == code && code != HAWSER_E_IO)
            return status;
    return SFTP_FAILURE;
}

static bool is_telling(struct reader message)
{
    for (size_t i = 0; i < COUNT_OF(stock_texts); i++)
        if (message.left == strlen(stock_texts[i]) && ends_with(message, stock_texts[i]))
            return false;
    return message.left != 0;
}

static void describe(const struct sftp_reply *reply, char *cause, size_t size)
{
    int quoted = (int)MIN(reply->message.left, SFTP_QUOTED_BYTES);
    const char *message = (const char *)reply->message.at;
    bool known = reply->status < COUNT_OF(statuses);
    if (reply->code == HAWSER_E_LIMIT)
        snprintf(cause, size, "a path may have at most %d bytes", SFTP_MAX_PATH_BYTES);
    else if (!is_telling(reply->message) && known)
        snprintf(cause, size, "%s", statuses[reply->status].text);
    else if (!is_telling(reply->message))
        snprintf(cause, size, "the server failed with status %u", reply->status);
    else if (known && reply->status != SFTP_FAILURE)
        snprintf(cause, size, "%s (%.*s)", statuses[reply->status].text, quoted, message);
    else
        snprintf(cause, size, "the server says \"%.*s\"", quoted, message);
}

hawser_code sftp_reply_error(const struct sftp_reply *reply, hawser_error *error,
                             const char *format, ...)
{
    if (reply->lost)
        return error_copy(error, sftp_session_error(reply->session));
    char action[4096], cause[SFTP_QUOTED_BYTES + 100];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    describe(reply, cause, sizeof cause);
    return error_at(error, reply->code, HAWSER_SCOPE_REQUEST, sftp_session_host(reply->session),
                    "%s: %s", action, cause);
}
