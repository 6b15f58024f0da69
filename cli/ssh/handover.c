#include "handover.h"

#include "../output.h"
#include "../visit.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

/* A script named ssh that calls us would be handed the call for ever. A count, since ssh may also
 * call us properly, as a ProxyCommand. */
#define COUNT_VARIABLE "HAWSER_HANDOVERS"

enum { MAX_HANDOVERS = 8 };

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

const char *handover_need(const hawser_route *route)
{
    if (route_says(route, "ForwardX11", "yes") && is_set("DISPLAY"))
        return "Hawser does not forward X11";
    if (route_says(route, "PermitLocalCommand", "yes") &&
        hawser_route_setting(route, "LocalCommand", 0) &&
        !route_says(route, "LocalCommand", "none"))
        return "Hawser does not run LocalCommand";
    if (route_says(route, "GSSAPIAuthentication", "yes") &&
        route_says(route, "GSSAPIDelegateCredentials", "yes"))
        return "Hawser does not delegate Kerberos credentials";
    if (route_says(route, "HostbasedAuthentication", "yes"))
        return "Hawser has no host-based authentication";
    return NULL;
}

bool handover_might_help(const hawser_route *route, const hawser_error *error)
{
    return error->code == HAWSER_E_UNSUPPORTED ||
           (error->code == HAWSER_E_AUTH && route &&
            route_says(route, "GSSAPIAuthentication", "yes") && is_set("KRB5CCNAME"));
}

static bool is_this_program(const struct stat *candidate)
{
    char path[PATH_MAX];
    size_t size = sizeof path;
    struct stat self;
    return uv_exepath(path, &size) == 0 && stat(path, &self) == 0 &&
           self.st_dev == candidate->st_dev && self.st_ino == candidate->st_ino;
}

/* We may be on PATH under the name ssh ourselves. */
static bool find_ssh(char path[PATH_MAX])
{
    const char *folders = is_set("PATH") ? getenv("PATH") : "/usr/bin:/bin";
    for (size_t size; folders && *folders; folders += size + (folders[size] == ':')) {
        size = strcspn(folders, ":");
        struct stat status;
        if (size && snprintf(path, PATH_MAX, "%.*s/ssh", (int)size, folders) < PATH_MAX &&
            stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 &&
            !is_this_program(&status))
            return true;
    }
    return false;
}

void handover(char **argv, const char *reason)
{
    const char *so_far = getenv(COUNT_VARIABLE);
    unsigned long count = so_far ? strtoul(so_far, NULL, 10) : 0;
    char path[PATH_MAX], next[24];
    (void)snprintf(next, sizeof next, "%lu", count + 1);
    const char *obstacle = NULL;
    if (is_set("HAWSER_HOST_KEY") || is_set("HAWSER_IDENTITY"))
        obstacle = "it would ignore HAWSER_HOST_KEY and HAWSER_IDENTITY";
    else if (!find_ssh(path))
        obstacle = "there is none on PATH";
    else if (count >= MAX_HANDOVERS)
        obstacle = "the one on PATH leads back to hawser-ssh";
    if (!obstacle) {
        say_verbose("%s; handing the call to %s", reason, path);
        output_flush();
        argv[0] = path; /* ssh runs itself by this name for a ProxyJump */
        if (setenv(COUNT_VARIABLE, next, 1) == 0)
            execv(path, argv);
        obstacle = strerror(errno);
    }
    say_error("%s", reason);
    say_error("ssh cannot take the call instead: %s", obstacle);
}
