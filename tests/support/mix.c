#include "support/mix.h"

#include "base/util.h"
#include "support/check.h"
#include "support/fault_relay.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DATA_BYTES = 700000, SMALL_DATA_BYTES = 3000, FILES = 4, EXIT_CODE = 7 };

static unsigned char data[DATA_BYTES];
static char folder[PATH_MAX / 2];
static const char old_text[] = "the old file";

static size_t scaled(bool small, size_t part, size_t parts)
{
    return (small ? SMALL_DATA_BYTES : DATA_BYTES) * part * part / (parts * parts);
}

static const char *file_in(const char *tree, size_t index)
{
    static char path[64];
    snprintf(path, sizeof path, "%s/%zu", tree, index);
    return path;
}

static void put_file(const char *tree, size_t index, const void *bytes, size_t size)
{
    mkdir(tree, 0700);
    unlink(file_in(tree, index));
    int fd = open(file_in(tree, index), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    CHECK(fd >= 0 && write(fd, bytes, size) == (ssize_t)size && close(fd) == 0);
}

void mix_prepare(bool small)
{
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)(rand_r(&seed) >> 8);
    for (size_t i = 0; i < FILES; i++)
        put_file("source", i, data, scaled(small, i, FILES - 1));
    CHECK(getcwd(folder, sizeof folder));
}

static const char *tree_of(const struct piece *piece)
{
    return piece->kind == PIECE_UP ? "up" : "down";
}

static void check_tree(const struct piece *piece)
{
    static unsigned char found[DATA_BYTES + 1];
    for (size_t i = 0; i < FILES; i++) {
        int fd = open(file_in(tree_of(piece), i), O_RDONLY);
        CHECK(fd >= 0);
        size_t size = (size_t)read(fd, found, sizeof found);
        close(fd);
        bool is_new = size == scaled(piece->mix->small, i, FILES - 1) && !memcmp(found, data, size);
        bool is_old = size == sizeof old_text && !memcmp(found, old_text, size);
        CHECK(is_new || (is_old && !piece->succeeded));
    }
}

static struct piece *called(void *user)
{
    struct piece *piece = user;
    CHECK(piece->handle && !piece->completions);
    if (piece->mix->on_callback)
        piece->mix->on_callback(piece->mix);
    return piece;
}

static void complete(struct piece *piece, const hawser_error *error)
{
    if (error)
        printf("# %u.%td: %s\n", piece->mix->round, piece - piece->mix->pieces, error->message);
    piece->succeeded = !error;
    piece->completions++;
    piece->mix->unfinished--;
}

static void on_started(void *user)
{
    called(user);
}

static void on_output(void *user, hawser_output which, const void *bytes, size_t size)
{
    struct piece *piece = called(user);
    CHECK(which == HAWSER_STDOUT && piece->received + size <= piece->size);
    CHECK(memcmp(bytes, data + piece->received, size) == 0);
    piece->received += size;
}

static void on_result(void *user, const hawser_result *result)
{
    struct piece *piece = called(user);
    printf("%u.%td %s\n", piece->mix->round, piece - piece->mix->pieces,
           hawser_outcome_name(result->outcome));
    CHECK(result->outcome != HAWSER_SIGNALLED);
    CHECK((result->outcome == HAWSER_EXITED) == !result->error.code);
    if (result->outcome == HAWSER_EXITED)
        CHECK(result->exit_code == EXIT_CODE && piece->received == piece->size);
    complete(piece, result->error.code ? &result->error : NULL);
}

