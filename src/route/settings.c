#include "route/settings.h"

#include "base/error.h"
#include "route/pattern.h"

#include <stdlib.h>
#include <sys/socket.h>

static bool is_none(const char *value)
{
    return strcasecmp(value, "none") == 0;
}

static bool apply_send_env(struct strings *names, const char *word)
{
    if (*word != '-')
        return strings_add(names, word);
    for (size_t i = names->count; i-- > 0;)
        if (pattern_matches(word + 1, names->items[i]))
            strings_remove(names, i);
    return true;
}

static bool apply_word(struct strings *values, enum form form, const char *word, size_t index)
{
    switch (form) {
    case FORM_SEND_ENV:
        return apply_send_env(values, word);
    case FORM_SET_ENV:
        return strings_find_variable(values, word) < values->count || strings_add(values, word);
    case FORM_FILES:
    case FORM_FORWARD:
        return strings_contain(values, word) || strings_add(values, word);
    default:
        return index < values->count || strings_add(values, word);
    }
}

/* Of ProxyJump and ProxyCommand the first wins, except that `ProxyJump none` rules out only
 * other jumps. */
static bool has_lost(const struct settings *settings, enum setting setting)
{
    enum form form = keywords[setting].form;
    if (form == FORM_SEND_ENV || form == FORM_FILES || form == FORM_FORWARD || form == FORM_REKEY)
        return false;
    return settings->values[setting].count ||
           (setting == SET_PROXY_JUMP && settings->values[SET_PROXY_COMMAND].count) ||
           (setting == SET_PROXY_COMMAND && settings_unless_none(settings, SET_PROXY_JUMP));
}

hawser_code settings_apply(struct settings *settings, const struct directive *directive,
                           hawser_error *error)
{
    const struct keyword *keyword = &keywords[directive->setting];
    struct strings *values = &settings->values[directive->setting];
    if (has_lost(settings, directive->setting))
        return HAWSER_OK;
    if (values->count + directive->values.count > SETTINGS_MAX_VALUES)
        return error_set(error, HAWSER_E_LIMIT, "%s has over %d values", keyword->name,
                         SETTINGS_MAX_VALUES);
    for (size_t i = 0; i < directive->values.count; i++)
        if (!apply_word(values, keyword->form, directive->values.items[i], i))
            return error_no_memory(error);
    return HAWSER_OK;
}

bool settings_put(struct settings *settings, enum setting setting, const char *value)
{
    struct strings one = {0};
    if (!strings_add(&one, value))
        return false;
    strings_free(&settings->values[setting]);
    settings->values[setting] = one;
    return true;
}

const char *settings_get(const struct settings *settings, enum setting setting)
{
    const struct strings *values = &settings->values[setting];
    return values->count ? values->items[0] : keywords[setting].fallback;
}

const char *settings_unless_none(const struct settings *settings, enum setting setting)
{
    const char *value = settings_get(settings, setting);
    return value && !is_none(value) ? value : NULL;
}

bool settings_is(const struct settings *settings, enum setting setting, const char *value)
{
    const char *found = settings_get(settings, setting);
    return found && strcmp(found, value) == 0;
}

bool settings_flag(const struct settings *settings, enum setting setting)
{
    return settings_is(settings, setting, "yes");
}

uint64_t settings_number(const struct settings *settings, enum setting setting, size_t index)
{
    const struct strings *values = &settings->values[setting];
    const char *value = index < values->count ? values->items[index] : keywords[setting].fallback;
    return value ? strtoull(value, NULL, 10) : 0;
}

int settings_address_family(const struct settings *settings)
{
    if (settings_is(settings, SET_ADDRESS_FAMILY, "any"))
        return AF_UNSPEC;
    return settings_is(settings, SET_ADDRESS_FAMILY, "inet") ? AF_INET : AF_INET6;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; settings && i < SETTING_COUNT; i++)
        strings_free(&settings->values[i]);
    free(settings);
}
