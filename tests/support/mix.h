/* One round of mixed work: commands, a terminal, a copy each way, a tunnel and a flow, all at once.
 * Whatever befalls it, each piece must complete exactly once, and no success may be wrong.
 *
 * The server must share the working folder. Each command appends its name to the file `ran`, and
 * each outcome is printed as "NAME OUTCOME", so that the test can see that none ran twice. */
#ifndef SUPPORT_MIX_H
#define SUPPORT_MIX_H

#include <hawser/hawser.h>

#include <pthread.h>
#include <stdatomic.h>

enum piece_kind { PIECE_COMMAND, PIECE_TERMINAL, PIECE_UP, PIECE_DOWN, PIECE_TUNNEL, PIECE_FLOW };
enum { MIX_COMMANDS = 6, MIX_PIECES = MIX_COMMANDS + PIECE_FLOW };

struct piece {
    struct mix *mix;
    enum piece_kind kind;
    void *handle; /* NULL if the call was refused */
    size_t size, received;
    unsigned completions;
    bool succeeded;
};

struct mix {
    /* Given. */
    hawser_client *client;
    hawser_route *route;
    uint16_t echo_port;
    unsigned round;
    bool small;
    void (*on_callback)(struct mix *mix); /* optional; runs at the start of every callback */

    struct piece pieces[MIX_PIECES];
    unsigned unfinished, failures;
    uint16_t tunnel_port;
    pthread_t visitor;
    bool visiting;
    atomic_bool echoed;
};

/* Makes the files that every round copies. */
void mix_prepare(bool small);
/* Puts old files where the next round copies to. */
void mix_reset_targets(void);
void mix_start(struct mix *mix);
/* Any thread. */
void mix_cancel(struct mix *mix, size_t index);
/* Once nothing is unfinished: checks the files, counts the failures and releases the handles. */
void mix_finish(struct mix *mix);

#endif
