#include "route/criterion.h"

#include "base/error.h"
#include "route/network.h"

static const char *const names[MATCH_UNKNOWN] = {
    [MATCH_ALL] = "all",
    [MATCH_CANONICAL] = "canonical",
    [MATCH_FINAL] = "final",
    [MATCH_COMMAND] = "command",
    [MATCH_TAGGED] = "tagged",
    [MATCH_EXEC] = "exec",
    [MATCH_HOST] = "host",
    [MATCH_LOCAL_NETWORK] = "localnetwork",
    [MATCH_LOCAL_USER] = "localuser",
    [MATCH_ORIGINAL_HOST] = "originalhost",
    [MATCH_SESSION_TYPE] = "sessiontype",
    [MATCH_USER] = "user",
    [MATCH_VERSION] = "version",
};

struct criterion criterion_next(const struct strings *words, size_t *index)
{
    const char *word = words->items[(*index)++];
    struct criterion criterion = {.negated = *word == '!'};
    word += criterion.negated;
    size_t size = strcspn(word, "=");
    while (criterion.kind < MATCH_UNKNOWN && (strlen(names[criterion.kind]) != size ||
                                              strncasecmp(names[criterion.kind], word, size) != 0))
        criterion.kind++;
    if (criterion.kind < MATCH_COMMAND) {
        if (word[size])
            criterion.kind = MATCH_UNKNOWN;
    } else if (word[size]) {
        criterion.argument = word + size + 1;
    } else if (*index < words->count) {
        criterion.argument = words->items[(*index)++];
    }
    return criterion;
}

hawser_code criteria_check(const struct strings *words, hawser_error *error)
{
    for (size_t index = 0, seen = 0; index < words->count; seen++) {
        const char *word = words->items[index];
        struct criterion next = criterion_next(words, &index);
        if (next.kind == MATCH_UNKNOWN)
            return error_set(error, HAWSER_E_CONFIG, "Match has no criterion \"%s\"", word);
        if (next.kind == MATCH_ALL && (seen > 1 || index < words->count))
            return error_set(error, HAWSER_E_CONFIG,
                             "Match all must stand alone, or after canonical or final");
        if (next.kind < MATCH_COMMAND)
            continue;
        if (!next.argument || (next.kind >= MATCH_EXEC && !*next.argument))
            return error_set(error, HAWSER_E_CONFIG, "Match %s needs a value", names[next.kind]);
        if (next.kind == MATCH_LOCAL_NETWORK && !networks_valid(next.argument))
            return error_set(error, HAWSER_E_CONFIG,
                             "Match localnetwork takes networks such as 10.0.0.0/8, not \"%s\"",
                             next.argument);
    }
    return HAWSER_OK;
}
