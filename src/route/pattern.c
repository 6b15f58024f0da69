#include "route/pattern.h"

#include <string.h>

static char lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Only the last star is ever retried, so no pattern takes exponential time. */
static bool matches(const char *pattern, const char *end, const char *text, bool ignore_case)
{
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (pattern < end && (*pattern == '?' || *pattern == *text ||
                                     (ignore_case && lower(*pattern) == lower(*text)))) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    while (pattern < end && *pattern == '*')
        pattern++;
    return pattern == end;
}

bool pattern_matches(const char *pattern, const char *text)
{
    return matches(pattern, pattern + strlen(pattern), text, false);
}

bool pattern_list_matches(const char *list, const char *text, bool ignore_case)
{
    bool found = false;
    while (*list) {
        bool negated = *list == '!';
        const char *end = list + strcspn(list, ",");
        if (matches(list + negated, end, text, ignore_case)) {
            if (negated)
                return false;
            found = true;
        }
        list = end + (*end == ',');
    }
    return found;
}

void lower_case(char *text)
{
    for (; *text; text++)
        *text = lower(*text);
}
