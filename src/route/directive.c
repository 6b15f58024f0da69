#include "route/directive.h"

#include "base/error.h"
#include "route/value.h"

#include <stdlib.h>

static const char blanks[] = " \t";

/* Unquotes the word at `*text` in place, and steps past it. NULL if a quote is left open. */
static char *next_word(char **text)
{
    char *word = *text, *in = word, *out = word, quote = '\0';
    for (; *in && (quote || !strchr(blanks, *in)); in++) {
        if (*in == '\\' && in[1] && strchr(quote ? "'\"\\" : "'\"\\ ", in[1]))
            *out++ = *++in;
        else if (*in == quote)
            quote = '\0';
        else if (!quote && (*in == '"' || *in == '\''))
            quote = *in;
        else
            *out++ = *in;
    }
    *text = in + strspn(in, blanks);
    *out = '\0';
    return quote ? NULL : word;
}

static hawser_code split_words(char *text, struct strings *words, hawser_error *error)
{
    while (*text && *text != '#') {
        const char *word = next_word(&text);
        if (!word)
            return error_set(error, HAWSER_E_CONFIG, "a quote is not closed");
        if (!strings_add(words, word))
            return error_no_memory(error);
    }
    return HAWSER_OK;
}

static void trim_end(char *text)
{
    for (size_t size = strlen(text); size && strchr(" \t\r\n\f", text[size - 1]);)
        text[--size] = '\0';
}

/* Ends the keyword with NUL, and returns where its arguments begin. */
static char *split_keyword(char **keyword)
{
    bool quoted = **keyword == '"';
    *keyword += quoted;
    char *end = *keyword + strcspn(*keyword, quoted ? "\"" : " \t=");
    char *rest = end + (*end == '"');
    rest += strspn(rest, blanks);
    if (*rest == '=')
        rest += 1 + strspn(rest + 1, blanks);
    *end = '\0';
    return rest;
}

static hawser_code read_values(char *rest, struct directive *directive, hawser_error *error)
{
    enum form form = keywords[directive->setting].form;
    if (form != FORM_COMMAND && form != FORM_JUMP)
        return split_words(rest, &directive->values, error);
    if (form == FORM_JUMP) {
        rest[strcspn(rest, "#")] = '\0';
        trim_end(rest);
        /* ssh hands the hops to a shell, which removes their quotes. */
        if (*rest == '"' || *rest == '\'')
            return split_words(rest, &directive->values, error);
    }
    return strings_add(&directive->values, rest + strspn(rest, " \t=")) ? HAWSER_OK
                                                                        : error_no_memory(error);
}

static hawser_code finish(struct directive *directive, hawser_code code, hawser_error *error)
{
    if (!code)
        code = value_normalise(directive->setting, &directive->values, error);
    if (code || !directive->values.count) {
        strings_free(&directive->values);
        directive->setting = SET_IGNORED;
    }
    return code;
}

hawser_code directive_parse(char *text, struct directive *directive, hawser_error *error)
{
    directive->setting = SET_IGNORED;
    directive->values = (struct strings){0};
    if (strlen(text) > DIRECTIVE_MAX_LINE_BYTES)
        return error_set(error, HAWSER_E_LIMIT, "the line is over %d bytes long",
                         DIRECTIVE_MAX_LINE_BYTES);
    trim_end(text);
    char *keyword = text + strspn(text, blanks);
    if (!*keyword || *keyword == '#')
        return HAWSER_OK;
    char *rest = split_keyword(&keyword);
    directive->setting = keyword_find(keyword);
    if (directive->setting == SET_IGNORED)
        return HAWSER_OK;
    if (directive->setting == SET_UNKNOWN)
        return strings_add(&directive->values, keyword) ? HAWSER_OK : error_no_memory(error);
    return finish(directive, read_values(rest, directive, error), error);
}

hawser_code directive_make(enum setting setting, const char *value, struct directive *directive,
                           hawser_error *error)
{
    *directive = (struct directive){.setting = setting};
    if (!strings_add(&directive->values, value))
        return error_no_memory(error);
    /* A flag gives the listener and the target as one word. */
    return keywords[setting].form == FORM_FORWARD ? HAWSER_OK : finish(directive, HAWSER_OK, error);
}

hawser_code directive_blame(const struct directive *directive, hawser_code code,
                            hawser_error *error)
{
    if (code && error && directive && directive->file)
        error_set(error, code, "%s line %u: %s", directive->file, directive->line, error->message);
    return code;
}
