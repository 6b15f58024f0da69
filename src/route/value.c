#include "route/value.h"

#include "base/buffer.h"
#include "base/error.h"
#include "route/criterion.h"
#include "route/destination.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct line {
    enum setting setting;
    struct strings *words;
    hawser_error *error;
};

static hawser_code refuse(const struct line *line, size_t index, const char *wanted)
{
    return error_set(line->error, HAWSER_E_CONFIG, "%s takes %s, not \"%s\"",
                     keywords[line->setting].name, wanted, line->words->items[index]);
}

static hawser_code replace(const struct line *line, size_t index, const char *text, size_t size)
{
    char *copy = strndup(text, size);
    if (!copy)
        return error_no_memory(line->error);
    free(line->words->items[index]);
    line->words->items[index] = copy;
    return HAWSER_OK;
}

static hawser_code replace_number(const struct line *line, size_t index, int64_t number)
{
    char text[24];
    return replace(line, index, text, (size_t)snprintf(text, sizeof text, "%" PRId64, number));
}

const char *value_boolean(const char *word)
{
    if (strcasecmp(word, "yes") == 0 || strcasecmp(word, "true") == 0)
        return "yes";
    return strcasecmp(word, "no") == 0 || strcasecmp(word, "false") == 0 ? "no" : word;
}

static const char *without_synonyms(enum setting setting, const char *word)
{
    static const struct {
        enum setting setting;
        const char *word, *meaning;
    } synonyms[] = {
        {SET_LOG_LEVEL, "SILENT", "QUIET"},
        {SET_LOG_LEVEL, "DEBUG1", "DEBUG"},
        {SET_STRICT_HOST_KEY_CHECKING, "off", "no"},
        {SET_TUNNEL, "yes", "point-to-point"},
    };
    word = value_boolean(word);
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (synonyms[i].setting == setting && strcasecmp(synonyms[i].word, word) == 0)
            return synonyms[i].meaning;
    return word;
}

static hawser_code read_choice(const struct line *line, const char *choices)
{
    const char *word = without_synonyms(line->setting, line->words->items[0]);
    for (const char *choice = choices; *choice; choice += *choice == '|') {
        size_t size = strcspn(choice, "|");
        if (strlen(word) == size && strncasecmp(word, choice, size) == 0)
            return replace(line, 0, choice, size);
        choice += size;
    }
    return refuse(line, 0, choices);
}

static hawser_code read_number(const struct line *line)
{
    char *end;
    long long number = strtoll(line->words->items[0], &end, 10);
    if (*end || number < 0 || number > INT_MAX)
        return refuse(line, 0, "a whole number");
    return replace_number(line, 0, number);
}

/* Digits with at most one point, whatever the locale. Negative if there are none. */
static double read_decimal(const char **text)
{
    double number = 0, scale = 1;
    bool point = false, digits = false;
    for (; isdigit((unsigned char)**text) || (**text == '.' && !point); ++*text) {
        if (**text == '.') {
            point = true;
        } else if (scale < 1e9) {
            digits = true;
            number = MIN(number * 10 + (**text - '0'), 1e30);
            scale *= point ? 10 : 1;
        }
    }
    return digits ? number / scale : -1;
}

/* The TIME FORMATS of sshd_config(5), such as 90 or 1m30s. */
static hawser_code read_time(const struct line *line, size_t index)
{
    static const char units[] = "smhdw";
    static const int unit_seconds[] = {1, 60, 3600, 86400, 604800};
    const char *text = line->words->items[index];
    if (strcmp(text, "none") == 0) {
        strings_remove(line->words, index);
        return HAWSER_OK;
    }
    double seconds = 0;
    while (*text) {
        double number = read_decimal(&text);
        const char *unit = *text ? strchr(units, tolower((unsigned char)*text++)) : units;
        if (number < 0 || !unit || (seconds += number * unit_seconds[unit - units]) > INT_MAX)
            return refuse(line, index, "a time such as 30, 5m or 1h30m");
    }
    return replace_number(line, index, seconds > 0 ? MAX((int64_t)seconds, 1) : 0);
}

static hawser_code read_rekey(const struct line *line)
{
    static const char units[] = "bkmgtpe";
    const char *text = line->words->items[0];
    double bytes = 0;
    if (strcmp(text, "default") != 0) {
        bytes = read_decimal(&text);
        const char *unit = *text ? strchr(units, tolower((unsigned char)*text++)) : units;
        if (unit)
            bytes *= (double)((uint64_t)1 << 10 * (unit - units));
        if (!unit || *text || bytes < 0 || (bytes > 0 && bytes < 16) || bytes > 9e18)
            return refuse(line, 0, "a size such as 512M");
    }
    hawser_code code = replace_number(line, 0, (int64_t)bytes);
    return code || line->words->count < 2 ? code : read_time(line, 1);
}

