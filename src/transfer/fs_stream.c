/* Pipes, devices and the caller's descriptors, through ports, so that a wait can be cancelled. */
#include "channel/offload.h"
#include "channel/port.h"
#include "transfer/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct streams {
    struct fs fs;
    struct task *task;
    struct list calls; /* in order; each waits for those of its own file */
    bool aborted;
};

struct stream {
    struct offload job;
    const struct fs_call *open;
    int fd, errno_value;
    int other_end; /* held to release an open that waits for the other end of a named pipe */
    struct port *port;
    struct byte_queue ahead; /* read, and not yet asked for */
    bool closing, ended;
    bool waiting; /* an earlier call could not finish in this run */
};

static struct streams *streams_of(struct fs *fs)
{
    return CONTAINER_OF(fs, struct streams, fs);
}

static void open_path(struct offload *job)
{
    struct stream *stream = CONTAINER_OF(job, struct stream, job);
    stream->fd = open(stream->open->path, fs_open_flags(stream->open->flags), 0);
    stream->errno_value = stream->fd < 0 ? errno : 0;
}

/* Each of these returns false if the call must wait. */

static bool try_open(struct streams *streams, struct fs_call *call)
{
    struct stream *stream = call->file->stream;
    if (!stream) {
        stream = call->file->stream = malloc(sizeof *stream);
        if (!stream) {
            call->errno_value = ENOMEM;
            return true;
        }
        *stream = (struct stream){.open = call, .fd = -1, .other_end = -1};
        if (call->file->fd < 0 && offload_start(&stream->job, open_path, streams->task, NULL))
            stream->errno_value = EAGAIN;
    }
    if (offload_busy(&stream->job)) {
        if (streams->aborted && stream->other_end < 0)
            stream->other_end = open(call->path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
        return false;
    }

    call->errno_value = streams->aborted ? ECANCELED : stream->errno_value;
    if (!call->errno_value) {
        stream->port = port_borrow(streams->task, MAX(stream->fd, call->file->fd));
        call->errno_value = stream->port ? 0 : errno;
    }
    if (stream->fd >= 0)
        close(stream->fd);
    if (stream->other_end >= 0)
        close(stream->other_end);
    if (call->errno_value)
        free(stream);
    return true;
}

static bool try_read(struct stream *stream, struct fs_call *call)
{
    struct byte_queue *ahead = &stream->ahead;
    enum port_result result = stream->ended ? PORT_END : PORT_DONE;
    while (result == PORT_DONE && ahead->size < call->size)
        result = port_read(stream->port, ahead, BYTE_QUEUE_CHUNK_BYTES);
    if (result == PORT_FAILED)
        call->errno_value = errno;
    else if (!byte_queue_split(&call->data, ahead, MIN(ahead->size, call->size)))
        call->errno_value = ENOMEM;
    stream->ended = result == PORT_END;
    call->end = stream->ended && !call->data.size;
    return result != PORT_WAIT || call->data.size || call->errno_value;
}

static bool try_write(struct stream *stream, struct fs_call *call)
{
    enum port_result result = port_write(stream->port, &call->data);
    if (result == PORT_FAILED)
        call->errno_value = errno;
    return result != PORT_WAIT;
}

static bool try_call(struct streams *streams, struct fs_call *call)
{
    struct stream *stream = call->file->stream;
    if (call->op == FS_OPEN)
        return try_open(streams, call);
    assert(stream);
    if (call->op == FS_CLOSE) {
        port_close(stream->port, false);
        byte_queue_clear(&stream->ahead);
        free(stream);
        return true;
    }
    if (streams->aborted || stream->closing) {
        call->errno_value = ECANCELED;
        return true;
    }
    if (!stream->waiting)
        stream->waiting = !(call->op == FS_READ ? try_read : try_write)(stream, call);
    return !stream->waiting;
}

static void stream_submit(struct fs *fs, struct fs_call *call)
{
    if (call->op == FS_CLOSE)
        call->file->stream->closing = true;
    list_append(&streams_of(fs)->calls, &call->node);
    task_wake(streams_of(fs)->task);
}

static void stream_run(struct fs *fs)
{
    struct streams *streams = streams_of(fs);
    LIST_EACH (node, &streams->calls) {
        struct stream *stream = CONTAINER_OF(node, struct fs_call, node)->file->stream;
        if (stream)
            stream->waiting = false;
    }
    LIST_EACH (node, &streams->calls) {
        struct fs_call *call = CONTAINER_OF(node, struct fs_call, node);
        if (try_call(streams, call)) {
            list_remove(node);
            fs_call_complete(call);
        }
    }
}

static void stream_flush(struct fs *fs)
{
    (void)fs;
}

static bool stream_busy(struct fs *fs)
{
    return streams_of(fs)->calls.first;
}

static void stream_abort(struct fs *fs, const hawser_error *error)
{
    (void)error;
    streams_of(fs)->aborted = true;
}

static void stream_free(struct fs *fs)
{
    free(streams_of(fs));
}

struct fs *fs_stream_new(struct task *task)
{
    static const struct fs_type type = {stream_submit, stream_run,  stream_flush, stream_busy,
                                        stream_abort,  stream_free, NULL,         NULL};
    struct streams *streams = malloc(sizeof *streams);
    if (!streams)
        return NULL;
    *streams = (struct streams){.fs = {&type}, .task = task};
    return &streams->fs;
}
