/* What ssh does once it knows the host: the route's forwards, and one session on our standard
 * streams, with a pty where RequestTTY asks for it. `hawser shell`, `hawser exec` and
 * `hawser-ssh` share it. */
#ifndef CLI_VISIT_H
#define CLI_VISIT_H

#include "session.h"

struct visit {
    /* Given. */
    struct session *session; /* started */
    hawser_route *route;
    const char *command;       /* a shell line or a subsystem; NULL for RemoteCommand or a shell */
    const char *const *argv;   /* in place of `command`: words that are to arrive unchanged */
    const char *relay_address; /* in place of a session, as with -W */
    /* In place of all three: a command that runs just so, whatever the route says of forwards and
     * sessions. Its `io` and callbacks are not used. */
    const hawser_exec_options *exact;
    bool no_input;
    int output_fd, errors_fd; /* or -1 */
    void (*on_ready)(void);   /* logged in, with the forwards set up; may be NULL */

    /* Afterwards. A relay that ends cleanly has EXITED with 0. */
    hawser_result result;
    bool had_terminal;
    bool hung_up;      /* by the escape */
    bool refused;      /* the library did not take the work */
    hawser_exec *exec; /* private: it holds the result's captured output */
};

/* Runs it to its end, and leaves the session stopped and the terminal as it was. */
void visit_run(struct visit *visit);
/* Frees the output that an exact command's result has captured. */
void visit_release(struct visit *visit);

bool route_says(const hawser_route *route, const char *keyword, const char *value);
bool route_has_forwards(const hawser_route *route);
/* Whether LogLevel hides all but errors. */
bool route_is_quiet(const hawser_route *route);

#endif
