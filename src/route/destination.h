/* Destinations and jump hosts as people write them, and which names are safe to use. */
#ifndef ROUTE_DESTINATION_H
#define ROUTE_DESTINATION_H

#include <hawser/error.h>

#include <stdbool.h>
#include <stdint.h>

enum { DESTINATION_MAX_NAME_BYTES = 1024 };

struct destination {
    char *user; /* or NULL */
    char *host;
    uint16_t port; /* or 0 */
};

/* Reads `[user@]host` or an ssh:// URL, and with `jump` also `[user@]host:port`. It does not check
 * the names. The caller frees the destination, whatever the result. */
hawser_code destination_parse(const char *text, bool jump, struct destination *destination,
                              hawser_error *error);
void destination_free(struct destination *destination);

/* A number or a service's name; 0 if it is neither. */
uint16_t port_parse(const char *text);

/* Each refuses a name that a shell or a program's options could take for more than a name. */
hawser_code host_name_check(const char *host, hawser_error *error);
hawser_code user_name_check(const char *user, hawser_error *error);
/* Whether the text stays one plain word in a shell command, quoted there or not. */
bool is_shell_word(const char *text);

#endif
