#include "options.h"

#include "output.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_OPTIONS = 64, FIRST_LONG_VALUE = 256, MAX_NAME_BYTES = 32, HELP_COLUMNS = 80 };

void words_add(struct words *words, const char *word)
{
    words->items = grow(words->items, words->count, sizeof *words->items);
    words->items[words->count++] = word;
}

void ssh_flags_add(struct ssh_flags *flags, char letter, const char *value)
{
    flags->items = grow(flags->items, flags->count, sizeof *flags->items);
    flags->items[flags->count++] = (struct ssh_flag){letter, value};
}

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno && *number >= least && *number <= most;
}

struct unit {
    const char *suffix;
    double factor;
};

static const struct unit time_units[] = {{"", 1e3},  {"s", 1e3},  {"ms", 1},
                                         {"m", 6e4}, {"h", 36e5}, {0}};
static const struct unit size_units[] = {
    {"", 1},         {"K", 0x1p10}, {"KiB", 0x1p10}, {"M", 0x1p20},
    {"MiB", 0x1p20}, {"G", 0x1p30}, {"GiB", 0x1p30}, {0}};

/* Negative if it is not a plain decimal number with one of the units. */
static double parse_quantity(const char *text, const struct unit *units)
{
    char *end = NULL;
    double value = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return -1;
    for (; units->suffix; units++)
        if (strcasecmp(end, units->suffix) == 0)
            return value * units->factor;
    return -1;
}

static bool reject(const struct option_spec *spec, const char *wanted, const char *argument)
{
    if (spec->name)
        usage_error("--%s takes %s, not '%s'", spec->name, wanted, argument);
    else
        usage_error("-%c takes %s, not '%s'", spec->letter, wanted, argument);
    return false;
}

static bool apply_number(const struct option_spec *spec, const char *argument)
{
    unsigned most = spec->most ? spec->most : INT_MAX;
    uint64_t number = 0;
    if (parse_number(argument, spec->least, most, &number)) {
        *spec->number = (unsigned)number;
        return true;
    }
    char wanted[64];
    (void)snprintf(wanted, sizeof wanted, "a number from %u to %u", spec->least, most);
    return reject(spec, wanted, argument);
}

static bool apply(const struct option_spec *spec, const char *argument)
{
    if (spec->parse)
        return spec->parse(argument);
    if (spec->number)
        return apply_number(spec, argument);
    if (spec->flag)
        *spec->flag = true;
    if (spec->count)
        ++*spec->count;
    if (spec->text)
        *spec->text = argument;
    if (spec->words)
        words_add(spec->words, argument);
    if (spec->duration_ms) {
        double ms = parse_quantity(argument, time_units);
        if (ms == 0 && !spec->zero_allowed)
            return reject(spec, "a time in seconds, above 0", argument);
        if (ms < 0 || ms > 49 * 864e5)
            return reject(spec, "a time in seconds, up to 49 days", argument);
        *spec->duration_ms = (uint32_t)(ms + 0.999);
    }
    if (spec->bytes) {
        double bytes = parse_quantity(argument, size_units);
        if (bytes < 0 || bytes > 0x1p53)
            return reject(spec, "a size in bytes, such as 4096 or 16M", argument);
        *spec->bytes = (uint64_t)bytes;
    }
    return true;
}

