#include "route/fingerprint.h"

#include "base/error.h"
#include "route/digest.h"
#include "route/field.h"
#include "route/identity.h"
#include "route/pattern.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A shell changes these by itself from one command to the next. */
static bool is_shell_bookkeeping(const char *variable)
{
    return pattern_list_matches("_=*,OLDPWD=*,PWD=*,SHLVL=*", variable, false);
}

/* A ProxyCommand may take its way from any variable, or from a file where it runs. */
static hawser_code learn_surroundings(hawser_config *config, hawser_error *error)
{
    const char *directory = config_directory(config);
    if (!directory && errno != ENOENT)
        return error_system(error, errno, "cannot find the working directory");
    struct buffer variables = {0}, all = {.secret = true};
    for (char **each = environ; each && *each; each++)
        if (!is_shell_bookkeeping(*each))
            buffer_add(&variables, each, sizeof *each);
    char **sorted = (char **)(void *)variables.data;
    size_t count = variables.size / sizeof *sorted;
    if (count)
        qsort(sorted, count, sizeof *sorted, compare_texts);
    for (size_t i = 0; i < count; i++)
        buffer_add_string(&all, sorted[i], strlen(sorted[i]));
    buffer_add_text(&all, directory ? directory : "");
    digest_sha256(all.data, all.size, config->surroundings);
    config->knows_surroundings = !variables.failed && !all.failed;
    buffer_free(&variables);
    buffer_free(&all);
    return config->knows_surroundings ? HAWSER_OK : error_no_memory(error);
}

hawser_code fingerprint_route(hawser_config *config, hawser_route *route, hawser_error *error)
{
    hawser_code code = HAWSER_OK;
    if (route->proxy_command && !config->knows_surroundings)
        code = learn_surroundings(config, error);
    /* Secrets that were given are hashed in too: a program that logs in for several people must
     * not let a wrong password or a forged key ride on the right one's connection. */
    struct buffer all = {.secret = true};
    fields_encode(route, FIELD_WAY | FIELD_SECRET, &all);
    buffer_add_string(&all, config->surroundings,
                      route->proxy_command ? sizeof config->surroundings : 0);
    buffer_add_u8(&all, route->jump != NULL);
    if (route->jump) {
        buffer_add(&all, route->jump->fingerprint, sizeof route->jump->fingerprint);
        fields_encode(route->jump, FIELD_TRUST, &all);
    }
    if (!code && strings_contain(&route->auth_methods, "publickey"))
        code = identities_describe(config, route, &all, error);
    if (!code && all.failed)
        code = error_no_memory(error);
    digest_sha256(all.data, all.size, route->fingerprint);
    buffer_free(&all);
    return code;
}
