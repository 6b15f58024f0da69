#include "exec/quote.h"

static bool is_plain(const char *word, size_t size)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+./:,@=";
    for (size_t i = 0; i < size; i++) {
        if (!memchr(plain, word[i], sizeof plain - 1))
            return false;
    }
    return size && word[0] != '='; /* zsh expands =name */
}

/* Inside single quotes fish still reads backslashes, and csh still expands "!". Outside them, a
 * backslash protects these characters in every shell. */
void quote_word(struct buffer *out, const char *word, size_t size)
{
    if (is_plain(word, size)) {
        buffer_add(out, word, size);
        return;
    }
    bool quoted = !size;
    if (quoted)
        buffer_add_u8(out, '\'');
    for (size_t i = 0; i < size; i++) {
        bool escaped = word[i] == '\'' || word[i] == '\\' || word[i] == '!';
        if (quoted == escaped)
            buffer_add_u8(out, '\'');
        quoted = !escaped;
        if (escaped)
            buffer_add_u8(out, '\\');
        buffer_add(out, &word[i], 1);
    }
    if (quoted)
        buffer_add_u8(out, '\'');
}

/* No spelling of a newline suits both sh and csh, so the lines travel as arguments. */
void quote_script(struct buffer *out, const char *script, bool login)
{
    static const char join[] = "eval \"shift $#;$(printf \"%s\\n\" \"$@\")\"";
    buffer_add_text(out, login ? "exec /bin/sh -lc " : "exec /bin/sh -c ");
    if (strchr(script, '\n')) {
        quote_word(out, join, strlen(join));
        buffer_add_text(out, " sh ");
    }
    for (const char *line = script;; line++) {
        size_t size = strcspn(line, "\n");
        quote_word(out, line, size);
        line += size;
        if (!*line)
            return;
        buffer_add_u8(out, ' ');
    }
}
