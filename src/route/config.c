/* The public ways to make a route. */
#include "route/config.h"

#include "base/error.h"
#include "route/key_text.h"

#include <stdlib.h>
#include <unistd.h>

hawser_code config_replace(char **text, const char *value, hawser_error *error)
{
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy)
        return error_no_memory(error);
    secret_free(*text);
    *text = copy;
    return HAWSER_OK;
}

const char *config_directory(hawser_config *config)
{
    if (!config->directory)
        config->directory = getcwd(NULL, 0);
    return config->directory;
}

static void config_clear(hawser_config *config)
{
    account_free(&config->account);
    free(config->path);
    config_file_free(&config->options);
    secret_free(config->password);
    free(config->command);
    strings_free_secret(&config->identity_texts);
    strings_free(&config->pins);
    strings_free(&config->pin_types);
    cache_clear(&config->files);
    cache_clear(&config->globs);
    cache_clear(&config->jumps);
    cache_clear(&config->keys);
    cache_clear(&config->agents);
    free(config->directory);
}

static hawser_code read_environment(hawser_config *config, hawser_error *error)
{
    const char *identity = getenv("HAWSER_IDENTITY"), *pins = getenv("HAWSER_HOST_KEY");
    hawser_code code = account_find(NULL, &config->account, error);
    if (!code && identity && *identity)
        code = key_text_add_private(&config->identity_texts, identity, "HAWSER_IDENTITY", error);
    if (!code && pins && *pins)
        code = key_text_add_pins(&config->pins, &config->pin_types, pins, "HAWSER_HOST_KEY", error);
    return code;
}

hawser_code hawser_config_new(hawser_config **config, hawser_error *error)
{
    hawser_config *made = calloc(1, sizeof *made);
    hawser_code code = made ? read_environment(made, error) : error_no_memory(error);
    if (code)
        hawser_config_free(made);
    *config = code ? NULL : made;
    return code;
}

void hawser_config_free(hawser_config *config)
{
    if (config)
        config_clear(config);
    free(config);
}

hawser_code hawser_config_set_password(hawser_config *config, const char *password,
                                       hawser_error *error)
{
    return config_replace(&config->password, password, error);
}

hawser_code hawser_config_set_command(hawser_config *config, const char *command,
                                      hawser_error *error)
{
    return config_replace(&config->command, command, error);
}

/* A lookup builds on its own error, and recovers from some, so the caller's is kept apart. */
static hawser_code resolve(hawser_config *config, const struct destination *destination,
                           hawser_route *jump, hawser_route **route, hawser_error *error)
{
    hawser_error failure = {0};
    struct lookup lookup = {.config = config, .destination = destination, .error = &failure};
    return lookup_resolve(&lookup, jump, route) ? error_copy(error, &failure) : HAWSER_OK;
}

hawser_code hawser_config_resolve(hawser_config *config, const char *destination,
                                  hawser_route **route, hawser_error *error)
{
    *route = NULL;
    if (!destination)
        return error_set(error, HAWSER_E_INVALID, "the destination is NULL");
    struct destination parsed;
    hawser_code code = destination_parse(destination, false, &parsed, error);
    if (!code)
        code = resolve(config, &parsed, NULL, route, error);
    destination_free(&parsed);
    return code;
}

hawser_code hawser_route_resolve(const char *destination, hawser_route **route, hawser_error *error)
{
    hawser_config *config;
    *route = NULL;
    hawser_code code = hawser_config_new(&config, error);
    if (!code)
        code = hawser_config_resolve(config, destination, route, error);
    hawser_config_free(config);
    return code;
}

void hawser_route_options_init(hawser_route_options *options, size_t size)
{
    sized_init(options, size, &(hawser_route_options){.size = sizeof *options});
}

static hawser_code read_options(hawser_config *config, const hawser_route_options *options,
                                hawser_error *error)
{
    hawser_code code = account_find(NULL, &config->account, error);
    for (const char *const *key = options->private_keys; !code && key && *key; key++)
        code = key_text_add_private(&config->identity_texts, *key, "each of private_keys", error);
    for (const char *const *key = options->host_keys; !code && key && *key; key++)
        code = key_text_add_pins(&config->pins, &config->pin_types, *key, "host_keys", error);
    for (const char *const *line = options->settings; !code && line && *line; line++)
        code = hawser_config_flag(config, 'o', *line, error);
    return code ? code : config_replace(&config->password, options->password, error);
}

hawser_code hawser_route_new(const hawser_route_options *options, hawser_route **route,
                             hawser_error *error)
{
    hawser_route_options given = {0};
    sized_copy(&given, sizeof given, options);
    *route = NULL;
    if (!given.host)
        return error_set(error, HAWSER_E_INVALID, "a route needs a host");
    hawser_config config = {.by_hand = true};
    struct destination destination = {(char *)given.user, (char *)given.host, given.port};
    hawser_code code = read_options(&config, &given, error);
    if (!code)
        code = resolve(&config, &destination, given.jump, route, error);
    config_clear(&config);
    return code;
}
