#include "route/strings.h"

#include <stdlib.h>

bool strings_take(struct strings *list, char *text)
{
    if (!text)
        return false;
    /* Room doubles at each power of two, so the count alone tells when it has run out. */
    size_t used = list->count + 1;
    if ((used & list->count) == 0) {
        char **items = reallocarray(list->items, 2 * used, sizeof *items);
        if (!items) {
            free(text);
            return false;
        }
        list->items = items;
    }
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
    return true;
}

bool strings_add(struct strings *list, const char *text)
{
    return strings_take(list, strdup(text));
}

bool strings_add_all(struct strings *list, const struct strings *from)
{
    for (size_t i = 0; i < from->count; i++)
        if (!strings_add(list, from->items[i]))
            return false;
    return true;
}

bool strings_split(struct strings *list, const char *text, const char *separators)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t size = strcspn(text, separators);
        if (!strings_take(list, strndup(text, size)))
            return false;
        text += size;
    }
    return true;
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

size_t strings_find_variable(const struct strings *list, const char *variable)
{
    size_t index = 0, size = strcspn(variable, "=") + 1;
    while (index < list->count && strncmp(list->items[index], variable, size) != 0)
        index++;
    return index;
}

void strings_remove(struct strings *list, size_t index)
{
    free(list->items[index]);
    memmove(list->items + index, list->items + index + 1,
            (list->count-- - index) * sizeof *list->items);
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

void strings_free_secret(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        explicit_bzero(list->items[i], strlen(list->items[i]));
    strings_free(list);
}

void secret_free(char *text)
{
    if (text)
        explicit_bzero(text, strlen(text));
    free(text);
}
