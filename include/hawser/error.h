/* The one error convention: a call that can fail returns a hawser_code and, unless its last
 * argument is NULL, describes the failure there. On success the error is left alone. */
#ifndef HAWSER_ERROR_H
#define HAWSER_ERROR_H

#include <hawser/export.h>

#include <stddef.h>

/* Values and names are stable. New codes are added at the end. */
typedef enum hawser_code {
    HAWSER_OK = 0,
    HAWSER_E_INVALID,     /* a bad argument, or a call made in the wrong state */
    HAWSER_E_NO_MEMORY,   /* an allocation failed */
    HAWSER_E_SYSTEM,      /* a local system call failed, say for lack of descriptors */
    HAWSER_E_CANCELLED,   /* the caller stopped it */
    HAWSER_E_TIMEOUT,     /* a deadline passed */
    HAWSER_E_LIMIT,       /* input beyond a stated limit */
    HAWSER_E_CONFIG,      /* a malformed ssh_config or destination */
    HAWSER_E_UNSUPPORTED, /* valid, but beyond Hawser, libssh or this server */
    HAWSER_E_RESOLVE,     /* the host's name has no address */
    HAWSER_E_CONNECT,     /* no SSH server answered */
    HAWSER_E_HOST_KEY_UNKNOWN,
    HAWSER_E_HOST_KEY_CHANGED,
    HAWSER_E_HOST_KEY_REVOKED,
    HAWSER_E_AUTH,            /* the server accepted no login */
    HAWSER_E_CONNECTION_LOST, /* closed, reset or silent */
    HAWSER_E_PROTOCOL,        /* the peer broke the protocol */
    HAWSER_E_GUARD,           /* the peer tripped a guard */
    HAWSER_E_REFUSED,         /* the server refused a channel, request or forward */
    HAWSER_E_NO_STATUS,       /* a command's channel closed without an exit status */
    HAWSER_E_BIND,            /* a listener could not be set up */
    HAWSER_E_NOT_FOUND,       /* no such file or folder */
    HAWSER_E_PERMISSION,      /* a file may not be used that way */
    HAWSER_E_EXISTS,          /* a file is in the way */
    HAWSER_E_NO_SPACE,        /* a disk or quota is full */
    HAWSER_E_CHANGED,         /* a source changed while it was read */
    HAWSER_E_IO,              /* any other failure of a file or stream */
} hawser_code;

/* How much the failure took with it. */
typedef enum hawser_scope {
    HAWSER_SCOPE_REQUEST,
    HAWSER_SCOPE_CHANNEL,
    HAWSER_SCOPE_CONNECTION,
} hawser_scope;

/* Both strings are UTF-8 without control characters, so they are safe to print. */
typedef struct hawser_error {
    hawser_code code;
    hawser_scope scope;
    char hop[120];     /* the host or jump host concerned, or "" */
    char message[640]; /* names the host, the cause and, where there is one, the next step */
} hawser_error;

/* The code's stable name, such as "host_key_changed". */
HAWSER_API const char *hawser_code_name(hawser_code code);

/* Copies untrusted bytes so that they are safe on a terminal: valid UTF-8 stays, while control
 * characters, direction overrides and invalid bytes become \xNN. Like snprintf, it always ends
 * `out` with NUL if `out_size` is not 0, and returns the length that the whole text needs. */
HAWSER_API size_t hawser_printable(char *out, size_t out_size, const void *bytes, size_t size);

#endif
