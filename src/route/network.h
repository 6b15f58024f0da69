/* Comma-separated lists of networks in CIDR form, for `Match localnetwork`. */
#ifndef ROUTE_NETWORK_H
#define ROUTE_NETWORK_H

#include <hawser/error.h>

#include <stdbool.h>

bool networks_valid(const char *list);

/* Whether an interface that is up has an address in one of them. */
hawser_code networks_are_local(const char *list, bool *local, hawser_error *error);

#endif
