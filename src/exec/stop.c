#include "exec/stop.h"

#include <stdio.h>

enum {
    GRACE_MS = 1000,   /* from TERM to KILL */
    CONFIRM_MS = 2000, /* from KILL to giving up */
    HOPELESS_MS = 100, /* in place of both, where signals are not expected to arrive */
    RESCUE_MS = 10000, /* for `kill` to start, which may take a login */
};

#define ON_THAT_MACHINE "exec /bin/sh -c '" GROUP_NAME_MACHINE "[ \"$m\" = \"%s\" ]||exit 1;"

void stop_leave_will(struct channel *channel, const struct group_report *report)
{
    char text[CHANNEL_WILL_BYTES];
    snprintf(text, sizeof text, ON_THAT_MACHINE "kill -TERM -%u&&sleep 1&&kill -KILL -%u'",
             report->machine, report->id, report->id);
    channel_set_will(channel, text);
}

/* KILL follows the end of its input, so it is sent even if we vanish. It fails if all that is left
 * of the group belongs to another user. */
static void open_rescue(struct stop *stop, struct session *session,
                        const struct channel_facts *facts, const struct group_report *report)
{
    char term[32] = "", text[512];
    if (stop->state == STOP_TERMINATING)
        snprintf(term, sizeof term, "kill -TERM -%u;", report->id);
    snprintf(text, sizeof text,
             ON_THAT_MACHINE "exec >/dev/null 2>&1;export LC_ALL=C;%sread x;"
                             "case $(kill -KILL -%u 2>&1) in *permitted*) exit 1;;esac'",
             report->machine, term, report->id);
    struct channel_spec spec = {
        .kind = CHANNEL_EXEC,
        .text = text,
        .wait_ms = RESCUE_MS,
        .connection_id = facts->connection_id,
        .rescue = true,
    };
    stop->rescue_tried = true;
    stop->rescue = channel_new(&spec, &session->operation.task);
    stop->rescue_awaited = stop->rescue;
    if (stop->rescue)
        source_open(session->source, stop->rescue);
}

static void allow_time(struct stop *stop, const struct channel_facts *facts, bool hopeless)
{
    uint64_t wait_ms = stop->state == STOP_KILLING ? CONFIRM_MS : GRACE_MS;
    stop->until_ms = now_ms() + (hopeless ? HOPELESS_MS : wait_ms) + facts->round_trip_us / 500;
}

static bool needs_rescue(const struct stop *stop, const struct channel_facts *facts)
{
    /* No server passes a signal to what outlives the shell. */
    return !session_is_gone(facts) &&
           (facts->signals_ignored || (stop->state == STOP_KILLING && session_has_status(facts)));
}

bool stop_advance(struct stop *stop, struct session *session, const struct channel_facts *facts,
                  const struct group_report *report)
{
    bool gone = session_is_gone(facts), hopeless = facts->signals_ignored && !report;
    bool over = gone || facts->state == CHANNEL_CLOSED;
    if (stop->state == STOP_NEW) {
        stop->state = STOP_TERMINATING;
        if (!over && !(facts->signals_ignored && report))
            channel_signal(session->channel, "TERM");
        allow_time(stop, facts, hopeless);
    }
    if (report && report->id && !stop->rescue_tried && needs_rescue(stop, facts))
        open_rescue(stop, session, facts, report);

    struct channel_facts rescue = {.state = CHANNEL_CLOSED};
    if (stop->rescue)
        rescue = channel_facts(stop->rescue);
    if (stop->rescue_awaited) {
        if (rescue.state == CHANNEL_WAITING && !gone)
            return false;
        stop->rescue_awaited = false;
        allow_time(stop, facts, hopeless);
    }

    if (stop->state == STOP_TERMINATING && (over || now_ms() >= stop->until_ms)) {
        stop->state = STOP_KILLING;
        if (!over)
            channel_signal(session->channel, "KILL");
        allow_time(stop, facts, hopeless);
        task_wake(&session->operation.task);
        return false;
    }
    if (stop->state == STOP_KILLING && stop->rescue)
        channel_end(stop->rescue);

    bool rescuing = rescue.started && rescue.state != CHANNEL_CLOSED && !rescue.exited;
    if (now_ms() < stop->until_ms && (!over || rescuing)) {
        task_wake_by(&session->operation.task, stop->until_ms);
        return false;
    }
    session->result.stop_confirmed = gone && !(rescue.exited && rescue.exit_status);
    return true;
}

void stop_close(struct stop *stop)
{
    channel_close(stop->rescue);
    stop->rescue = NULL;
}