/* Edits between two short words, where swapping neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_size = strlen(a);
    size_t b_size = strlen(b);
    if (a_size >= MAX_NAME_BYTES || b_size >= MAX_NAME_BYTES)
        return SIZE_MAX;
    size_t edits[MAX_NAME_BYTES][MAX_NAME_BYTES] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t least = i + j;
            if (i && j) {
                least = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
                least = MIN(least, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    }
    return edits[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    size_t typed_size = strlen(suggestion->typed);
    size_t allowed = 1 + typed_size / 5;
    size_t distance = edit_distance(suggestion->typed, name);
    if (typed_size > 2 && (strstr(name, suggestion->typed) || strstr(suggestion->typed, name)))
        distance = MIN(distance, allowed);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

/* The tables in the form that getopt_long reads. */
struct syntax {
    const struct option_spec *specs[MAX_OPTIONS];
    size_t count;
    struct option names[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
};

static bool is_option(const struct option_spec *spec)
{
    return spec && (spec->letter || spec->name);
}

static void syntax_init(struct syntax *syntax, const struct option_spec *const *tables)
{
    char *letter = stpcpy(syntax->letters, "+:");
    struct option *name = syntax->names;
    for (; *tables; tables++) {
        for (const struct option_spec *spec = *tables; is_option(spec); spec++) {
            if (syntax->count == MAX_OPTIONS)
                abort();
            if (spec->letter)
                *letter++ = spec->letter;
            if (spec->letter && spec->argument)
                *letter++ = ':';
            if (spec->name)
                *name++ = (struct option){spec->name, spec->argument != NULL, NULL,
                                          FIRST_LONG_VALUE + (int)syntax->count};
            syntax->specs[syntax->count++] = spec;
        }
    }
}

static const struct option_spec *find_spec(const struct syntax *syntax, int value)
{
    if (value >= FIRST_LONG_VALUE)
        return syntax->specs[value - FIRST_LONG_VALUE];
    for (size_t i = 0; value && i < syntax->count; i++)
        if (syntax->specs[i]->letter == value)
            return syntax->specs[i];
    return NULL;
}

static void report_unknown(const struct syntax *syntax, const char *word)
{
    char typed[MAX_NAME_BYTES];
    const char *name = word + strspn(word, "-");
    (void)snprintf(typed, sizeof typed, "%.*s", (int)strcspn(name, "="), name);
    struct suggestion suggestion = {.typed = typed};
    for (const struct option *known = syntax->names; known->name; known++)
        suggestion_offer(&suggestion, known->name);

    int other_case = islower(optopt & 0x7f) ? toupper(optopt & 0x7f) : tolower(optopt & 0x7f);
    if (suggestion.best && strlen(typed) > 1)
        usage_error("unknown option '%s'; did you mean --%s?", word, suggestion.best);
    else if (find_spec(syntax, other_case))
        usage_error("unknown option '-%c'; did you mean -%c?", optopt, other_case);
    else if (optopt)
        usage_error("unknown option '-%c'", optopt);
    else
        usage_error("unknown option '%s'", word);
}

int options_parse(const struct option_spec *const *tables, struct ssh_flags *ssh_flags, int argc,
                  char **argv)
{
    struct syntax syntax = {0};
    syntax_init(&syntax, tables);
    for (;;) {
        const char *word = argv[optind];
        int value = getopt_long(argc, argv, syntax.letters, syntax.names, NULL);
        if (value == -1)
            return optind;
        const struct option_spec *spec = find_spec(&syntax, value);
        if (spec && spec->next_word && strlen(word) == 2 && argv[optind] &&
            spec->next_word(argv[optind])) {
            optind++;
            continue;
        }
        if (spec && spec->as_in_ssh)
            ssh_flags_add(ssh_flags, spec->letter, spec->argument ? optarg : NULL);
        if (spec && apply(spec, optarg))
            continue;
        if (value == ':')
            usage_error("%s needs %s after it", word, find_spec(&syntax, optopt)->argument);
        else if (value == '?' && optopt >= FIRST_LONG_VALUE)
            usage_error("--%s takes no value", find_spec(&syntax, optopt)->name);
        else if (value == '?')
            report_unknown(&syntax, word);
        return -1;
    }
}

struct form {
    char text[2 * MAX_NAME_BYTES];
};

/* Such as "-m, --mode MODE". */
static struct form form_of(const struct option_spec *spec)
{
    struct form form;
    char letter[] = {spec->letter ? '-' : '\0', spec->letter, '\0'};
    const char *dashes = spec->letter ? ", --" : "--";
    (void)snprintf(form.text, sizeof form.text, "%s%s%s%s%s", letter, spec->name ? dashes : "",
                   spec->name ? spec->name : "", spec->argument ? " " : "",
                   spec->argument ? spec->argument : "");
    return form;
}

void options_print(const struct option_spec *table)
{
    for (const struct option_spec *spec = table; is_option(spec); spec++)
        if (spec->help)
            output_printf(1, "  %-22s  %s\n", form_of(spec).text, spec->help);
}

void options_print_names(const struct option_spec *const *tables)
{
    size_t column = 0;
    for (; *tables; tables++) {
        for (const struct option_spec *spec = *tables; is_option(spec); spec++) {
            struct form form = form_of(spec);
            size_t size = 2 + strlen(form.text);
            bool wraps = column + size > HELP_COLUMNS;
            output_printf(1, "%s  %s", wraps ? "\n" : "", form.text);
            column = (wraps ? 0 : column) + size;
        }
    }
    output_printf(1, "\n");
}
