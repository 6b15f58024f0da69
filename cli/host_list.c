#include "host_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 9 };

static const char too_long[] = "a host name is longer than 1024 bytes";
static const char bad_range[] = "a range must look like web[1-20], web[01-20] or web[1,3,7-9]";

struct expansion {
    const char *(*add)(void *user, const char *name);
    void *user;
    const char *end; /* of the pattern */
    char name[MAX_HOST_BYTES + MAX_DIGITS + 1];
};

static const char *expand(struct expansion *expansion, const char *at, size_t size, int ranges);

/* Returns how many digits there were, or 0 if that is not a number. */
static int read_number(const char **at, unsigned long *number)
{
    *at += strspn(*at, " ");
    size_t digits = strspn(*at, "0123456789");
    *number = strtoul(*at, NULL, 10);
    *at += digits;
    return digits <= MAX_DIGITS ? (int)digits : 0;
}

/* `at` is the opening bracket, and `rest` follows the closing one. */
static const char *expand_range(struct expansion *expansion, const char *at, const char *rest,
                                size_t size, int ranges)
{
    while (++at < rest) {
        unsigned long first = 0;
        int width = read_number(&at, &first);
        unsigned long last = first;
        if (*at == '-' && (at++, !read_number(&at, &last)))
            return bad_range;
        if (!width || (*at != ',' && *at != ']'))
            return bad_range;
        if (last < first)
            return "a range runs backwards; put the lower number first";
        for (unsigned long number = first; number <= last; number++) {
            int added = snprintf(expansion->name + size, MAX_DIGITS + 1, "%0*lu", width, number);
            const char *fault = expand(expansion, rest, size + (size_t)added, ranges + 1);
            if (fault)
                return fault;
        }
    }
    return NULL;
}

static const char *expand(struct expansion *expansion, const char *at, size_t size, int ranges)
{
    for (; at < expansion->end && size <= MAX_HOST_BYTES; at++) {
        if (*at == '[') {
            const char *close = memchr(at, ']', (size_t)(expansion->end - at));
            if (!close)
                return "a [ has no ]";
            /* An IPv6 address has at least two colons; web[1:5] is a range in another spelling. */
            size_t inside = (size_t)(close - at);
            if (memchr(at, ':', inside) == memrchr(at, ':', inside))
                return ranges < MAX_HOST_RANGES
                           ? expand_range(expansion, at, close + 1, size, ranges)
                           : "a host name has more than 8 ranges";
        }
        expansion->name[size++] = *at;
    }
    if (size > MAX_HOST_BYTES)
        return too_long;
    expansion->name[size] = '\0';
    return expansion->add(expansion->user, expansion->name);
}

const char *host_list_expand(const char *list, const char *(*add)(void *user, const char *name),
                             void *user)
{
    static const char separators[] = ", \t\r\n";
    struct expansion expansion = {add, user, list};
    const char *fault = NULL;
    while (!fault && *(list = expansion.end + strspn(expansion.end, separators))) {
        const char *end = list;
        for (int bracketed = 0; *end && (bracketed || !strchr(separators, *end)); end++)
            bracketed = *end == '[' || (bracketed && *end != ']');
        expansion.end = end;
        fault = expand(&expansion, list, 0, 0);
    }
    return fault;
}

static const char *stop_at_second(void *user, const char *name)
{
    (void)name;
    return ++*(int *)user > 1 ? "enough" : NULL;
}

bool host_list_has_many(const char *list)
{
    int count = 0;
    if (strpbrk(list, ",["))
        host_list_expand(list, stop_at_second, &count);
    return count > 1;
}

/* How many names differ from the first only in the number of `width` digits at `digits`, and count
 * up from it. */
static size_t count_run(const char *const *names, size_t count, const char *digits, int width)
{
    unsigned long first = strtoul(digits, NULL, 10);
    size_t run = 1;
    for (char next[MAX_FOLDED_BYTES]; run < count; run++) {
        (void)snprintf(next, sizeof next, "%.*s%0*lu%s", (int)(digits - *names), *names, width,
                       first + run, digits + width);
        if (strcmp(next, names[run]) != 0)
            break;
    }
    return run;
}

size_t host_list_fold(const char *const *names, size_t count, char out[MAX_FOLDED_BYTES])
{
    static const char decimal[] = "0123456789";
    const char *name = *names;
    /* A range inside an IPv6 address's brackets could not be read back. */
    for (const char *at = name; !strchr(name, '[') && (at = strpbrk(at, decimal));) {
        int width = (int)strspn(at, decimal);
        size_t run = width < MAX_DIGITS ? count_run(names, count, at, width) : 1;
        if (run >= 3) {
            (void)snprintf(out, MAX_FOLDED_BYTES, "%.*s[%.*s-%0*lu]%s", (int)(at - name), name,
                           width, at, width, strtoul(at, NULL, 10) + run - 1, at + width);
            return run;
        }
        at += width;
    }
    (void)snprintf(out, MAX_FOLDED_BYTES, "%s", name);
    return 1;
}