static hawser_code start_session(struct piece *piece, hawser_error *error)
{
    struct mix *mix = piece->mix;
    size_t index = (size_t)(piece - mix->pieces);
    char command[PATH_MAX];
    snprintf(command, sizeof command, "echo %u.%zu >>%s/ran; %s exit %d", mix->round, index, folder,
             piece->kind == PIECE_COMMAND ? "cat;" : "", EXIT_CODE);
    if (piece->kind == PIECE_TERMINAL) {
        hawser_terminal_options options;
        hawser_terminal_options_init(&options, sizeof options);
        options.program = HAWSER_TERMINAL_COMMAND;
        options.text = command;
        options.user = piece;
        options.on_done = on_result;
        return hawser_terminal_open(mix->client, hawser_target_route(mix->route), &options,
                                    (hawser_terminal **)&piece->handle, error);
    }
    hawser_exec_options options;
    hawser_exec_options_init(&options, sizeof options);
    options.command = command;
    options.io.input = data;
    options.io.input_size = piece->size = scaled(mix->small, index, 2 * (size_t)MIX_COMMANDS);
    options.io.on_output = on_output;
    options.user = piece;
    options.on_start = on_started;
    options.on_done = on_result;
    return hawser_exec_start(mix->client, hawser_target_route(mix->route), &options,
                             (hawser_exec **)&piece->handle, error);
}

static void on_item(void *user, const hawser_transfer_item *item)
{
    called(user);
    CHECK((item->outcome == HAWSER_ITEM_FAILED) == (item->error != NULL));
}

static void on_copied(void *user, const hawser_transfer_progress *result, const hawser_error *error)
{
    CHECK(error || result->files_copied == FILES);
    complete(called(user), error);
}

static hawser_code start_transfer(struct piece *piece, hawser_error *error)
{
    char source[PATH_MAX], target[PATH_MAX], records[PATH_MAX];
    snprintf(source, sizeof source, "%s/source", folder);
    snprintf(target, sizeof target, "%s/%s", folder, tree_of(piece));
    snprintf(records, sizeof records, "%s/records", folder);
    hawser_transfer_options options;
    hawser_transfer_options_init(&options, sizeof options);
    *(piece->kind == PIECE_UP ? &options.to : &options.from) =
        hawser_target_route(piece->mix->route);
    options.sources = (const char *[]){source, NULL};
    options.target = target;
    options.placement = HAWSER_PLACE_EXACT;
    options.recursive = true;
    options.retry_ms = 3000;
    options.record_folder = records;
    options.user = piece;
    options.on_item = on_item;
    options.on_done = on_copied;
    return hawser_transfer_start(piece->mix->client, &options, (hawser_transfer **)&piece->handle,
                                 error);
}

