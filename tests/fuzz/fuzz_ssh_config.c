/* Any text as an ssh_config, resolved for two hosts and sent through the pool's encoding. */
#include "route/config.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void release_file(void *file)
{
    config_file_free(file);
    free(file);
}

/* Such lines are parsed, but never followed: they would run commands, read files or ask DNS. */
static void disarm(struct config_file *file)
{
    for (size_t at = 0; at < file->count; at++) {
        struct directive *line = &file->directives[at];
        bool reaches_out = line->setting == SET_INCLUDE || line->setting == SET_IDENTITY_FILE ||
                           line->setting == SET_CERTIFICATE_FILE ||
                           line->setting == SET_IDENTITY_AGENT ||
                           line->setting == SET_CANONICALIZE_HOSTNAME;
        for (size_t i = 0; line->setting == SET_MATCH && i < line->values.count; i++)
            reaches_out |= strcasestr(line->values.items[i], "exec") != NULL;
        if (reaches_out)
            line->setting = SET_XAUTH_LOCATION;
    }
}

static void resolve(hawser_config *config, const char *destination)
{
    char *text = NULL;
    if (hawser_config_dump(config, destination, &text, NULL) == HAWSER_OK)
        free(text);
    hawser_route *route;
    if (hawser_config_resolve(config, destination, &route, NULL))
        return;
    struct buffer bytes = {0};
    route_encode(route, true, &bytes);
    struct reader reader = reader_of(bytes.data, bytes.size);
    hawser_route *copy = route_decode(&reader);
    assert(copy && !reader.left && strcmp(copy->hostname, route->hostname) == 0);
    route_release(copy);
    route_release(route);
    buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    hawser_config *config = calloc(1, sizeof *config);
    struct config_file *file = calloc(1, sizeof *file);
    struct buffer text = {0};
    buffer_add(&text, data, size);
    unsetenv("SSH_AUTH_SOCK");
    if (!config || !file || text.failed || !(config->path = strdup("fuzz")) ||
        !(file->path = strdup("fuzz")) || !cache_add(&config->files, "fuzz", file, release_file))
        abort();
    if (config_file_parse(file, text.data, text.size, NULL) == HAWSER_OK) {
        disarm(file);
        resolve(config, "ann@web1");
        resolve(config, "ssh://[::1]:2222");
    }
    hawser_config_free(config);
    buffer_free(&text);
    return 0;
}
