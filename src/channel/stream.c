/* The worker's side of a stream. */
#include "channel/stream.h"

#include "base/error.h"

#include <errno.h>

/* More than a window and a watermark together, so a process that stops promptly loses nothing. */
#define HURRIED_BYTES (8 * MIB)

static const char *const output_names[] = {"standard output", "standard error"};

hawser_code stream_init(hawser_stream *stream, struct operation *operation, const hawser_io *io,
                        void *user, hawser_error *error)
{
    *stream = (hawser_stream){
        .operation = operation,
        .io = *io,
        .user = user,
        .input_pump.staged.secret = true,
        .input.secret = true,
        .input_ended = !io->input_writes,
        .paused = io->paused,
    };
    stream->io.input = NULL;
    pthread_mutex_init(&stream->lock, NULL);
    if (io->input_writes && io->input_fd >= 0)
        return error_set(error, HAWSER_E_INVALID, "set input_fd or input_writes, not both");
    if (io->input_size && !io->input)
        return error_set(error, HAWSER_E_INVALID, "input_size is set, but input is NULL");
    return byte_queue_add(&stream->input, io->input, io->input_size) ? HAWSER_OK
                                                                     : error_no_memory(error);
}

bool stream_put_first(hawser_stream *stream, const void *bytes, size_t size)
{
    struct byte_queue all = {.secret = true};
    if (!byte_queue_add(&all, bytes, size))
        return false;
    byte_queue_move(&all, &stream->input, stream->input.size);
    stream->input = all;
    return true;
}

static void fail(hawser_stream *stream, int number, const char *verb, const char *what)
{
    if (stream->failure.code)
        return;
    stream->reader_gone = number == EPIPE;
    error_system(&stream->failure, number, "cannot %s %s", verb, what);
}

static void send_descriptor(hawser_stream *stream, struct channel *channel)
{
    struct task *task = &stream->operation->task;
    /* Until the work starts, a login may need the terminal, and a caller its input back. */
    if (!stream->input_port && channel_facts(channel).state == CHANNEL_WAITING)
        return;
    if (!stream->input_port && !(stream->input_port = port_borrow(task, stream->io.input_fd))) {
        fail(stream, errno, "read", "standard input");
        return;
    }
    enum pump_state state = pump_send(&stream->input_pump, task, stream->input_port, channel);
    if (state == PUMP_FAILED)
        fail(stream, stream->input_pump.error_number, "read", "standard input");
    stream->input_sent = state == PUMP_ENDED;
}

static void send_input(hawser_stream *stream, struct channel *channel)
{
    if (stream->input_sent || stream->input_held || stream->hurried || stream->failure.code)
        return;
    struct byte_queue bytes = {0};
    bool room = channel_room(channel) > 0;
    pthread_mutex_lock(&stream->lock);
    if (room)
        byte_queue_move(&bytes, &stream->input, stream->input.size);
    bool ended = stream->input_ended && !stream->input.size;
    bool writable = room && stream->writer_waits;
    stream->writable_due |= writable;
    stream->writer_waits &= !writable;
    pthread_mutex_unlock(&stream->lock);

    channel_write(channel, &bytes);
    if (writable)
        operation_post(stream->operation);
    if (ended && stream->io.input_fd >= 0) {
        send_descriptor(stream, channel);
    } else if (ended) {
        channel_end(channel);
        stream->input_sent = true;
    }
}

static int output_fd(const hawser_stream *stream, hawser_output which)
{
    return which == HAWSER_STDOUT ? stream->io.stdout_fd : stream->io.stderr_fd;
}

static void write_output(hawser_stream *stream, hawser_output which)
{
    struct stream_output *output = &stream->outputs[which];
    if (!output->writing)
        return;
    if (!output->port)
        output->port = port_borrow(&stream->operation->task, output_fd(stream, which));
    enum port_result result =
        output->port ? port_write(output->port, &output->unwritten) : PORT_FAILED;
    output->writing = result == PORT_WAIT;
    if (result == PORT_FAILED) {
        fail(stream, errno, "write", output_names[which]);
        byte_queue_clear(&output->unwritten);
        output->dropping = true;
    }
}

static bool copy_queue(struct byte_queue *to, struct byte_queue *from)
{
    void *copy = byte_queue_reserve(to, from->size);
    if (copy)
        byte_queue_commit(to, byte_queue_peek(from, copy, from->size));
    return copy;
}

static void hand_out(hawser_stream *stream, hawser_output which, struct byte_queue *bytes)
{
    struct stream_output *output = &stream->outputs[which];
    if (!bytes->size || output->dropping)
        return;
    size_t waiting = 0;
    if (output_fd(stream, which) >= 0) {
        output->writing = true;
        if (!stream->io.on_output)
            byte_queue_move(&output->unwritten, bytes, bytes->size);
        else if (!copy_queue(&output->unwritten, bytes))
            fail(stream, ENOMEM, "keep", output_names[which]);
    }
    if (stream->io.on_output) {
        pthread_mutex_lock(&stream->lock);
        byte_queue_move(&output->undelivered, bytes, bytes->size);
        waiting = output->undelivered.size;
        pthread_mutex_unlock(&stream->lock);
        operation_post(stream->operation);
    }
    output->dropping =
        stream->hurried && !stream->cut && MAX(waiting, output->unwritten.size) > HURRIED_BYTES;
}

