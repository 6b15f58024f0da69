/* Joins a channel to the caller's descriptors, callbacks and write calls. Embed it in a handle,
 * beside the operation whose task it uses. */
#ifndef CHANNEL_STREAM_H
#define CHANNEL_STREAM_H

#include "channel/operation.h"
#include "channel/pump.h"

#include <hawser/stream.h>

#include <pthread.h>

#define STREAM_IO_DEFAULTS                                                                         \
    {                                                                                              \
        .input_fd = -1, .stdout_fd = -1, .stderr_fd = -1                                           \
    }

/* On the worker. Rewrites received bytes in place, and may hold some back until it is called with
 * `last`. False for lack of memory. */
typedef bool stream_filter(hawser_stream *stream, hawser_output which, struct byte_queue *bytes,
                           bool last);

struct stream_output {
    struct port *port;
    struct byte_queue unwritten;   /* for the port */
    struct byte_queue undelivered; /* for the callback; under the lock */
    bool writing, dropping, finished;
};

struct hawser_stream {
    /* For the owner, on the worker. */
    stream_filter *filter; /* optional */
    bool input_held;       /* send none of the input yet */
    hawser_error failure;  /* of a descriptor or an allocation; the owner should give up */
    bool reader_gone;      /* the failure was a closed pipe */
    /* Private. */
    struct operation *operation;
    hawser_io io;
    void *user;
    struct port *input_port;
    struct pump input_pump;
    struct stream_output outputs[2];
    uint64_t active_ms;
    bool cut, input_sent;
    /* Shared with the caller's threads. */
    pthread_mutex_t lock;
    struct byte_queue input;
    bool input_ended, writer_waits, writable_due, end_due, end_told;
    bool worker_waits, paused, hurried, closed;
};

/* After operation_init. Whatever it returns, stream_destroy must follow. */
MUST_CHECK hawser_code stream_init(hawser_stream *stream, struct operation *operation,
                                   const hawser_io *io, void *user, hawser_error *error);

/* Before the start. Puts bytes ahead of the caller's input; false for lack of memory. */
MUST_CHECK bool stream_put_first(hawser_stream *stream, const void *bytes, size_t size);

/* From `advance`, on every wake: gives each direction a turn. True once both outputs are drained,
 * whole or not, and every destination has had them. The input may go on after that. */
bool stream_advance(hawser_stream *stream, struct channel *channel);
/* Since when no output has come although there was room for it; 0 while some is held back. */
static inline uint64_t stream_silent_since_ms(const hawser_stream *stream)
{
    return stream->active_ms;
}
/* The work is being stopped: send no more input, and read on past a pause or a slow destination,
 * so that the peer's end can be seen. What exceeds a bound is dropped. */
void stream_hurry(hawser_stream *stream);
/* Treats the outputs as ended here. Go on calling stream_advance to flush them. */
void stream_cut(hawser_stream *stream);
/* Before operation_finish. Lets go of the descriptors; the channel stays the owner's to close. */
void stream_close(hawser_stream *stream);

/* From `deliver`. */
void stream_deliver(hawser_stream *stream);
/* From `destroy`. */
void stream_destroy(hawser_stream *stream);

#endif
