/* A destination's settings, in the form of `ssh -G`. */
#include "base/error.h"
#include "route/expand.h"
#include "route/pattern.h"

#include <stdlib.h>

static void add_name(enum setting setting, struct buffer *out)
{
    size_t start = out->size;
    buffer_add_text(out, keywords[setting].name);
    if (!out->failed)
        lower_case(out->data + start);
}

/* The length of the first field, in which brackets may hold colons. */
static size_t field_size(const char *text)
{
    size_t bracketed = *text == '[' ? strcspn(text, "]") : 0;
    return bracketed + strcspn(text + bracketed, ":");
}

/* Each end is shown as a port, a path or [host]:port. */
static void add_forward(enum setting setting, const char *text, struct buffer *out)
{
    unsigned ends = 0;
    for (bool after_host = false; *text; text += *text != '\0') {
        int size = (int)field_size(text);
        bool is_host = !after_host && text[size] == ':' && !memchr(text, '/', (size_t)size) &&
                       (!size || strspn(text, "0123456789") < (size_t)size);
        if (is_host)
            buffer_printf(out, *text == '[' ? " %.*s:" : " [%.*s]:", size, text);
        else
            buffer_printf(out, after_host ? "%.*s" : " %.*s", size, text);
        ends += !is_host;
        after_host = is_host;
        text += size;
    }
    if (setting == SET_REMOTE_FORWARD && ends == 1)
        buffer_add_text(out, " [socks]:0");
}

static void add_value(enum setting setting, const char *value, struct buffer *out)
{
    const struct keyword *keyword = &keywords[setting];
    if (keyword->form == FORM_FORWARD) {
        add_forward(setting, value, out);
    } else if (keyword->form == FORM_ESCAPE && (unsigned char)*value < ' ') {
        buffer_printf(out, " \\^%c", *value + '@');
    } else if (setting == SET_LOG_LEVEL && strcmp(value, "QUIET") == 0) {
        buffer_add_text(out, " SILENT");
    } else if (keyword->shown_as_boolean && strcmp(value, "yes") == 0) {
        buffer_add_text(out, " true");
    } else if (keyword->shown_as_boolean && strcmp(value, "no") == 0) {
        buffer_add_text(out, " false");
    } else {
        buffer_printf(out, " %s", value);
    }
}

static void add_setting(const struct settings *settings, enum setting setting, struct buffer *out)
{
    enum form form = keywords[setting].form;
    const struct strings *values = &settings->values[setting];
    const char *first = settings_get(settings, setting);
    if (form == FORM_REKEY) {
        buffer_printf(out, "rekeylimit %s %s\n", first ? first : "0",
                      values->count > 1 ? values->items[1] : "0");
        return;
    }
    if (!first || ((form == FORM_COMMAND || form == FORM_JUMP || setting == SET_CONTROL_PATH) &&
                   !settings_unless_none(settings, setting)))
        return;
    add_name(setting, out);
    add_value(setting, first, out);
    for (size_t i = 1; i < values->count; i++) {
        if (form != FORM_WORDS) {
            buffer_add_text(out, "\n");
            add_name(setting, out);
        }
        add_value(setting, values->items[i], out);
    }
    buffer_add_text(out, "\n");
}

static hawser_code dump(struct lookup *lookup, char **text)
{
    hawser_code code = lookup_run(lookup);
    if (!code)
        code = expand_setting(lookup, SET_CONTROL_PATH, EXPAND_PATH);
    if (code)
        return code;
    struct buffer out = {0};
    buffer_printf(&out, "host %s\n", lookup->destination->host);
    add_setting(lookup->settings, SET_USER, &out);
    add_setting(lookup->settings, SET_HOSTNAME, &out);
    add_setting(lookup->settings, SET_PORT, &out);
    for (enum setting each = 0; each < SETTING_COUNT; each++)
        if (each != SET_USER && each != SET_HOSTNAME && each != SET_PORT)
            add_setting(lookup->settings, each, &out);
    return (*text = buffer_take(&out)) ? HAWSER_OK : error_no_memory(lookup->error);
}

hawser_code hawser_config_dump(hawser_config *config, const char *destination, char **text,
                               hawser_error *error)
{
    hawser_error failure = {0};
    struct destination parsed;
    struct lookup lookup = {.config = config, .destination = &parsed, .error = &failure};
    hawser_code code = destination_parse(destination, false, &parsed, &failure);
    if (!code)
        code = dump(&lookup, text);
    lookup_free(&lookup);
    destination_free(&parsed);
    return code ? error_copy(error, &failure) : HAWSER_OK;
}
