/* The limits that cut off a misbehaving peer. Each is on by default, and 0 turns it off. */
#ifndef HAWSER_GUARD_H
#define HAWSER_GUARD_H

#include <hawser/export.h>

typedef enum hawser_guard {
    /* Events on one connection, in each second unless said. */
    HAWSER_GUARD_GLOBAL_REQUESTS,
    HAWSER_GUARD_CHANNEL_REQUESTS,
    HAWSER_GUARD_CHANNEL_OPENS, /* those that we did not ask for */
    HAWSER_GUARD_EMPTY_DATA,
    HAWSER_GUARD_REKEYS,        /* those that no traffic explains */
    HAWSER_GUARD_IDLE_PACKETS,  /* those that bring nothing we wanted */
    HAWSER_GUARD_LOGIN_PROMPTS, /* prompts and banners, in each minute */
    HAWSER_GUARD_SFTP_REPLIES,  /* those that bring no progress */
    /* Least bytes a second, while a message has begun or is owed at once. */
    HAWSER_GUARD_HANDSHAKE_RATE,
    HAWSER_GUARD_SFTP_RATE,
    HAWSER_GUARD_SOCKS_RATE,
    HAWSER_GUARD_POOL_RATE,

    HAWSER_GUARD_SLOTS = 32 /* room for more, without a change of ABI */
} hawser_guard;

/* The guard's name, such as "idle-packets"; NULL past the last one. */
HAWSER_API const char *hawser_guard_name(hawser_guard guard);

#endif