/* Sends through the tunnel to the echo server. A clean end must have brought everything back. */
static void *visit(void *argument)
{
    struct piece *piece = argument;
    int fd = loopback_connect(piece->mix->tunnel_port);
    unsigned char bytes[65536];
    size_t sent = 0;
    ssize_t got = fd < 0 ? -1 : 1;
    while (got > 0) {
        struct pollfd ready = {fd, POLLIN | (sent < piece->size ? POLLOUT : 0), 0};
        CHECK(poll(&ready, 1, -1) == 1);
        if (ready.revents == POLLOUT) {
            got = send(fd, data + sent, piece->size - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
            if (got > 0 && (sent += (size_t)got) == piece->size)
                shutdown(fd, SHUT_WR);
        } else if ((got = recv(fd, bytes, sizeof bytes, 0)) > 0) {
            CHECK(piece->received + (size_t)got <= sent);
            CHECK(memcmp(bytes, data + piece->received, (size_t)got) == 0);
            piece->received += (size_t)got;
        }
    }
    CHECK(got < 0 || piece->received == piece->size);
    piece->mix->echoed = got == 0;
    if (fd >= 0)
        close(fd);
    hawser_tunnel_drain(piece->handle);
    return NULL;
}

static void note_port(void *user, const hawser_rule_info *info)
{
    ((struct mix *)user)->tunnel_port = info->port;
}

static void on_tunnel_ready(void *user)
{
    struct piece *piece = called(user);
    hawser_tunnel_rules(piece->handle, note_port, piece->mix);
    CHECK(pthread_create(&piece->mix->visitor, NULL, visit, piece) == 0);
    piece->mix->visiting = true;
}

static void on_stream_done(void *user, const hawser_error *error)
{
    struct piece *piece = called(user);
    CHECK(error || piece->kind == PIECE_TUNNEL || piece->received == piece->size);
    complete(piece, error);
}

static hawser_code start_forward(struct piece *piece, hawser_error *error)
{
    struct mix *mix = piece->mix;
    char spec[64];
    snprintf(spec, sizeof spec, "%s127.0.0.1:%u", piece->kind == PIECE_TUNNEL ? "127.0.0.1:0:" : "",
             mix->echo_port);
    piece->size = scaled(mix->small, 2, 3);
    if (piece->kind == PIECE_TUNNEL) {
        hawser_tunnel_options options;
        hawser_tunnel_options_init(&options, sizeof options);
        options.rules = &(hawser_rule){HAWSER_RULE_LOCAL, spec};
        options.rule_count = 1;
        options.hold_ms = 5000;
        options.user = piece;
        options.on_ready = on_tunnel_ready;
        options.on_done = on_stream_done;
        return hawser_tunnel_open(mix->client, hawser_target_route(mix->route), &options,
                                  (hawser_tunnel **)&piece->handle, error);
    }
    hawser_flow_options options;
    hawser_flow_options_init(&options, sizeof options);
    options.address = spec;
    options.io.input = data;
    options.io.input_size = piece->size;
    options.io.on_output = on_output;
    options.user = piece;
    options.on_open = on_started;
    options.on_done = on_stream_done;
    return hawser_flow_open(mix->client, hawser_target_route(mix->route), &options,
                            (hawser_flow **)&piece->handle, error);
}

void mix_start(struct mix *mix)
{
    for (size_t i = 0; i < MIX_PIECES; i++) {
        struct piece *piece = &mix->pieces[i];
        hawser_error error;
        *piece = (struct piece){mix, i < MIX_COMMANDS ? PIECE_COMMAND : i - MIX_COMMANDS + 1};
        hawser_code code = piece->kind <= PIECE_TERMINAL ? start_session(piece, &error)
                           : piece->kind <= PIECE_DOWN   ? start_transfer(piece, &error)
                                                         : start_forward(piece, &error);
        mix->unfinished += !code;
        if (code) {
            printf("# %u.%zu refused: %s\n", mix->round, i, error.message);
            piece->handle = NULL;
        }
    }
}

void mix_reset_targets(void)
{
    for (size_t i = 0; i < FILES; i++) {
        put_file("up", i, old_text, sizeof old_text);
        put_file("down", i, old_text, sizeof old_text);
    }
}

void mix_cancel(struct mix *mix, size_t index)
{
    const struct piece *piece = &mix->pieces[index];
    if (!piece->handle)
        return;
    if (piece->kind == PIECE_COMMAND)
        hawser_exec_cancel(piece->handle);
    else if (piece->kind == PIECE_TERMINAL)
        hawser_terminal_cancel(piece->handle);
    else if (piece->kind == PIECE_TUNNEL)
        hawser_tunnel_cancel(piece->handle);
    else if (piece->kind == PIECE_FLOW)
        hawser_flow_cancel(piece->handle);
    else
        hawser_transfer_cancel(piece->handle);
}

void mix_finish(struct mix *mix)
{
    if (mix->visiting)
        pthread_join(mix->visitor, NULL);
    for (struct piece *piece = mix->pieces; piece < mix->pieces + MIX_PIECES; piece++) {
        CHECK(piece->completions == (piece->handle != NULL));
        mix->failures += !piece->succeeded || (piece->kind == PIECE_TUNNEL && !mix->echoed);
        if (piece->kind == PIECE_COMMAND) {
            hawser_exec_release(piece->handle);
        } else if (piece->kind == PIECE_TERMINAL) {
            hawser_terminal_release(piece->handle);
        } else if (piece->kind == PIECE_TUNNEL) {
            hawser_tunnel_release(piece->handle);
        } else if (piece->kind == PIECE_FLOW) {
            hawser_flow_release(piece->handle);
        } else {
            check_tree(piece);
            hawser_transfer_release(piece->handle);
        }
    }
}
