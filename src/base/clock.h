/* A clock that never goes back, is never 0, and stands still while the machine is suspended. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>

uint64_t now_ms(void);
uint64_t now_us(void);

#endif
