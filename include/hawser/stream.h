/* The input and output of a command, a terminal or a stream to a remote address.
 *
 * Nothing here grows without bound: a destination that falls behind holds back the remote
 * writer, and nothing else on the connection. */
#ifndef HAWSER_STREAM_H
#define HAWSER_STREAM_H

#include <hawser/client.h>

typedef struct hawser_stream hawser_stream;

typedef enum hawser_output { HAWSER_STDOUT, HAWSER_STDERR } hawser_output;

/* Part of each feature's options, whose initialiser sets it to no input and no destination.
 * Callbacks get the `user` of those options. Descriptors may be of any kind. They must stay open
 * until the work completes, and are neither closed nor changed. */
typedef struct hawser_io {
    /* The input is these bytes, then the descriptor or else the write calls, then its end.
     * Hawser's copies are wiped once sent. */
    const void *input; /* copied */
    size_t input_size;
    int input_fd;      /* -1 for none; not read until the work has started */
    bool input_writes; /* hawser_stream_write supplies more, until hawser_stream_end */
    /* There is room again, after a write that was not taken whole. */
    void (*on_writable)(void *user);

    /* Output goes to each destination that is set, and is dropped if none is. */
    int stdout_fd, stderr_fd; /* -1 for none */
    void (*on_output)(void *user, hawser_output which, const void *bytes, size_t size);
    /* The peer has ended its output, and every destination has had all of it. */
    void (*on_output_end)(void *user);
    bool paused; /* begin as after hawser_stream_pause */

    void *reserved[4];
} hawser_io;

/* Any thread may make these calls, while it holds the handle that the stream came from. */

/* Copies as much as there is room for, and says how much in `taken`. If that is less than `size`,
 * on_writable follows, unless the work completes first. Fails once the input has been ended or
 * the work is over. */
HAWSER_API HAWSER_CHECK hawser_code hawser_stream_write(hawser_stream *stream, const void *bytes,
                                                        size_t size, size_t *taken,
                                                        hawser_error *error);
/* Ends the input after what has been written. Output goes on. */
HAWSER_API void hawser_stream_end(hawser_stream *stream);

/* Holds back both outputs, and so the completion. Called from a callback, it takes effect before
 * the next one. A cancel or a deadline overrides it, so that what was received is not lost. So
 * does a failure to start. */
HAWSER_API void hawser_stream_pause(hawser_stream *stream);
HAWSER_API void hawser_stream_resume(hawser_stream *stream);

#endif
