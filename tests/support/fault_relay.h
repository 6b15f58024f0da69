/* A relay on loopback that harms the connections through it, as a seed decides. */
#ifndef SUPPORT_FAULT_RELAY_H
#define SUPPORT_FAULT_RELAY_H

#include <stdint.h>

/* Returns its own port. It serves until the process ends. */
uint16_t fault_relay_start(uint16_t server_port);

/* The next few connections are each cut, reset, stalled, split or corrupted at a byte drawn from
 * the seed, and later ones pass whole. Seed 0 harms none. */
void fault_relay_seed(unsigned seed);

/* Closes every connection, and waits until their descriptors are gone. */
void fault_relay_clear(void);

/* How many faults have struck so far. */
unsigned fault_relay_strikes(void);

int loopback_connect(uint16_t port);

#endif
