/* What is said on the pool's socket. Both ends are of one version, since the socket's name covers
 * it. A message is a type, an id and a counted body; the comments give the id, then the body.
 *
 * A command goes: OPEN, ACK, GO, then INPUT and WISHES one way and OUTPUT and FACTS the other. The
 * pool does nothing for a channel before its GO, which follows only an ACK, so until then the
 * borrower may take the work elsewhere. Each side always reads, and a stream that is stalled stops
 * for want of CREDIT, so it holds up nothing else. */
#ifndef SHARE_MESSAGE_H
#define SHARE_MESSAGE_H

#include "base/byte_queue.h"
#include "base/reader.h"

/* Raise it with any change to a message. */
enum { MESSAGE_VERSION = 3 };

#define MESSAGE_MAX_BYTES (4 * MIB)

enum message_type {
    /* Each begins a conversation. */
    MESSAGE_HELLO = 1,  /* 0; options. From a borrower */
    MESSAGE_STATUS,     /* 0; nothing. Answered by a CONNECTION for each, then REPORT */
    MESSAGE_STOP,       /* force; host or NULL. Answered by STOPPED */
    MESSAGE_REPORT,     /* 0; pool info */
    MESSAGE_CONNECTION, /* 0; connection info */
    MESSAGE_STOPPED,    /* how many hosts; nothing */

    /* From a borrower. */
    MESSAGE_ROUTE,        /* route; the route, without secrets */
    MESSAGE_FORGET,       /* route; nothing */
    MESSAGE_WAITERS,      /* route; how much work the borrower's own limit holds back */
    MESSAGE_OPEN,         /* channel; route, spec */
    MESSAGE_GO,           /* channel; nothing */
    MESSAGE_WISHES,       /* channel; wishes */
    MESSAGE_CLOSE,        /* channel; nothing */
    MESSAGE_PING,         /* 0; nothing */
    MESSAGE_INPUT,        /* channel; bytes */
    MESSAGE_SECRET_INPUT, /* likewise, to be wiped */

    /* From the pool. */
    MESSAGE_OUTPUT,  /* channel; bytes */
    MESSAGE_ERRORS,  /* channel; bytes */
    MESSAGE_ACK,     /* channel; nothing */
    MESSAGE_FACTS,   /* channel; facts. An end comes after all the data, and CLOSED frees the id */
    MESSAGE_BUSY,    /* channel; when its connection last received data. Goes before a PONG */
    MESSAGE_PONG,    /* 0; nothing */
    MESSAGE_CALL,    /* route; the hop, counted back from the last, and a socket for the call */
    MESSAGE_GOODBYE, /* 0; nothing. The pool is stopping, and wants no new work */

    /* From either. */
    MESSAGE_CREDIT, /* channel; bytes passed on, and whether the EOF has been too */

    /* On a call's own socket. */
    MESSAGE_REQUEST, /* 0; bytes */
    MESSAGE_REPLY,   /* how many descriptors come with it; bytes */
    MESSAGE_FAILURE, /* 0; error */
};

/* Valid until the next one is received. */
struct message {
    enum message_type type; /* may be none of the above */
    uint32_t id;
    struct reader body;
    struct byte_queue *bytes; /* the same bytes, which may be moved away */
};

static inline bool message_is_stream(enum message_type type)
{
    return type >= MESSAGE_INPUT && type <= MESSAGE_ERRORS;
}

#endif
