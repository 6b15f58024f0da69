/* Preloaded into each client that the end-to-end tests run. SSH clients find ~ in the passwd
 * entry, not in $HOME; this points it at $TEST_HOME, so that no test reaches the real ~/.ssh.
 * (nss_wrapper, which the servers get, holds descriptors and is not safe across threads.) */
#include <dlfcn.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static struct passwd *rehome(struct passwd *entry)
{
    static char nowhere[] = "/nonexistent"; /* for the pool, which inherits few variables */
    char *home = getenv("TEST_HOME");
    if (entry && entry->pw_uid == getuid())
        entry->pw_dir = home ? home : nowhere;
    return entry;
}

struct passwd *getpwuid(uid_t uid)
{
    return rehome(NEXT(getpwuid)(uid));
}

struct passwd *getpwnam(const char *name)
{
    return rehome(NEXT(getpwnam)(name));
}

int getpwuid_r(uid_t uid, struct passwd *resultbuf, char *buffer, size_t buflen,
               struct passwd **result)
{
    int error = NEXT(getpwuid_r)(uid, resultbuf, buffer, buflen, result);
    rehome(*result);
    return error;
}

int getpwnam_r(const char *name, struct passwd *resultbuf, char *buffer, size_t buflen,
               struct passwd **result)
{
    int error = NEXT(getpwnam_r)(name, resultbuf, buffer, buflen, result);
    rehome(*result);
    return error;
}
