#include "exec/command.h"

#include "base/error.h"
#include "exec/charset.h"
#include "exec/group.h"
#include "exec/quote.h"

/* `read` takes no more than its line, which leaves the rest of the input to the command. */
#define READ_ENVIRONMENT "IFS= read -r hawser_line||exit;"
#define APPLY_ENVIRONMENT                                                                          \
    "hawser_nl=$(echo;echo .);hawser_nl=${hawser_nl%.};eval \"$hawser_line\"||exit;"
#define MUTE_TERMINAL "hawser_tty=$(stty -g)&&stty raw -echo;" GROUP_REPORT
#define RESTORE_TERMINAL "${hawser_tty:+stty} $hawser_tty;"

struct builder {
    const hawser_exec_options *options;
    hawser_error *error;
    hawser_code code;
    struct buffer word;
};

/* The text in the remote character set, valid until the next call. Quoting comes afterwards, since
 * in some sets a character may hold a byte that a shell would act on. */
static const char *encode(struct builder *builder, const char *text, const char *what)
{
    buffer_truncate(&builder->word, 0);
    if (!builder->code)
        builder->code =
            charset_encode(builder->options->charset, text, what, &builder->word, builder->error);
    return builder->code || !builder->word.size ? "" : builder->word.data;
}

static void add_word(struct builder *builder, struct buffer *out, const char *text,
                     const char *what)
{
    text = encode(builder, text, what);
    quote_word(out, text, strlen(text));
}

static bool has_environment(const hawser_exec_options *options)
{
    return options->environment && options->environment[0];
}

static hawser_code check(const hawser_exec_options *options, hawser_error *error)
{
    static const char name_characters[] =
        "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (options->command && options->argv)
        return error_set(error, HAWSER_E_INVALID, "give a command line or arguments, not both");
    const char *first = options->argv ? options->argv[0] : options->command;
    if (!first || !first[strspn(first, " \t\r\n")])
        return error_set(error, HAWSER_E_INVALID, "the command is empty");
    if (options->cwd && !*options->cwd)
        return error_set(error, HAWSER_E_INVALID, "the working directory is empty");
    for (size_t i = 0; options->environment && options->environment[i]; i++) {
        const char *entry = options->environment[i];
        size_t size = strspn(entry, name_characters);
        if (!size || entry[size] != '=' || (*entry >= '0' && *entry <= '9'))
            return error_set(error, HAWSER_E_INVALID,
                             "variable \"%.*s\" must be NAME=VALUE, with a name of letters, digits "
                             "and _ that begins with no digit",
                             (int)MIN(strcspn(entry, "="), 80), entry);
    }
    return HAWSER_OK;
}

/* One line of sh, whatever the values hold. */
static void add_preamble(struct builder *builder, struct buffer *out)
{
    buffer_add_text(out, "export");
    for (const char *const *entry = builder->options->environment; *entry; entry++) {
        size_t name_size = strcspn(*entry, "=") + 1;
        buffer_add_u8(out, ' ');
        buffer_add(out, *entry, name_size);
        for (const char *at = encode(builder, *entry + name_size, "a variable");; at++) {
            size_t size = strcspn(at, "\n");
            quote_word(out, at, size);
            at += size;
            if (!*at)
                break;
            buffer_add_text(out, "\"$hawser_nl\"");
        }
    }
    buffer_add_u8(out, '\n');
}

static void add_directory(struct builder *builder, struct buffer *script)
{
    const char *path = builder->options->cwd;
    buffer_add_text(script, "cd ");
    if (path[0] == '~' && (!path[1] || path[1] == '/')) {
        buffer_add_text(script, "\"$HOME\"");
        path++;
    } else if (path[0] != '/') {
        buffer_add_text(script, "./"); /* not an option, and not looked for in CDPATH */
    }
    add_word(builder, script, path, "the working directory");
    buffer_add_text(script, "||exit;");
}

static void add_arguments(struct builder *builder, struct buffer *out)
{
    for (const char *const *word = builder->options->argv; *word; word++) {
        if (word != builder->options->argv)
            buffer_add_u8(out, ' ');
        add_word(builder, out, *word, "the command");
    }
}

