#include "exec/stop.h"

#include <stdio.h>

enum {
    GRACE_MS = 1000,   /* from TERM to KILL */
    CONFIRM_MS = 2000, /* from KILL to giving up */
    HOPELESS_MS = 100, /* in place of both, where signals are not expected to arrive */
    RESCUE_MS = 10000, /* for `kill` to start, which may take a login */
    STALE_MS = 10000,  /* after the shell has gone, its id may have passed to another group */
};

#define ON_THAT_MACHINE "exec /bin/sh -c '" GROUP_NAME_MACHINE "[ \"$m\" = \"%s\" ]||exit 1;"

/* Dropbear and TinySSH give a command no group of its own. There $a lists the shell and, once `w`
 * has run, its descendants, which are frozen as they are found so that none forks unseen. */
static const char family_script[] =
    "a=\" $g \";w(){ n=1;while [ $n ];do n= e=1;kill -STOP $a;for l in $(cat /proc/[0-9]*/stat|"
    "sed -n \"s/^\\([0-9]*\\) .*) . \\([0-9]*\\) .*/\\1:\\2/p\");do e=0;"
    "case $a in *\" ${l%:*} \"*);;*\" ${l#*:} \"*)a=\"$a${l%:*} \" n=1;;esac;done;done;};";

void stop_update_will(struct channel *channel, const struct group_report *report)
{
    char text[CHANNEL_WILL_BYTES] = "";
    if (report)
        snprintf(text, sizeof text,
                 ON_THAT_MACHINE
                 "g=-%u;kill -0 $g||g=${g#-};kill -TERM $g&&sleep 1&&kill -KILL $g'",
                 report->machine, report->id);
    channel_set_will(channel, text);
}

/* It prints a line once TERM has been sent. KILL follows the end of its input, so it is sent even
 * if we vanish. It fails if what is left belongs to another user. */
static void open_rescue(struct stop *stop, struct session *session,
                        const struct channel_facts *facts, const struct group_report *report)
{
    char text[1024];
    snprintf(text, sizeof text,
             ON_THAT_MACHINE "exec 2>/dev/null;export LC_ALL=C;g=%u e=0;"
                             "if kill -0 -$g;then a=-$g;w(){ :;};else %s fi;%secho;read x;w;"
                             "case $(kill -KILL $a 2>&1) in *permitted*)e=1;;esac;exit $e'",
             report->machine, report->id, session_has_status(facts) ? "exit 0;" : family_script,
             stop->state == STOP_TERMINATING ? "w;kill -TERM $a;kill -CONT $a;" : "");
    struct channel_spec spec = {
        .kind = CHANNEL_EXEC,
        .text = text,
        .connection_id = facts->connection_id,
        .rescue = true,
    };
    stop->rescue_tried = true;
    stop->until_ms = now_ms() + RESCUE_MS;
    stop->rescue = channel_new(&spec, &session->operation.task);
    stop->rescue_awaited = stop->rescue;
    if (stop->rescue)
        source_open(session->source, stop->rescue);
}

/* Or never will. */
static bool rescue_has_acted(struct stop *stop, struct session *session,
                             const struct channel_facts *rescue)
{
    struct byte_queue line = {0};
    bool acted = channel_read(stop->rescue, CHANNEL_OUTPUT, &line, 1) > 0;
    byte_queue_clear(&line);
    task_wake_by(&session->operation.task, stop->until_ms);
    return acted || rescue->state == CHANNEL_CLOSED || now_ms() >= stop->until_ms;
}

static void allow_time(struct stop *stop, const struct channel_facts *facts, bool hopeless)
{
    uint64_t wait_ms = stop->state == STOP_KILLING ? CONFIRM_MS : GRACE_MS;
    stop->until_ms = now_ms() + (hopeless ? HOPELESS_MS : wait_ms) + facts->round_trip_us / 500;
}

static bool needs_rescue(const struct stop *stop, const struct session *session,
                         const struct channel_facts *facts)
{
    if (!session_has_status(facts))
        return facts->signals_ignored;
    /* No server passes a signal to what outlives the shell. */
    return !facts->ended && now_ms() - session->status_ms < STALE_MS &&
           (facts->signals_ignored || stop->state == STOP_KILLING);
}

static void send_signal(struct stop *stop, struct session *session,
                        const struct channel_facts *facts, const char *name)
{
    if (session_is_gone(facts) || facts->state == CHANNEL_CLOSED)
        return;
    channel_signal(session->channel, name);
    /* Dropbear then ends the shell alone, and closes the output whoever else holds it. */
    stop->in_doubt = facts->signals_ignored;
}

bool stop_advance(struct stop *stop, struct session *session, const struct channel_facts *facts,
                  const struct group_report *report)
{
    bool gone = session_is_gone(facts), hopeless = facts->signals_ignored && !report;
    bool over = gone || facts->state == CHANNEL_CLOSED;
    if (stop->state == STOP_NEW) {
        stop->state = STOP_TERMINATING;
        if (!facts->signals_ignored || !report)
            send_signal(stop, session, facts, "TERM");
        allow_time(stop, facts, hopeless);
    }
    if (report && report->id && !stop->rescue_tried && needs_rescue(stop, session, facts))
        open_rescue(stop, session, facts, report);

    struct channel_facts rescue = {.state = CHANNEL_CLOSED};
    if (stop->rescue)
        rescue = channel_facts(stop->rescue);
    if (stop->rescue_awaited) {
        if (!gone && !rescue_has_acted(stop, session, &rescue))
            return false;
        stop->rescue_awaited = false;
        allow_time(stop, facts, hopeless);
    }

    if (stop->state == STOP_TERMINATING && (over || now_ms() >= stop->until_ms)) {
        stop->state = STOP_KILLING;
        if (!rescue.started)
            send_signal(stop, session, facts, "KILL");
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
    session->result.stop_confirmed =
        gone && (rescue.started ? rescue.exited && !rescue.exit_status : !stop->in_doubt);
    return true;
}

void stop_close(struct stop *stop)
{
    channel_close(stop->rescue);
    stop->rescue = NULL;
}
