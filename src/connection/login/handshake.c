/* Sets libssh up, and takes it through the banners and the first key exchange. */
#include "connection/login/algorithms.h"
#include "connection/login/attempt.h"

#include "base/guard.h"
#include "base/linux.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* libssh keeps only the low 16 bits of the descriptor that it is given. */
    MAX_LIBSSH_FD = 0xffff,
    LEAST_RSA_BITS = 1024,
    /* KEXINIT, a group, the reply, NEWKEYS and EXT_INFO. */
    HANDSHAKE_PACKETS = 5,
    /* Of the lines that may come before the banner (RFC 4253 section 4.2). */
    MAX_GREETING_BYTES = 64 * 1024,
    FLOOR_CHECK_MS = 1000,
};

static bool set_option(struct attempt *attempt, enum ssh_options_e option, const void *value)
{
    ssh_session session = attempt->login->session;
    return ssh_options_set(session, option, value) == SSH_OK ||
           attempt_fail(attempt, HAWSER_E_UNSUPPORTED, "libssh refuses a setting: %s",
                        ssh_get_error(session));
}

static bool set_algorithms(struct attempt *attempt, enum ssh_options_e option,
                           const struct algorithm_family *family, const char *setting,
                           const char *known_key_types)
{
    struct strings chosen = {0};
    struct buffer list = {0};
    list.failed = !algorithms_choose(family, setting, &chosen) ||
                  (known_key_types && !algorithms_prefer_keys(&chosen, known_key_types));
    for (size_t i = 0; i < chosen.count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", chosen.items[i]);
    if (list.failed)
        attempt_fail_memory(attempt);
    else if (!list.size || ssh_options_set(attempt->login->session, option, list.data) != SSH_OK)
        attempt_fail(attempt, HAWSER_E_UNSUPPORTED,
                     "%s %s leaves no algorithm that libssh %s has; name another", family->keyword,
                     setting ? setting : "", ssh_version(0));
    strings_free(&chosen);
    buffer_free(&list);
    return !attempt->failure;
}

static bool set_host_key_algorithms(struct attempt *attempt)
{
    /* As in ssh, an order that the user has chosen stands. */
    const char *setting = attempt->route->host_key_algorithms;
    bool reorder = !setting || *setting == '+' || *setting == '-';
    struct buffer request = request_new(REQUEST_KNOWN_TYPES);
    struct call call;
    bool done = attempt_call(attempt, &request, &call) &&
                set_algorithms(attempt, SSH_OPTIONS_HOSTKEYS, &host_key_family, setting,
                               reorder ? call.reply.data : NULL);
    buffer_free(&call.reply);
    return done;
}

static bool configure(struct attempt *attempt)
{
    const hawser_route *route = attempt->route;
    const struct algorithm_family *ciphers = cipher_family(linux_has_fast_aes());
    const bool no = false;
    /* No file can be below /dev/null, so libssh finds none of its own. */
    const char *nowhere = "/dev/null";
    const int rsa_bits = LEAST_RSA_BITS;
    uint32_t rekey_seconds = MIN(route->rekey_seconds, INT32_MAX / 1000);
    return set_option(attempt, SSH_OPTIONS_PROCESS_CONFIG, &no) &&
           set_option(attempt, SSH_OPTIONS_SSH_DIR, nowhere) &&
           set_option(attempt, SSH_OPTIONS_KNOWNHOSTS, nowhere) &&
           set_option(attempt, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, nowhere) &&
           set_option(attempt, SSH_OPTIONS_HOST, "peer") &&
           set_option(attempt, SSH_OPTIONS_USER, route->user) &&
           set_option(attempt, SSH_OPTIONS_COMPRESSION, route->compression ? "yes" : "no") &&
           set_option(attempt, SSH_OPTIONS_RSA_MIN_SIZE, &rsa_bits) &&
           set_option(attempt, SSH_OPTIONS_REKEY_DATA, &route->rekey_bytes) &&
           set_option(attempt, SSH_OPTIONS_REKEY_TIME, &rekey_seconds) &&
           set_algorithms(attempt, SSH_OPTIONS_CIPHERS_C_S, ciphers, route->ciphers, NULL) &&
           set_algorithms(attempt, SSH_OPTIONS_CIPHERS_S_C, ciphers, route->ciphers, NULL) &&
           set_algorithms(attempt, SSH_OPTIONS_HMAC_C_S, &mac_family, route->macs, NULL) &&
           set_algorithms(attempt, SSH_OPTIONS_HMAC_S_C, &mac_family, route->macs, NULL) &&
           set_algorithms(attempt, SSH_OPTIONS_KEY_EXCHANGE, &kex_family, route->kex_algorithms,
                          NULL) &&
           set_algorithms(attempt, SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, &user_key_family,
                          route->pubkey_algorithms, NULL) &&
           set_host_key_algorithms(attempt);
}

struct progress {
    int status; /* of ssh_connect */
    char first_line[80];
    hawser_rate_floor floor;
    uint64_t counted_bytes, counted_ms;
};

/* libssh makes the socket blocking once it has seen that it is connected. */
static void step(struct attempt *attempt, struct progress *progress)
{
    struct login *login = attempt->login;
    if (!attempt->socket_counter.in_bytes) {
        char *line = progress->first_line;
        ssize_t size = recv(login->fd, line, sizeof progress->first_line - 1, MSG_PEEK);
        /* libssh would take what came just after the look, and keeps no line but the banner. */
        if (size < 0 && errno == EAGAIN && exchange_awaits_banner(attempt))
            return;
        line[MAX(size, 0)] = '\0';
        line[strcspn(line, "\r\n")] = '\0';
    }
    /* A new socket has room for the few packets of a handshake. If libssh queued one instead and
     * then failed, its try to flush that would replace the reason with "Socket error". */
    ssh_set_fd_towrite(login->session);
    progress->status = ssh_connect(login->session);
    fcntl(login->fd, F_SETFL, O_NONBLOCK);
}

static bool begin(struct attempt *attempt, struct progress *progress)
{
    ssh_session session = attempt->login->session;
    int copy = fcntl(attempt->login->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy < 0 || copy > MAX_LIBSSH_FD) {
        attempt_fail_system(attempt, copy < 0 ? errno : EMFILE, "duplicate the socket");
        close_once(&copy);
        return false;
    }
    ssh_options_set(session, SSH_OPTIONS_FD, &copy);
    ssh_set_blocking(session, 0);
    ssh_set_counters(session, &attempt->socket_counter, &attempt->packet_counter);
    attempt->packets_explained = HANDSHAKE_PACKETS;
    fcntl(copy, F_SETFL, O_NONBLOCK);
    step(attempt, progress);
    if (progress->status != SSH_ERROR || (ssh_get_status(session) & SSH_CLOSED_ERROR))
        return true;
    close(copy); /* it failed before it took the descriptor over */
    return attempt_fail_memory(attempt);
}

static bool keeps_pace(struct attempt *attempt, struct progress *progress)
{
    uint64_t bytes = attempt->socket_counter.in_bytes, now = now_ms();
    bool greeted = ssh_get_serverbanner(attempt->login->session);
    uint64_t wanted_bytes = greeted ? bytes - progress->counted_bytes : 0;
    /* Nothing is owed while a ProxyCommand is still finding its way. */
    uint64_t waited_ms = attempt->proxy_pid && !bytes ? 0 : now - progress->counted_ms;
    progress->counted_bytes = bytes;
    progress->counted_ms = now;
    if (!greeted && bytes > MAX_GREETING_BYTES)
        return attempt_fail(attempt, HAWSER_E_LIMIT,
                            "sent more than %d KiB but no SSH banner; check the port",
                            MAX_GREETING_BYTES / 1024);
    return !hawser_rate_floor_record(&progress->floor, wanted_bytes, waited_ms) ||
           attempt_fail_guard(attempt, HAWSER_GUARD_HANDSHAKE_RATE);
}

static bool fail_without_banner(struct attempt *attempt, const char *said)
{
    const hawser_route *route = attempt->route;
    /* What sshd says at MaxStartups, before 9.8 and since. */
    bool busy =
        strcmp(said, "Exceeded MaxStartups") == 0 || strcmp(said, "Not allowed at this time") == 0;
    if (*said && !busy)
        return attempt_fail(attempt, HAWSER_E_CONNECT,
                            "%s port %u answered \"%s\", which is no SSH banner; check the port",
                            route->hostname, route->port, said);
    if (attempt->proxy_pid && !busy) {
        proxy_relay_errors(attempt);
        return attempt_fail(attempt, HAWSER_E_CONNECT,
                            "ProxyCommand ended before a server answered%s%s%s; try it by hand: %s",
                            *attempt->proxy_said ? " (" : "", attempt->proxy_said,
                            *attempt->proxy_said ? ")" : "", route->proxy_command);
    }
    attempt->login->dropped = true;
    return attempt_fail(attempt, HAWSER_E_CONNECT,
                        "%s port %u closed the connection before its SSH banner; the server may "
                        "be at its MaxStartups, or may be refusing this address",
                        route->hostname, route->port);
}

/* libssh reports "kex error : no match for method NAME: server [LIST], client [LIST]". */
static bool fail_to_agree(struct attempt *attempt, const char *reason)
{
    static const char *const settings[][2] = {
        {"method kex", "KexAlgorithms"},
        {"method server host key", "HostKeyAlgorithms"},
        {"method encryption", "Ciphers"},
        {"method mac", "MACs"},
    };
    const char *keyword = "Compression", *offer = strchr(reason, '[');
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strstr(reason, settings[i][0]))
            keyword = settings[i][1];
    }
    offer = offer ? offer + 1 : "";
    return attempt_fail(attempt, HAWSER_E_UNSUPPORTED,
                        "no %s in common with the server, which offers %.*s; to allow a weak one, "
                        "add -o %s=+NAME",
                        keyword, (int)strcspn(offer, "]"), offer, keyword);
}

