/* Reading private keys, and unlocking each one once for all logins. */
#include "connection/login/local.h"

#include "base/error.h"
#include "route/key_text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Long enough for the other hosts of one run not to ask again. */
enum { DECLINED_FOR_MS = 60 * 1000, MAX_KEY_FILE_BYTES = 256 * 1024 };

struct key_text memory_key_label(size_t index)
{
    struct key_text label;
    snprintf(label.text, sizeof label.text, "(number %zu in memory)", index + 1);
    return label;
}

static hawser_code fail_reading(struct call *call, const char *path, int number)
{
    hawser_code code = error_system(&call->error, number, "cannot read %s", path);
    if (code == HAWSER_E_NOT_FOUND || is_shortage(number))
        return code;
    return call->error.code = HAWSER_E_AUTH;
}

static hawser_code read_path(struct call *call, const char *path, struct buffer *text)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), number;
    if (fd < 0)
        return fail_reading(call, path, errno);
    hawser_code code;
    do {
        code = wait_for(fd, POLLIN, (struct patience){call->cancel_fd});
        number = code ? 0 : read_whole(fd, MAX_KEY_FILE_BYTES, text);
    } while (number == EAGAIN);
    close(fd);
    return code ? local_wait_failed(call, code) : number ? fail_reading(call, path, number) : code;
}

/* As from `-i <(...)`. */
static hawser_code read_pipe(struct local *local, struct call *call, const char *path,
                             struct buffer *text)
{
    struct turn turn;
    hawser_code code = turn_take(local, call, &turn, path);
    if (code)
        return code;
    const char *kept = memo_find(local, MEMO_PIPED_FILE, path);
    if (kept)
        buffer_add_text(text, kept);
    else
        code = read_path(call, path, text);
    if (!code &&
        (text->failed || (!kept && !memo_add(local, MEMO_PIPED_FILE, path, text->data, 0))))
        code = error_no_memory(&call->error);
    turn_end(local, &turn);
    return code;
}

/* libssh takes a key only with plain line ends. */
static hawser_code tidy_private_key(struct call *call, const char *path, struct buffer *text)
{
    struct strings tidy = {0};
    hawser_code code = key_text_add_private(&tidy, text->data, path, &call->error);
    if (code)
        return code == HAWSER_E_CONFIG
                   ? error_set(&call->error, HAWSER_E_AUTH, "key %s is cut short", path)
                   : code;
    buffer_free(text);
    buffer_add_text(text, tidy.items[0]);
    strings_free_secret(&tidy);
    return text->failed ? error_no_memory(&call->error) : HAWSER_OK;
}

hawser_code key_file_read(struct local *local, struct call *call, const char *path,
                          struct buffer *text)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_reading(call, path, errno);
    hawser_code code =
        S_ISFIFO(status.st_mode) ? read_pipe(local, call, path, text) : read_path(call, path, text);
    if (code || !text->size || !strstr(text->data, "PRIVATE KEY"))
        return code;
    if (S_ISREG(status.st_mode) && status.st_uid == getuid() && (status.st_mode & 077))
        return error_set(&call->error, HAWSER_E_AUTH,
                         "key %s is ignored because others have permission to read it (mode %03o); "
                         "run chmod 600 on it",
                         path, status.st_mode & 0777);
    return tidy_private_key(call, path, text);
}

/* Without this, libcrypto would ask on the terminal. */
static int note_locked(const char *prompt, char *out, size_t size, int echo, int verify,
                       void *locked)
{
    (void)prompt, (void)out, (void)size, (void)echo, (void)verify;
    *(bool *)locked = true;
    return SSH_ERROR;
}

static bool is_encrypted(const char *text, struct buffer *blob)
{
    bool locked = false;
    ssh_key key = NULL;
    if (ssh_pki_import_privkey_base64(text, NULL, note_locked, &locked, &key) == SSH_OK && blob)
        blob_from_key(key, blob);
    ssh_key_free(key);
    return locked;
}

bool private_key_inspect(struct local *local, const char *text, struct buffer *blob)
{
    const char *plain = memo_find(local, MEMO_PLAIN_KEY, text);
    bool shown = key_text_public(text, blob);
    return is_encrypted(plain ? plain : text, shown ? NULL : blob) &&
           !memo_find(local, MEMO_PASSPHRASE, text);
}

