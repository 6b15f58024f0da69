#include "channel/engine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_LINE_BYTES = 2048, MAX_WAITING_LINES = 10000 };

struct line {
    struct event event;
    hawser_client *client;
    hawser_log_level level;
    char text[];
};

bool client_logs(const hawser_client *client, hawser_log_level level)
{
    return client->options.on_log && level <= client->options.log_level;
}

static void deliver(struct event *event)
{
    struct line *line = CONTAINER_OF(event, struct line, event);
    line->client->options.on_log(line->client->options.user, line->level, line->text);
    free(line);
}

static bool far_behind(hawser_client *client)
{
    pthread_mutex_lock(&client->events.lock);
    bool behind = client->events.announcements.count >= MAX_WAITING_LINES;
    pthread_mutex_unlock(&client->events.lock);
    return behind;
}

void client_log(hawser_client *client, hawser_log_level level, const char *format, ...)
{
    if (!client_logs(client, level) || far_behind(client))
        return;
    char raw[MAX_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);

    size_t size = hawser_printable(NULL, 0, raw, strlen(raw)) + 1;
    struct line *line = malloc(sizeof *line + size);
    if (!line)
        return;
    *line = (struct line){.event.run = deliver, .client = client, .level = level};
    hawser_printable(line->text, size, raw, strlen(raw));
    if (!client_announce(client, &line->event))
        free(line);
}
