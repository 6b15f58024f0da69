/* The results of commands, as JSON and for people. */
#ifndef CLI_EXEC_REPORT_H
#define CLI_EXEC_REPORT_H

#include <hawser/result.h>

struct subject {
    size_t index;
    size_t line; /* of a batch; else 0 */
    const char *host, *command;
};

static inline bool succeeded(const hawser_result *result)
{
    return result->outcome == HAWSER_EXITED && result->exit_code == 0;
}

/* Whether a call was refused for what was typed. */
static inline bool is_usage_fault(const hawser_error *error)
{
    return error->code == HAWSER_E_INVALID || error->code == HAWSER_E_LIMIT;
}

/* The words as they would be typed at a shell, for the caller to free. */
char *show_command(int count, char **words);

/* For a command that was never submitted. */
hawser_result result_not_started(const hawser_error *error);

void report_json(const struct subject *subject, const hawser_result *result);
/* Says on standard error what the output does not show. `status_shown` is for a command whose
 * status is our own, or heads its group. */
void report_text(const struct subject *subject, const hawser_result *result, bool status_shown);

struct tally {
    uint64_t began_ms;
    size_t total, succeeded, outcomes[HAWSER_CANCELLED + 1];
    size_t queued; /* commands that found every session in use */
    uint64_t longest_wait_us;
};

void tally_add(struct tally *tally, const hawser_result *result);
/* `noun` is "host" or "command". */
void tally_report(const struct tally *tally, const char *noun, uint64_t logins, bool json);

#endif
