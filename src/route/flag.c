/* ssh's command-line flags, as the directives that they stand for. */
#include "base/error.h"
#include "route/config.h"

#include <stdlib.h>

static const struct flag {
    char letter;
    bool overrides; /* ssh lets the last of these win, even over an earlier -o */
    enum setting setting;
    const char *value; /* NULL: its argument */
} flags[] = {
    {'4', true, SET_ADDRESS_FAMILY, "inet"},
    {'6', true, SET_ADDRESS_FAMILY, "inet6"},
    {'A', true, SET_FORWARD_AGENT, "yes"},
    {'a', true, SET_FORWARD_AGENT, "no"},
    {'B', true, SET_BIND_INTERFACE, NULL},
    {'b', true, SET_BIND_ADDRESS, NULL},
    {'C', true, SET_COMPRESSION, "yes"},
    {'c', true, SET_CIPHERS, NULL},
    {'D', false, SET_DYNAMIC_FORWARD, NULL},
    {'e', true, SET_ESCAPE_CHAR, NULL},
    {'f', true, SET_FORK_AFTER_AUTHENTICATION, "yes"},
    {'g', true, SET_GATEWAY_PORTS, "yes"},
    {'I', true, SET_PKCS11_PROVIDER, NULL},
    {'i', false, SET_IDENTITY_FILE, NULL},
    {'J', false, SET_PROXY_JUMP, NULL},
    {'K', true, SET_GSSAPI_AUTHENTICATION, "yes"},
    {'K', true, SET_GSSAPI_DELEGATE_CREDENTIALS, "yes"},
    {'k', true, SET_GSSAPI_DELEGATE_CREDENTIALS, "no"},
    {'L', false, SET_LOCAL_FORWARD, NULL},
    {'l', false, SET_USER, NULL},
    {'M', true, SET_CONTROL_MASTER, "yes"},
    {'m', true, SET_MACS, NULL},
    {'N', true, SET_SESSION_TYPE, "none"},
    {'n', true, SET_STDIN_NULL, "yes"},
    {'P', false, SET_TAG, NULL},
    {'p', false, SET_PORT, NULL},
    {'q', true, SET_LOG_LEVEL, "QUIET"},
    {'R', false, SET_REMOTE_FORWARD, NULL},
    {'S', true, SET_CONTROL_PATH, NULL},
    {'s', true, SET_SESSION_TYPE, "subsystem"},
    {'T', true, SET_REQUEST_TTY, "no"},
    {'t', true, SET_REQUEST_TTY, "yes"},
    {'w', false, SET_TUNNEL, "yes"},
    {'X', true, SET_FORWARD_X11, "yes"},
    {'x', true, SET_FORWARD_X11, "no"},
    {'Y', true, SET_FORWARD_X11, "yes"},
    {'Y', true, SET_FORWARD_X11_TRUSTED, "yes"},
};

static hawser_code add_line(hawser_config *config, const char *line, hawser_error *error)
{
    char *text = strdup(line);
    if (!text)
        return error_no_memory(error);
    struct directive directive = {0};
    hawser_code code = directive_parse(text, &directive, error);
    free(text);
    if (code)
        return code;
    enum setting setting = directive.setting;
    if (setting == SET_HOST || setting == SET_MATCH || setting == SET_INCLUDE) {
        strings_free(&directive.values);
        return error_set(error, HAWSER_E_CONFIG, "%s belongs in a config file, not in an option",
                         keywords[setting].name);
    }
    return config_file_insert(&config->options, config->options.count, &directive)
               ? HAWSER_OK
               : error_no_memory(error);
}

/* The value that stands so far, or NULL. */
static const char *value_of(const struct config_file *options, enum setting setting)
{
    for (size_t i = 0; i < options->count; i++)
        if (options->directives[i].setting == setting)
            return options->directives[i].values.items[0];
    return NULL;
}

static bool asks_for_terminal(const struct config_file *options)
{
    const char *value = value_of(options, SET_REQUEST_TTY);
    return value && (strcmp(value, "yes") == 0 || strcmp(value, "force") == 0);
}

static hawser_code add_flag(hawser_config *config, const struct flag *flag, const char *argument,
                            hawser_error *error)
{
    struct config_file *options = &config->options;
    if (flag->letter == 'J' &&
        (value_of(options, SET_PROXY_JUMP) || value_of(options, SET_PROXY_COMMAND)))
        return error_set(error, HAWSER_E_CONFIG,
                         "-J may not follow another -J, ProxyJump or ProxyCommand; write a chain "
                         "as -J FIRST,SECOND");
    const char *value = flag->value ? flag->value : argument;
    if (flag->letter == 't' && asks_for_terminal(options))
        value = "force";
    struct directive directive;
    hawser_code code = directive_make(flag->setting, value, &directive, error);
    if (!code && !config_file_insert(options, flag->overrides ? 0 : options->count, &directive))
        return error_no_memory(error);
    return code;
}

hawser_code hawser_config_flag(hawser_config *config, char flag, const char *argument,
                               hawser_error *error)
{
    if (flag == 'o' && argument)
        return add_line(config, argument, error);
    if (flag == 'F' && argument) {
        cache_clear(&config->jumps);
        return config_replace(&config->path, argument, error);
    }
    bool known = false;
    hawser_code code = HAWSER_OK;
    for (size_t i = 0; i < COUNT_OF(flags) && !code; i++) {
        if (flags[i].letter == flag && (flags[i].value || argument)) {
            known = true;
            code = add_flag(config, &flags[i], argument, error);
        }
    }
    return known ? code
                 : error_set(error, HAWSER_E_INVALID,
                             "-%c sets nothing in a config, or lacks its argument", flag);
}
