#include "share/wire.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_RUNS = 32, MAX_WAITING_FDS = 4096 };

/* In a header's type, this bit says that the body is on the shelf. Alone, it brings the shelf. */
enum { SHELVED = 0x80 };
#define SHELF_AFTER_BYTES (4 * MIB)
#define SHELF_LEAST_BYTES (32 * KIB)

/* Streams stop far below this, so only a peer that draws replies and reads none gets here. */
#define MAX_UNSENT_BYTES (64 * MIB)

union one_fd {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static void push_fd(struct wire *wire, struct buffer *fds, int fd)
{
    if (fds->size < MAX_WAITING_FDS * sizeof fd) {
        buffer_add(fds, &fd, sizeof fd);
        if (!fds->failed)
            return;
    }
    close(fd);
    wire->broken = true;
}

static int pop_fd(struct buffer *fds)
{
    int fd = -1;
    if (fds->size) {
        memcpy(&fd, fds->data, sizeof fd);
        memmove(fds->data, fds->data + sizeof fd, fds->size - sizeof fd);
        buffer_truncate(fds, fds->size - sizeof fd);
    }
    return fd;
}

static void close_fds(struct buffer *fds)
{
    while (fds->size)
        close(pop_fd(fds));
    buffer_free(fds);
}

static bool add_header(struct wire *wire, unsigned type, uint32_t id, size_t size)
{
    unsigned char header[WIRE_HEADER_BYTES] = {(unsigned char)type};
    for (int i = 0; i < 4; i++) {
        header[4 - i] = (unsigned char)(id >> 8 * i);
        header[8 - i] = (unsigned char)(size >> 8 * i);
    }
    return !wire->broken && size <= MESSAGE_MAX_BYTES && wire->out.size < MAX_UNSENT_BYTES &&
           byte_queue_add(&wire->out, header, sizeof header);
}

static void send_buffer(struct wire *wire, enum message_type type, uint32_t id,
                        const struct buffer *body)
{
    wire->out.secret = body->secret;
    if (body->failed || !add_header(wire, type, id, body->size) ||
        !byte_queue_add(&wire->out, body->data, body->size))
        wire->broken = true;
    wire->out.secret = false;
}

void wire_send(struct wire *wire, enum message_type type, uint32_t id, struct codec *codec)
{
    send_buffer(wire, type, id, codec ? &codec->out : &(struct buffer){0});
    if (codec)
        buffer_free(&codec->out);
}

void wire_send_news(struct wire *wire, enum message_type type, uint32_t id, struct codec *codec,
                    struct buffer *last)
{
    struct buffer *body = &codec->out;
    if (body->failed || body->size != last->size || memcmp(body->data, last->data, last->size) != 0)
        send_buffer(wire, type, id, body);
    buffer_free(last);
    *last = *body;
}

/* Whole chunks, so that none is copied here, and no more than fill one at the other end. */
static size_t next_body_size(const struct byte_queue *from)
{
    struct iovec runs[MAX_RUNS];
    int count = byte_queue_runs(from, runs, MAX_RUNS, MESSAGE_MAX_BYTES);
    size_t size = runs[0].iov_len;
    for (int i = 1; i < count && size + runs[i].iov_len <= BYTE_QUEUE_CHUNK_BYTES; i++)
        size += runs[i].iov_len;
    return size;
}

static void count_streamed(struct wire *wire, size_t size)
{
    bool was_little = wire->streamed_bytes < SHELF_AFTER_BYTES;
    wire->streamed_bytes += size;
    if (!was_little || wire->streamed_bytes < SHELF_AFTER_BYTES)
        return;
    int fd = shelf_create(&wire->shelf_out);
    if (fd >= 0) {
        wire_send_fd(wire, fd);
        wire->broken |= !add_header(wire, SHELVED, 0, 0);
    }
}

void wire_send_stream(struct wire *wire, enum message_type type, uint32_t id,
                      struct byte_queue *from)
{
    while (from->size && !wire->broken) {
        size_t size = next_body_size(from);
        count_streamed(wire, size);
        if (size >= SHELF_LEAST_BYTES && shelf_put(&wire->shelf_out, from, size))
            wire->broken |= !add_header(wire, type | SHELVED, id, size);
        else if (!add_header(wire, type, id, size) || !byte_queue_split(&wire->out, from, size))
            wire->broken = true;
    }
    byte_queue_clear(from);
}

void wire_send_fd(struct wire *wire, int fd)
{
    push_fd(wire, &wire->fds_out, fd);
}

static void attach_fd(struct msghdr *header, union one_fd *control, const void *fd)
{
    *control = (union one_fd){.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                                         .cmsg_level = SOL_SOCKET,
                                         .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control->header), fd, sizeof(int));
    header->msg_control = control;
    header->msg_controllen = sizeof *control;
}

/* Returns whether the socket took all that it was offered. */
static bool write_some(struct wire *wire)
{
    struct iovec runs[MAX_RUNS];
    union one_fd control = {0};
    /* Each descriptor rides on a byte of its own, so none falls behind its message. */
    size_t most = wire->fds_out.size > sizeof(int) ? 1 : SIZE_MAX, offered = 0;
    int count = byte_queue_runs(&wire->out, runs, MAX_RUNS, most);
    for (int i = 0; i < count; i++)
        offered += runs[i].iov_len;
    struct msghdr header = {.msg_iov = runs, .msg_iovlen = (size_t)count};
    if (wire->fds_out.size)
        attach_fd(&header, &control, wire->fds_out.data);

    ssize_t size = sendmsg(wire->fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size > 0) {
        byte_queue_consume(&wire->out, (size_t)size);
        if (wire->fds_out.size)
            close(pop_fd(&wire->fds_out));
    } else if (errno == EPIPE || errno == ECONNRESET) {
        byte_queue_clear(&wire->out);
        close_fds(&wire->fds_out);
    } else if (errno != EAGAIN && errno != EINTR) {
        wire->broken = true;
    }
    return size == (ssize_t)offered;
}

