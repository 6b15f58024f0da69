/* What a server's banner tells of its faults. */
#include "connection/wire.h"

#include <stdlib.h>

/* Whether a signal request is known not to reach the command's process group. OpenSSH takes it from
 * 7.9, and for root from 9.8. Dropbear signals only the shell, and TinySSH nothing. */
bool server_ignores_signals(ssh_session session, const char *user)
{
    const char *banner = ssh_get_serverbanner(session);
    int version = ssh_get_openssh_version(session);
    if (strstr(banner, "-dropbear") || strstr(banner, "-tinyssh"))
        return true;
    if (version == 0 || strstr(banner, "for_Windows"))
        return false;
    return version < SSH_VERSION_INT(7, 9, 0) ||
           (version < SSH_VERSION_INT(9, 8, 0) && strcmp(user, "root") == 0);
}

/* When any session's process exits, Dropbear before 2024.86 closes every session that is open but
 * not yet started, and still runs a command that crosses that CLOSE. */
bool server_is_fragile(ssh_session session)
{
    static const char name[] = "-dropbear";
    const char *version = strstr(ssh_get_serverbanner(session), name);
    if (!version)
        return false;
    const char *release = strchr(version + strlen(name), '.');
    return !release || strtoul(release + 1, NULL, 10) < 86;
}
