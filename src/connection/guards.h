/* What a connection's guards keep count of. */
#ifndef CONNECTION_GUARDS_H
#define CONNECTION_GUARDS_H

#include <hawser/guard.h>
#include <hawser/meter.h>

struct guards {
    hawser_rate_window meters[HAWSER_GUARD_IDLE_PACKETS + 1];
    uint64_t strays_counted;
    /* Packets that what we sent may still draw: since the credit last aged, and from before. */
    uint64_t credit, old_credit, aged_ms;

    uint64_t rekey_credit_bytes, rekey_began_packets;
    bool rekeying;

    /* For a packet or a key exchange that has begun. */
    hawser_rate_floor pace;
    uint64_t paced_bytes, paced_packets, paced_ms;
    bool unfinished;
};

#endif
