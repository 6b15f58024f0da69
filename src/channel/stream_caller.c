/* The caller's side of a stream. */
#include "base/error.h"
#include "channel/stream.h"

hawser_code hawser_stream_write(hawser_stream *stream, const void *bytes, size_t size,
                                size_t *taken, hawser_error *error)
{
    size_t limit = client_options(stream->operation->client)->quantum_bytes;
    hawser_code code = HAWSER_OK;
    pthread_mutex_lock(&stream->lock);
    size_t queued = stream->input.size;
    *taken = MIN(size, limit - MIN(limit, queued));
    if (stream->input_ended)
        code = error_set(error, HAWSER_E_INVALID,
                         "the input has been ended, or input_writes was not set");
    else if (stream->closed || stream->hurried)
        code = error_set(error, HAWSER_E_IO, "the work is over, and takes no more input");
    else if (!byte_queue_add(&stream->input, bytes, *taken))
        code = error_no_memory(error);
    else
        stream->writer_waits |= *taken < size;
    pthread_mutex_unlock(&stream->lock);
    if (code)
        *taken = 0;
    else if (!queued)
        task_wake(&stream->operation->task);
    return code;
}

static void set_and_wake(hawser_stream *stream, bool *flag, bool value)
{
    pthread_mutex_lock(&stream->lock);
    bool news = *flag != value && !stream->closed;
    *flag = value;
    pthread_mutex_unlock(&stream->lock);
    if (news)
        task_wake(&stream->operation->task);
}

void hawser_stream_end(hawser_stream *stream)
{
    set_and_wake(stream, &stream->input_ended, true);
}

void hawser_stream_pause(hawser_stream *stream)
{
    set_and_wake(stream, &stream->paused, true);
}

void hawser_stream_resume(hawser_stream *stream)
{
    set_and_wake(stream, &stream->paused, false);
    operation_post(stream->operation);
}

/* The bytes leave the queue only after their callback, so that the work cannot complete past a
 * pause that the callback asks for. Adding to a queue never moves what is in it. */
static void deliver_output(hawser_stream *stream, hawser_output which)
{
    struct byte_queue *queue = &stream->outputs[which].undelivered;
    for (size_t left = queue->size, size; left; left -= size) {
        if (stream->paused && !stream->hurried && !stream->closed)
            return;
        const void *bytes = byte_queue_front(queue, &size);
        size = MIN(size, left);
        pthread_mutex_unlock(&stream->lock);
        stream->io.on_output(stream->user, which, bytes, size);
        pthread_mutex_lock(&stream->lock);
        byte_queue_consume(queue, size);
    }
}

void stream_deliver(hawser_stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    deliver_output(stream, HAWSER_STDOUT);
    deliver_output(stream, HAWSER_STDERR);
    bool wake = stream->worker_waits && !stream->paused;
    bool writable = stream->writable_due && !stream->input_ended && !stream->closed;
    bool end = stream->end_due && !stream->end_told;
    stream->worker_waits &= !wake;
    stream->writable_due = false;
    stream->end_told |= end;
    pthread_mutex_unlock(&stream->lock);

    if (wake)
        task_wake(&stream->operation->task);
    if (writable && stream->io.on_writable)
        stream->io.on_writable(stream->user);
    if (end)
        stream->io.on_output_end(stream->user);
}