void wire_flush(struct wire *wire)
{
    while (wire->out.size && !wire->broken && write_some(wire)) {
    }
}

static void keep_fds(struct wire *wire, struct msghdr *header)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(header);
    if (control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS) {
        for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= control->cmsg_len; i++) {
            int fd;
            memcpy(&fd, CMSG_DATA(control) + i * sizeof fd, sizeof fd);
            push_fd(wire, &wire->fds_in, fd);
        }
    }
    wire->broken |= (header->msg_flags & MSG_CTRUNC) != 0;
}

/* A large body goes straight to where it will stay, and the same call brings the next header. */
static void read_some(struct wire *wire)
{
    size_t staged = wire->staged_to - wire->staged_from;
    memmove(wire->staging, wire->staging + wire->staged_from, staged);
    wire->staged_from = 0;
    wire->staged_to = staged;

    size_t missing = wire->body_size - wire->body_filled;
    struct iovec runs[] = {{missing ? wire->body + wire->body_filled : NULL, missing},
                           {wire->staging + staged, sizeof wire->staging - staged}};
    union one_fd control;
    struct msghdr header = {.msg_iov = runs + !missing,
                            .msg_iovlen = COUNT_OF(runs) - !missing,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t size = recvmsg(wire->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    wire->readable = size == (ssize_t)(missing + runs[1].iov_len);
    if (size <= 0) {
        wire->broken |= size == 0 || (errno != EAGAIN && errno != EINTR);
        return;
    }
    keep_fds(wire, &header);
    wire->received_bytes += (size_t)size;
    wire->body_filled += MIN((size_t)size, missing);
    wire->staged_to += (size_t)size - MIN((size_t)size, missing);
}

static void unstage(struct wire *wire, size_t size)
{
    explicit_bzero(wire->staging + wire->staged_from, size);
    wire->staged_from += size;
}

/* False if no whole header is there. */
static bool take_header(struct wire *wire)
{
    struct reader staged =
        reader_of(wire->staging + wire->staged_from, wire->staged_to - wire->staged_from);
    if (staged.left < WIRE_HEADER_BYTES)
        return false;
    unsigned marked_type = reader_u8(&staged);
    enum message_type type = marked_type & ~(unsigned)SHELVED;
    wire->id = reader_u32(&staged);
    size_t size = reader_u32(&staged);
    unstage(wire, WIRE_HEADER_BYTES);
    if (!type) {
        wire->broken |= !marked_type || size || !shelf_attach(&wire->shelf_in, wire_take_fd(wire));
        return true;
    }
    wire->in.secret = type == MESSAGE_SECRET_INPUT || !message_is_stream(type);
    wire->body = size && size <= MESSAGE_MAX_BYTES ? byte_queue_reserve(&wire->in, size) : NULL;
    if (!wire->body && (size || marked_type & SHELVED)) {
        wire->broken = true;
        return true;
    }
    wire->type = type;
    wire->body_size = size;
    if (marked_type & SHELVED) {
        wire->broken |= !shelf_take(&wire->shelf_in, wire->body, size, wire->in.secret);
        wire->body_filled = size;
        wire->received_bytes += size;
    } else if (wire->body) {
        wire->body_filled = MIN(size, staged.left);
        memcpy(wire->body, staged.at, wire->body_filled);
        unstage(wire, wire->body_filled);
    }
    return true;
}

static void end_message(struct wire *wire)
{
    byte_queue_commit(&wire->in, wire->body_filled);
    wire->type = 0;
    wire->body_size = wire->body_filled = 0;
}

bool wire_receive(struct wire *wire, struct message *message)
{
    if (!wire->type)
        byte_queue_clear(&wire->in);
    for (;;) {
        while (!wire->type && !wire->broken && take_header(wire)) {
        }
        if (wire->broken)
            return false;
        if (wire->type && wire->body_filled == wire->body_size)
            break;
        if (!wire->readable)
            return false;
        read_some(wire);
    }
    *message = (struct message){.type = wire->type, .id = wire->id, .bytes = &wire->in};
    end_message(wire);
    size_t size;
    const void *bytes = byte_queue_front(&wire->in, &size);
    message->body = reader_of(bytes, size);
    return true;
}

int wire_take_fd(struct wire *wire)
{
    return pop_fd(&wire->fds_in);
}

bool wire_finish(struct wire *wire, struct patience patience)
{
    do
        wire_flush(wire);
    while (wire->out.size && !wire->broken && wait_for(wire->fd, POLLOUT, patience) == HAWSER_OK);
    return !wire->out.size && !wire->broken;
}

bool wire_await(struct wire *wire, struct message *message, struct patience patience)
{
    while (!wire_receive(wire, message)) {
        if (wire->broken || wait_for(wire->fd, POLLIN, patience) != HAWSER_OK)
            return false;
        wire->readable = true;
    }
    return true;
}

void wire_clear(struct wire *wire)
{
    end_message(wire);
    byte_queue_clear(&wire->in);
    byte_queue_clear(&wire->out);
    close_fds(&wire->fds_in);
    close_fds(&wire->fds_out);
    shelf_close(&wire->shelf_in);
    shelf_close(&wire->shelf_out);
    explicit_bzero(wire, sizeof *wire);
    wire->fd = -1;
}
