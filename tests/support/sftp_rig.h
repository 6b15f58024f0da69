/* An SFTP session whose server is the test itself, all on the test's thread. */
#ifndef SUPPORT_SFTP_RIG_H
#define SUPPORT_SFTP_RIG_H

#include "route/route.h"
#include "sftp/state.h"

struct rig {
    struct task task;
    struct source source;
    hawser_route route;
    struct sftp_session *session;
};

/* The host is named "box". Each aborts if it cannot do its work. */
void rig_open(struct rig *rig, hawser_client *client);
void rig_close(struct rig *rig);
/* Delivers bytes from the server, and returns what sftp_session_run does. */
bool rig_feed(struct rig *rig, const void *bytes, size_t size);

#endif