/* Whether the caller's side holds more than `bytes`. If so, it wakes us when that changes. */
static bool caller_is_behind(hawser_stream *stream, hawser_output which, size_t bytes)
{
    pthread_mutex_lock(&stream->lock);
    bool behind =
        !stream->hurried && (stream->paused || stream->outputs[which].undelivered.size > bytes);
    stream->worker_waits |= behind;
    pthread_mutex_unlock(&stream->lock);
    return behind;
}

/* Returns false if a destination holds it back. */
static bool receive_output(hawser_stream *stream, struct channel *channel, hawser_output which)
{
    struct stream_output *output = &stream->outputs[which];
    enum channel_stream source = which == HAWSER_STDOUT ? CHANNEL_OUTPUT : CHANNEL_ERRORS;
    size_t quantum = client_options(stream->operation->client)->quantum_bytes;
    for (size_t moved = 0;;) {
        write_output(stream, which);
        if (output->finished && !output->writing) {
            /* So that the caller can pass the end on, by closing its own descriptor. */
            port_close(output->port, false);
            output->port = NULL;
        }
        if (output->finished)
            return true;
        if ((output->writing && !stream->hurried) || caller_is_behind(stream, which, quantum))
            return false;
        if (moved >= quantum) {
            task_wake(&stream->operation->task);
            return true;
        }
        struct byte_queue bytes = {0};
        size_t size = channel_read(channel, source, &bytes, stream->cut ? SIZE_MAX : quantum);
        output->finished = stream->cut || channel_drained(channel, source);
        if (!size && !output->finished)
            return true;
        if (stream->filter && !stream->filter(stream, which, &bytes, output->finished))
            fail(stream, ENOMEM, "keep", output_names[which]);
        hand_out(stream, which, &bytes);
        byte_queue_clear(&bytes);
        moved += size;
        stream->active_ms = 0;
    }
}

static void announce_end(hawser_stream *stream, struct channel *channel)
{
    if (!stream->io.on_output_end || stream->end_due || stream->hurried || stream->cut ||
        stream->failure.code || !channel_facts(channel).ended)
        return;
    pthread_mutex_lock(&stream->lock);
    stream->end_due = true;
    pthread_mutex_unlock(&stream->lock);
    operation_post(stream->operation);
}

static bool never_started(struct channel *channel)
{
    struct channel_facts facts = channel_facts(channel);
    return facts.state == CHANNEL_CLOSED && !facts.started;
}

bool stream_advance(hawser_stream *stream, struct channel *channel)
{
    send_input(stream, channel);
    bool flowing = true, done = true;
    for (hawser_output which = HAWSER_STDOUT; which <= HAWSER_STDERR; which++) {
        const struct stream_output *output = &stream->outputs[which];
        flowing &= receive_output(stream, channel, which);
        done &= output->finished && !output->writing && !caller_is_behind(stream, which, 0);
    }
    /* A caller that would resume at the start must still hear that there will be none. */
    if (!flowing && never_started(channel))
        stream_hurry(stream);
    if (!flowing)
        stream->active_ms = 0;
    else if (!stream->active_ms)
        stream->active_ms = now_ms();
    if (done)
        announce_end(stream, channel);
    return done;
}

void stream_hurry(hawser_stream *stream)
{
    if (stream->hurried)
        return;
    pthread_mutex_lock(&stream->lock);
    stream->hurried = true;
    pthread_mutex_unlock(&stream->lock);
    task_wake(&stream->operation->task);
    operation_post(stream->operation);
}

void stream_cut(hawser_stream *stream)
{
    if (!stream->cut)
        task_wake(&stream->operation->task);
    stream->cut = true;
}

void stream_close(hawser_stream *stream)
{
    port_close(stream->input_port, false);
    stream->input_port = NULL;
    pump_clear(&stream->input_pump);
    for (size_t i = 0; i < COUNT_OF(stream->outputs); i++) {
        port_close(stream->outputs[i].port, false);
        stream->outputs[i].port = NULL;
        byte_queue_clear(&stream->outputs[i].unwritten);
    }
    pthread_mutex_lock(&stream->lock);
    stream->closed = true;
    byte_queue_clear(&stream->input);
    pthread_mutex_unlock(&stream->lock);
}

void stream_destroy(hawser_stream *stream)
{
    byte_queue_clear(&stream->input);
    for (size_t i = 0; i < COUNT_OF(stream->outputs); i++)
        byte_queue_clear(&stream->outputs[i].undelivered);
    pthread_mutex_destroy(&stream->lock);
}