/* Whether any shell would run the quoted words as they are. Many have an `echo` of their own that
 * reads backslashes, and a first word with "=" is an assignment. */
static bool suits_any_shell(const struct buffer *words, const char *const *argv)
{
    for (const char *const *word = argv; *word; word++) {
        if (strchr(*word, '\\'))
            return false;
    }
    return *argv && words->data && !strchr(words->data, '\n') && !strchr(argv[0], '=');
}

static void add_setup(struct builder *builder, struct buffer *script)
{
    const hawser_exec_options *options = builder->options;
    if (has_environment(options))
        buffer_add_text(script, options->terminal ? MUTE_TERMINAL READ_ENVIRONMENT RESTORE_TERMINAL
                                                  : READ_ENVIRONMENT);
    if (options->cwd)
        add_directory(builder, script);
    if (has_environment(options))
        buffer_add_text(script, APPLY_ENVIRONMENT);
}

static void add_shell_line(struct builder *builder, struct buffer *script)
{
    if (builder->options->login) {
        add_setup(builder, script);
        buffer_add_text(script, encode(builder, builder->options->command, "the command"));
        return;
    }
    /* The line is still for the account's shell. SHLVL keeps bash from reading .bashrc again. */
    buffer_add_text(script, "hawser_shell=${SHELL:-/bin/sh};export SHLVL=2;");
    add_setup(builder, script);
    buffer_add_text(script, "exec \"$hawser_shell\" -c ");
    add_word(builder, script, builder->options->command, "the command");
}

static void add_command(struct builder *builder, struct buffer *out, bool needs_sh)
{
    const hawser_exec_options *options = builder->options;
    struct buffer script = {0};
    if (options->argv) {
        add_arguments(builder, out);
        if (!needs_sh && suits_any_shell(out, options->argv))
            return;
        add_setup(builder, &script);
        buffer_add_text(&script, "exec ");
        buffer_add(&script, out->data, out->size);
        buffer_truncate(out, 0);
    } else if (needs_sh) {
        add_shell_line(builder, &script);
    } else {
        buffer_add_text(out, encode(builder, options->command, "the command"));
        return;
    }
    out->failed |= script.failed;
    if (!script.failed)
        quote_script(out, script.data, options->login);
    buffer_free(&script);
}

hawser_code command_line_build(struct command_line *line, const hawser_exec_options *options,
                               hawser_error *error)
{
    struct builder builder = {options, error, check(options, error), {.secret = true}};
    if (builder.code)
        return builder.code;
    bool needs_sh = options->cwd || options->login || has_environment(options);
    line->preamble.secret = true;
    if (has_environment(options))
        add_preamble(&builder, &line->preamble);
    line->awaits_report = options->terminal && has_environment(options);
    add_command(&builder, &line->text, needs_sh);
    buffer_free(&builder.word);

    /* A line that is to go as typed gets the report only where nothing else could stop it. */
    struct buffer *reporting = &line->text_if_signals_ignored;
    if (!line->awaits_report && (needs_sh || options->timeout_ms)) {
        buffer_add_text(reporting, GROUP_REPORT);
        buffer_add(reporting, line->text.data, line->text.size);
    }
    if (builder.code)
        return builder.code;
    if (line->text.failed || reporting->failed || line->preamble.failed)
        return error_no_memory(error);
    line->reports_group = line->awaits_report || (needs_sh && options->timeout_ms);
    if (line->reports_group && reporting->size) {
        buffer_free(&line->text);
        line->text = *reporting;
        *reporting = (struct buffer){0};
    }
    if (MAX(line->text.size, reporting->size) > HAWSER_MAX_COMMAND_BYTES)
        return error_set(error, HAWSER_E_LIMIT,
                         "the command is longer than %d bytes once quoted; send a long script as "
                         "the input of `sh`",
                         HAWSER_MAX_COMMAND_BYTES);
    return HAWSER_OK;
}

void command_line_free(struct command_line *line)
{
    buffer_free(&line->text);
    buffer_free(&line->text_if_signals_ignored);
    buffer_free(&line->preamble);
}
