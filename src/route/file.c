#include "route/file.h"

#include "base/error.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool config_file_insert(struct config_file *file, size_t index, struct directive *directive)
{
    if (directive->setting == SET_IGNORED)
        return true;
    if (file->count == file->capacity) {
        size_t capacity = MAX(16, 2 * file->capacity);
        struct directive *grown = reallocarray(file->directives, capacity, sizeof *grown);
        if (!grown) {
            strings_free(&directive->values);
            return false;
        }
        file->directives = grown;
        file->capacity = capacity;
    }
    struct directive *place = file->directives + index;
    memmove(place + 1, place, (file->count++ - index) * sizeof *place);
    *place = *directive;
    return true;
}

hawser_code config_file_parse(struct config_file *file, char *text, size_t size,
                              hawser_error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strlen(text) != size)
        return error_set(error, HAWSER_E_CONFIG, "%s is not plain text; save it as UTF-8",
                         file->path);
    for (unsigned number = 1; *text; number++) {
        /* On any line, since files that each begin with one get joined. */
        if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
            text += strlen(byte_order_mark);
        char *end = text + strcspn(text, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        struct directive directive = {.file = file->path, .line = number};
        hawser_code code = directive_parse(text, &directive, error);
        if (code)
            return directive_blame(&directive, code, error);
        if (!config_file_insert(file, file->count, &directive))
            return error_no_memory(error);
        text = next;
    }
    return HAWSER_OK;
}

/* Debian's ssh allows writing by a group that is the user's alone, as its default umask does. */
static bool is_private_group(gid_t id, const char *user)
{
    char room[4 * KIB];
    struct group entry, *found = NULL;
    getgrgid_r(id, &entry, room, sizeof room, &found);
    return found && user && strcmp(entry.gr_name, user) == 0 &&
           (!entry.gr_mem[0] || (!entry.gr_mem[1] && strcmp(entry.gr_mem[0], user) == 0));
}

static bool is_exposed(const struct stat *status, const char *user)
{
    return (status->st_uid != 0 && status->st_uid != getuid()) || (status->st_mode & S_IWOTH) ||
           ((status->st_mode & S_IWGRP) && !is_private_group(status->st_gid, user));
}

/* Returns 0 or an errno value. A folder, which an Include may match, is empty as for ssh. */
static int read_text(struct config_file *file, const char *user, struct buffer *text)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return errno;
    struct stat status;
    int number = fstat(fd, &status) == 0 ? 0 : errno;
    if (!number && !S_ISDIR(status.st_mode)) {
        number = read_whole(fd, CONFIG_FILE_MAX_BYTES, text);
        file->exposed = text->size && is_exposed(&status, user);
    }
    close(fd);
    return number;
}

hawser_code config_file_read(struct config_file *file, const char *path, const char *user,
                             hawser_error *error)
{
    if (!(file->path = strdup(path)))
        return error_no_memory(error);
    struct buffer text = {0};
    hawser_code code = HAWSER_OK;
    int number = read_text(file, user, &text);
    if (number == ENOENT || number == ENOTDIR)
        file->missing = true;
    else if (number == EFBIG)
        code = error_set(error, HAWSER_E_LIMIT, "%s is over %d bytes long", path,
                         CONFIG_FILE_MAX_BYTES);
    else if (number)
        code = error_system(error, number, "cannot read %s", path);
    else if (text.size)
        code = config_file_parse(file, text.data, text.size, error);
    buffer_free(&text);
    return code;
}

void config_file_free(struct config_file *file)
{
    for (size_t i = 0; i < file->count; i++)
        strings_free(&file->directives[i].values);
    free(file->directives);
    free(file->path);
    *file = (struct config_file){0};
}
