#include "base/guard.h"

#include "base/error.h"

/* docs/security.md gives the reason for each figure. */
static const struct {
    const char *name;
    uint32_t limit;
    uint32_t period_ms; /* a window's width, or a floor's grace */
    const char *before, *after;
} guards[] = {
    [HAWSER_GUARD_GLOBAL_REQUESTS] = {"global-requests", 200, 1000, "more than",
                                      "global requests in a second"},
    [HAWSER_GUARD_CHANNEL_REQUESTS] = {"channel-requests", 200, 1000, "more than",
                                       "needless channel requests in a second"},
    [HAWSER_GUARD_CHANNEL_OPENS] = {"channel-opens", 200, 1000, "more than",
                                    "unsolicited channel opens in a second"},
    [HAWSER_GUARD_EMPTY_DATA] = {"empty-data", 500, 1000, "more than",
                                 "empty data packets in a second"},
    [HAWSER_GUARD_REKEYS] = {"rekeys", 10, 1000, "more than", "needless key exchanges in a second"},
    [HAWSER_GUARD_IDLE_PACKETS] = {"idle-packets", 1000, 1000, "more than",
                                   "useless packets in a second"},
    [HAWSER_GUARD_LOGIN_PROMPTS] = {"login-prompts", 50, 60000, "more than",
                                    "login prompts and banners in a minute"},
    [HAWSER_GUARD_SFTP_REPLIES] = {"sftp-replies", 500, 1000, "more than",
                                   "SFTP replies without progress in a second"},
    [HAWSER_GUARD_HANDSHAKE_RATE] = {"handshake-rate", 16, 25000,
                                     "a handshake or a packet at under", "bytes a second"},
    [HAWSER_GUARD_SFTP_RATE] = {"sftp-rate", 128, 45000, "an SFTP message at under",
                                "bytes a second"},
    [HAWSER_GUARD_SOCKS_RATE] = {"socks-rate", 64, 5000, "its SOCKS greeting at under",
                                 "bytes a second"},
    [HAWSER_GUARD_POOL_RATE] = {"pool-rate", 1024, 5000, "its request to the pool at under",
                                "bytes a second"},
};

const char *hawser_guard_name(hawser_guard guard)
{
    return (size_t)guard < COUNT_OF(guards) ? guards[guard].name : NULL;
}

void guard_defaults(uint32_t limits[HAWSER_GUARD_SLOTS])
{
    for (size_t i = 0; i < COUNT_OF(guards); i++)
        limits[i] = guards[i].limit;
}

hawser_rate_window guard_window(const hawser_client_options *options, hawser_guard guard)
{
    hawser_rate_window meter;
    hawser_rate_window_init(&meter, options->guards[guard], guards[guard].period_ms);
    return meter;
}

hawser_rate_floor guard_floor(const hawser_client_options *options, hawser_guard guard)
{
    hawser_rate_floor meter;
    hawser_rate_floor_init(&meter, options->guards[guard], guards[guard].period_ms);
    return meter;
}

hawser_code guard_error(hawser_error *error, const hawser_client_options *options,
                        hawser_guard guard, hawser_scope scope, const char *hop)
{
    return error_at(error, HAWSER_E_GUARD, scope, hop,
                    "cut off for sending %s %u %s; if that is expected, change --guard %s=N "
                    "(0 turns it off)",
                    guards[guard].before, options->guards[guard], guards[guard].after,
                    guards[guard].name);
}