/* HAWSER_E_INVALID if the passphrase is wrong. */
static hawser_code decrypt(struct local *local, struct call *call, const char *text,
                           const char *passphrase)
{
    ssh_key key = NULL;
    char *plain = NULL;
    if (ssh_pki_import_privkey_base64(text, passphrase, NULL, NULL, &key) != SSH_OK)
        return HAWSER_E_INVALID;
    /* The plain text spares each login the slow key derivation. libssh 0.10 cannot write out an
     * RSA key that it has read in OpenSSH's format, which leaves only the passphrase. */
    bool kept = (ssh_pki_export_privkey_base64(key, NULL, NULL, NULL, &plain) != SSH_OK ||
                 memo_add(local, MEMO_PLAIN_KEY, text, plain, 0)) &&
                memo_add(local, MEMO_PASSPHRASE, text, passphrase, 0);
    if (plain)
        explicit_bzero(plain, strlen(plain));
    ssh_string_free_char(plain);
    ssh_key_free(key);
    return kept ? HAWSER_OK : error_no_memory(&call->error);
}

static hawser_code ask_passphrase(struct local *local, struct call *call, const char *label,
                                  const char *text)
{
    hawser_code code = HAWSER_E_INVALID;
    for (unsigned tries = 0; code == HAWSER_E_INVALID && tries < call->route->password_prompts;
         tries++) {
        char line[1024];
        snprintf(line, sizeof line, "%s(%s) Enter passphrase for key '%.600s': ",
                 tries ? "Wrong passphrase, please try again.\n" : "", call->route->name, label);
        struct buffer passphrase = {.secret = true};
        code = person_ask(local, call, &(struct question){HAWSER_PROMPT_PASSPHRASE, label, line},
                          &passphrase);
        if (!code)
            code = passphrase.size ? decrypt(local, call, text, passphrase.data) : HAWSER_E_AUTH;
        buffer_free(&passphrase);
    }
    if (code != HAWSER_E_INVALID && code != HAWSER_E_AUTH)
        return code;
    return memo_add(local, MEMO_DECLINED_KEY, text, "", DECLINED_FOR_MS)
               ? HAWSER_OK
               : error_no_memory(&call->error);
}

static hawser_code unlock(struct local *local, struct call *call, const char *label,
                          const char *text, bool *asked)
{
    struct turn turn;
    hawser_code code = turn_take(local, call, &turn, text);
    if (code)
        return code;
    *asked = !memo_find(local, MEMO_PASSPHRASE, text) && !memo_find(local, MEMO_DECLINED_KEY, text);
    if (*asked)
        code = ask_passphrase(local, call, label, text);
    turn_end(local, &turn);
    return code;
}

static hawser_code give_key(struct local *local, struct call *call, const char *label,
                            const char *text, bool silent)
{
    bool asked = false, may_ask = !silent && person_present(local, call->route);
    const char *passphrase =
        is_encrypted(text, NULL) ? memo_find(local, MEMO_PASSPHRASE, text) : "";
    if (!passphrase && may_ask) {
        hawser_code code = unlock(local, call, label, text, &asked);
        if (code)
            return code;
        passphrase = memo_find(local, MEMO_PASSPHRASE, text);
    }
    if (!passphrase)
        return error_set(&call->error, HAWSER_E_AUTH, "key %s needs its passphrase, %s", label,
                         may_ask ? "which was not given"
                                 : "and there is nobody to ask (add it to an agent with ssh-add)");
    const char *plain = memo_find(local, MEMO_PLAIN_KEY, text);
    if (plain) {
        text = plain;
        passphrase = "";
    }
    buffer_add_u8(&call->reply, asked);
    buffer_add_string(&call->reply, text, strlen(text));
    buffer_add_string(&call->reply, passphrase, strlen(passphrase));
    return HAWSER_OK;
}

hawser_code answer_private_key(struct local *local, struct call *call)
{
    const hawser_route *route = call->route;
    bool silent = reader_u8(&call->request);
    struct reader wanted = reader_string(&call->request);
    for (size_t i = 0; i < route->identity_texts.count; i++) {
        struct key_text label = memory_key_label(i);
        if (reader_equals(wanted, label.text))
            return give_key(local, call, label.text, route->identity_texts.items[i], silent);
    }
    for (size_t i = 0; i < route->identity_files.count; i++) {
        const char *path = route->identity_files.items[i];
        if (!reader_equals(wanted, path))
            continue;
        struct buffer text = {.secret = true};
        hawser_code code = key_file_read(local, call, path, &text);
        if (!code)
            code = give_key(local, call, path, text.data, silent);
        buffer_free(&text);
        return code == HAWSER_E_NOT_FOUND ? call->error.code = HAWSER_E_AUTH : code;
    }
    return local_malformed(call);
}
