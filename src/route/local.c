#include "route/local.h"

#include "base/error.h"
#include "base/system.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

static bool copy(char **to, const char *text)
{
    return !text || !*text || (*to = strdup(text));
}

hawser_code account_find(const char *name, struct account *account, hawser_error *error)
{
    char room[16 * KIB];
    struct passwd entry, *found = NULL;
    *account = (struct account){0};
    int number = name ? getpwnam_r(name, &entry, room, sizeof room, &found)
                      : getpwuid_r(getuid(), &entry, room, sizeof room, &found);
    if (is_shortage(number))
        return error_system(error, number, "cannot look up the local user");
    if (!found && name)
        return HAWSER_OK;
    if (!found) {
        entry.pw_name = getenv("USER") ? getenv("USER") : getenv("LOGNAME");
        entry.pw_dir = getenv("HOME");
    }
    if (!copy(&account->name, entry.pw_name) || !copy(&account->home, entry.pw_dir))
        return error_no_memory(error);
    return HAWSER_OK;
}

void account_free(struct account *account)
{
    free(account->name);
    free(account->home);
    *account = (struct account){0};
}