static hawser_code read_escape(const struct line *line)
{
    const char *word = line->words->items[0];
    if (!word[1] || strcmp(word, "none") == 0)
        return HAWSER_OK;
    if (word[0] != '^' || word[2] || (unsigned char)word[1] < '@' || (unsigned char)word[1] > 0x7f)
        return refuse(line, 0, "one character, ^ and a letter, or none");
    return replace(line, 0, (char[]){(char)(word[1] & 0x1f)}, 1);
}

static hawser_code read_jump(const struct line *line)
{
    hawser_code code = HAWSER_OK;
    char *hops = strdup(line->words->items[0]), *rest = hops;
    if (!hops)
        return error_no_memory(line->error);
    while (rest && !code) {
        struct destination hop;
        code = destination_parse(strsep(&rest, ","), true, &hop, line->error);
        destination_free(&hop);
    }
    free(hops);
    return code;
}

/* The addresses themselves are checked when a tunnel uses them. */
static hawser_code read_forward(const struct line *line)
{
    char **words = line->words->items;
    if (line->words->count == 1)
        return line->setting == SET_LOCAL_FORWARD ? refuse(line, 0, "a port and a target")
                                                  : HAWSER_OK;
    struct buffer both = {0};
    buffer_printf(&both, "%s:%s", words[0], words[1]);
    hawser_code code =
        both.failed ? error_no_memory(line->error) : replace(line, 0, both.data, both.size);
    buffer_free(&both);
    strings_remove(line->words, 1);
    return code;
}

static hawser_code read_list(const struct line *line, enum form form)
{
    for (size_t i = 0; i < line->words->count; i++) {
        const char *word = line->words->items[i], *equals = strchr(word, '=');
        if (form == FORM_SET_ENV && (!equals || equals == word))
            return refuse(line, i, "NAME=VALUE");
        if (form == FORM_SEND_ENV && equals)
            return refuse(line, i, "names of variables");
        if (form == FORM_WORDS && line->words->count > 1 && strcasecmp(word, "none") == 0 &&
            line->setting != SET_IP_QOS)
            return error_set(line->error, HAWSER_E_CONFIG, "%s none must stand alone",
                             keywords[line->setting].name);
    }
    return HAWSER_OK;
}

static size_t most_words(enum setting setting)
{
    switch (keywords[setting].form) {
    case FORM_WORDS:
    case FORM_SET_ENV:
    case FORM_SEND_ENV:
    case FORM_HOST:
    case FORM_MATCH:
    case FORM_INCLUDE:
        return SIZE_MAX;
    case FORM_REKEY:
        return 2;
    case FORM_FORWARD:
        return setting == SET_DYNAMIC_FORWARD ? 1 : 2;
    default:
        return 1;
    }
}

static hawser_code check_count(enum setting setting, const struct strings *words,
                               hawser_error *error)
{
    const char *name = keywords[setting].name;
    if (!words->count || (setting != SET_MATCH && strings_contain(words, "")))
        return error_set(error, HAWSER_E_CONFIG, "%s needs a value", name);
    if (words->count > most_words(setting))
        return error_set(error, HAWSER_E_CONFIG,
                         "%s has too many values at \"%s\"; put quotes around one that has spaces",
                         name, words->items[most_words(setting)]);
    return HAWSER_OK;
}

hawser_code value_normalise(enum setting setting, struct strings *words, hawser_error *error)
{
    const struct line line = {setting, words, error};
    hawser_code code = check_count(setting, words, error);
    if (code)
        return code;
    switch (keywords[setting].form) {
    case FORM_FLAG:
        return read_choice(&line, "yes|no");
    case FORM_CHOICE:
        return read_choice(&line, keywords[setting].choices);
    case FORM_NUMBER:
        return read_number(&line);
    case FORM_PORT: {
        uint16_t port = port_parse(words->items[0]);
        return port ? replace_number(&line, 0, port) : refuse(&line, 0, "a port from 1 to 65535");
    }
    case FORM_TIME:
        return read_time(&line, 0);
    case FORM_ESCAPE:
        return read_escape(&line);
    case FORM_JUMP:
        return read_jump(&line);
    case FORM_REKEY:
        return read_rekey(&line);
    case FORM_FORWARD:
        return read_forward(&line);
    case FORM_MATCH:
        return criteria_check(words, error);
    default:
        return read_list(&line, keywords[setting].form);
    }
}
