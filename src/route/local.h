/* The local user. */
#ifndef ROUTE_LOCAL_H
#define ROUTE_LOCAL_H

#include <hawser/error.h>

/* From the passwd entry, as ssh has it; without one, from the environment. Either may be NULL. */
struct account {
    char *name, *home;
};

/* The account of that name, or for NULL our own. The caller frees it, whatever the result. */
hawser_code account_find(const char *name, struct account *account, hawser_error *error);
void account_free(struct account *account);

#endif
