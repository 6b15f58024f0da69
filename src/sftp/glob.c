#include "sftp/glob.h"

#include <fnmatch.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>

static const char *next_character(const char *at)
{
    return at + (at[0] == '\\' && at[1] ? 2 : 1);
}

/* The comma or brace that ends the choice which begins here, or NULL. */
static const char *choice_end(const char *at)
{
    for (size_t depth = 0; *at; at = next_character(at)) {
        if (!depth && (*at == ',' || *at == '}'))
            return at;
        depth += (*at == '{') - (*at == '}');
    }
    return NULL;
}

/* The first pair of braces with a comma of its own; any other is text. */
static const char *find_group(const char *pattern, const char **close)
{
    for (const char *open = pattern; *open; open = next_character(open)) {
        const char *end = *open == '{' ? choice_end(open + 1) : NULL;
        if (!end || *end != ',')
            continue;
        while (end && *end == ',')
            end = choice_end(end + 1);
        *close = end;
        if (end)
            return open;
    }
    return NULL;
}

/* Adds the pattern once for each choice of that group. */
static bool add_choices(struct strings *out, const char *pattern, const char *open,
                        const char *close)
{
    for (const char *before = open; before != close;) {
        const char *end = choice_end(before + 1);
        struct buffer choice = {0};
        buffer_add(&choice, pattern, (size_t)(open - pattern));
        buffer_add(&choice, before + 1, (size_t)(end - before - 1));
        buffer_add_text(&choice, close + 1);
        if (!strings_take(out, buffer_take(&choice)))
            return false;
        before = end;
    }
    return true;
}

hawser_code glob_alternatives(const char *pattern, size_t most, struct strings *out)
{
    struct strings open_patterns = {0};
    hawser_code code = strings_add(&open_patterns, pattern) ? HAWSER_OK : HAWSER_E_NO_MEMORY;
    for (size_t i = 0; !code && i < open_patterns.count; i++) {
        const char *text = open_patterns.items[i], *close;
        const char *open = find_group(text, &close);
        if (!(open ? add_choices(&open_patterns, text, open, close) : strings_add(out, text)))
            code = HAWSER_E_NO_MEMORY;
        else if (out->count + open_patterns.count - i - 1 > most)
            code = HAWSER_E_LIMIT;
    }
    strings_free(&open_patterns);
    return code;
}

bool glob_has_wildcard(const char *pattern, size_t size)
{
    for (const char *at = pattern; at < pattern + size; at = next_character(at))
        if (*at == '*' || *at == '?' || *at == '[')
            return true;
    return false;
}

void glob_add_unquoted(struct buffer *out, const char *pattern, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        i += pattern[i] == '\\' && i + 1 < size;
        buffer_add(out, pattern + i, 1);
    }
}

static locale_t utf8_locale;

static void load_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

bool glob_matches(const char *pattern, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    locale_t previous = uselocale(utf8_locale);
    bool matches = fnmatch(pattern, name, FNM_PERIOD) == 0;
    uselocale(previous);
    return matches;
}
