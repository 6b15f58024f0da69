/* Each guard's default and period, and the error that a trip gives. */
#ifndef BASE_GUARD_H
#define BASE_GUARD_H

#include <hawser/client.h>
#include <hawser/meter.h>

void guard_defaults(uint32_t limits[HAWSER_GUARD_SLOTS]);

/* A meter set up for the guard, with the limit in `options`. */
hawser_rate_window guard_window(const hawser_client_options *options, hawser_guard guard);
hawser_rate_floor guard_floor(const hawser_client_options *options, hawser_guard guard);

/* Says that `hop` tripped the guard, and names the option that changes it. */
hawser_code guard_error(hawser_error *error, const hawser_client_options *options,
                        hawser_guard guard, hawser_scope scope, const char *hop);

#endif
