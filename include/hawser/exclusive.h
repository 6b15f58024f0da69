/* Exclusive use of one connection: whole operations run on it one at a time, in the order asked
 * for. There is no fallback: if the connection is lost, so is the work of every later turn. */
#ifndef HAWSER_EXCLUSIVE_H
#define HAWSER_EXCLUSIVE_H

#include <hawser/connection.h>

typedef struct hawser_exclusive hawser_exclusive;
typedef struct hawser_turn hawser_turn;

/* Takes over the caller's handle of `connection`, unless it fails. */
HAWSER_API HAWSER_CHECK hawser_code hawser_exclusive_new(hawser_client *client,
                                                         hawser_connection *connection,
                                                         hawser_exclusive **exclusive,
                                                         hawser_error *error);

/* Cancels the turns that still wait. The connection closes once the last turn has been ended. */
HAWSER_API void hawser_exclusive_free(hawser_exclusive *exclusive);

/* Runs exactly once: with the connection, which is the turn's alone until hawser_turn_end, or with
 * NULL and the reason if the turn was cancelled. */
typedef void hawser_turn_callback(void *user, hawser_turn *turn, hawser_connection *connection,
                                  const hawser_error *error);

/* Joins the line. `turn` may be NULL, since the callback gets it too. */
HAWSER_API HAWSER_CHECK hawser_code hawser_turn_request(hawser_exclusive *exclusive,
                                                        hawser_turn_callback *on_turn, void *user,
                                                        hawser_turn **turn, hawser_error *error);

/* The same, but blocks until the turn has come. */
HAWSER_API HAWSER_CHECK hawser_code hawser_turn_take(hawser_exclusive *exclusive,
                                                     hawser_turn **turn,
                                                     hawser_connection **connection,
                                                     hawser_error *error);

/* Any thread. Leaves the line; does nothing once the turn has come. */
HAWSER_API void hawser_turn_cancel(hawser_turn *turn);

/* Any thread, once for each turn, cancelled or not, and not before its callback has begun. Lets the
 * next one in, and frees the handle. */
HAWSER_API void hawser_turn_end(hawser_turn *turn);

#endif
