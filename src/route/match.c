/* Host and Match lines. */
#include "base/error.h"
#include "route/criterion.h"
#include "route/expand.h"
#include "route/network.h"
#include "route/pattern.h"
#include "route/shell.h"

#include <stdlib.h>

/* Long enough for a helper that has a person log in through a browser. */
enum { MATCH_EXEC_TIMEOUT_MS = 300 * 1000 };

static bool host_matches(const struct strings *patterns, const char *host)
{
    bool found = false;
    for (size_t i = 0; i < patterns->count; i++) {
        bool negated = *patterns->items[i] == '!';
        if (pattern_matches(patterns->items[i] + negated, host)) {
            if (negated)
                return false;
            found = true;
        }
    }
    return found;
}

static hawser_code test_exec(const struct lookup *lookup, const char *text, bool *holds)
{
    char *command;
    hawser_code code = expand(lookup, text, EXPAND_TOKENS | EXPAND_SHELL, &command);
    if (code)
        return code;
    code = shell_test(command, MATCH_EXEC_TIMEOUT_MS, holds, lookup->error);
    free(command);
    return code;
}

static hawser_code test_host(const struct lookup *lookup, const char *patterns, bool *holds)
{
    struct buffer host = {0};
    expand_host(lookup, &host);
    char *text = buffer_take(&host);
    if (!text)
        return error_no_memory(lookup->error);
    *holds = pattern_list_matches(patterns, text, true);
    free(text);
    return HAWSER_OK;
}

/* What the criterion compares its patterns with; NULL for nothing. */
static const char *subject_of(const struct lookup *lookup, enum criterion_kind kind)
{
    const char *command = lookup->depth ? NULL : lookup->config->command;
    switch (kind) {
    case MATCH_COMMAND:
        return command;
    case MATCH_TAGGED:
        return settings_get(lookup->settings, SET_TAG);
    case MATCH_LOCAL_USER:
        return lookup->config->account.name;
    case MATCH_ORIGINAL_HOST:
        return lookup->destination->host;
    case MATCH_USER:
        return expand_user(lookup);
    default:
        if (!settings_is(lookup->settings, SET_SESSION_TYPE, "default"))
            return settings_get(lookup->settings, SET_SESSION_TYPE);
        return lookup->depth ? "none" : command && *command ? "exec" : "shell";
    }
}

static hawser_code test(const struct lookup *lookup, const struct criterion *criterion, bool *holds)
{
    switch (criterion->kind) {
    case MATCH_ALL:
        *holds = true;
        return HAWSER_OK;
    case MATCH_CANONICAL:
    case MATCH_FINAL:
        *holds = lookup->host != NULL;
        return HAWSER_OK;
    case MATCH_EXEC:
        return test_exec(lookup, criterion->argument, holds);
    case MATCH_HOST:
        return test_host(lookup, criterion->argument, holds);
    case MATCH_LOCAL_NETWORK:
        return networks_are_local(criterion->argument, holds, lookup->error);
    case MATCH_VERSION:
        return error_set(lookup->error, HAWSER_E_UNSUPPORTED,
                         "Match version asks which OpenSSH this is, and Hawser is none; use ssh, "
                         "or a config without it");
    default: {
        const char *subject = subject_of(lookup, criterion->kind);
        *holds = subject && *subject ? pattern_list_matches(criterion->argument, subject,
                                                            criterion->kind == MATCH_ORIGINAL_HOST)
                                     : !*criterion->argument;
        return HAWSER_OK;
    }
    }
}

hawser_code lookup_match(struct lookup *lookup, const struct directive *directive, bool may_run,
                         bool *matched)
{
    const struct strings *words = &directive->values;
    if (directive->setting == SET_HOST) {
        *matched =
            may_run && host_matches(words, lookup->host ? lookup->host : lookup->destination->host);
        return HAWSER_OK;
    }
    *matched = may_run;
    for (size_t index = 0; index < words->count;) {
        struct criterion criterion = criterion_next(words, &index);
        lookup->wants_final_pass |= criterion.kind == MATCH_FINAL && !criterion.negated;
        if (!*matched)
            continue;
        bool holds = false;
        hawser_code code = test(lookup, &criterion, &holds);
        if (code)
            return code;
        *matched = holds != criterion.negated;
    }
    return HAWSER_OK;
}