static bool explain_failure(struct attempt *attempt, const struct progress *progress)
{
    const char *reason = ssh_get_error(attempt->login->session);
    if (!ssh_get_serverbanner(attempt->login->session))
        return fail_without_banner(attempt, progress->first_line);
    if (strstr(reason, "no match for method"))
        return fail_to_agree(attempt, reason);
    bool closed = strstr(reason, "Socket error") || strstr(reason, "SSH_MSG_DISCONNECT");
    return attempt_fail(attempt, closed ? HAWSER_E_CONNECTION_LOST : HAWSER_E_PROTOCOL,
                        "the key exchange failed: %s; the server's log may say why",
                        *reason ? reason : "the server's reply is not valid");
}

bool handshake(struct attempt *attempt)
{
    struct login *login = attempt->login;
    /* libcrypto would free itself at exit, under the workers of a client that is still at work. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    ssh_session session = login->session = ssh_new();
    if (!session)
        return attempt_fail_memory(attempt);
    struct progress progress = {
        .floor = guard_floor(client_options(login->client), HAWSER_GUARD_HANDSHAKE_RATE)};
    if (!configure(attempt) || !begin(attempt, &progress))
        return false;
    progress.counted_ms = now_ms();
    while (progress.status == SSH_AGAIN && !exchange_closed(attempt)) {
        const char *stage = ssh_get_serverbanner(session) ? "in the key exchange"
                                                          : "waiting for the server's SSH banner";
        if (!exchange_wait(attempt, now_ms() + FLOOR_CHECK_MS, stage))
            return false;
        step(attempt, &progress);
        if (!keeps_pace(attempt, &progress) || !exchange_review(attempt))
            return false;
    }
    if (progress.status != SSH_OK)
        return explain_failure(attempt, &progress);
    attempt_log(attempt, HAWSER_LOG_INFO, "server %s, key exchange %s, cipher %s",
                ssh_get_serverbanner(session), ssh_get_kex_algo(session),
                ssh_get_cipher_out(session));
    /* Only now, since libssh would report a short host key as a bad signature. */
    int rsa_bits = (int)MAX(attempt->route->required_rsa_bits, LEAST_RSA_BITS);
    return set_option(attempt, SSH_OPTIONS_RSA_MIN_SIZE, &rsa_bits);
}
