/* How a command or a terminal ended. */
#ifndef HAWSER_RESULT_H
#define HAWSER_RESULT_H

#include <hawser/client.h>

typedef enum hawser_outcome {
    HAWSER_NOT_STARTED, /* it provably did not run, so it is safe to repeat */
    HAWSER_UNKNOWN,     /* it may have run, but its status or the end of its output never came */
    HAWSER_EXITED,      /* the server reported a status */
    HAWSER_SIGNALLED,   /* the server reported a signal */
    HAWSER_TIMED_OUT,   /* its deadline passed */
    HAWSER_CANCELLED,   /* the caller stopped it, or one of the caller's descriptors failed */
} hawser_outcome;

/* The outcome's stable name, such as "not_started". */
HAWSER_API const char *hawser_outcome_name(hawser_outcome outcome);

typedef struct hawser_capture {
    const char *bytes; /* never NULL, and followed by a NUL that `size` leaves out */
    size_t size;
    uint64_t dropped_bytes; /* remote bytes that the cap cut from the middle */
    bool is_text;           /* valid UTF-8. If not, these are the remote bytes, not decoded */
} hawser_capture;

/* Only Hawser makes these, so later versions may add fields. */
typedef struct hawser_result {
    hawser_outcome outcome;
    int exit_code;      /* if EXITED; else -1 */
    char signal[32];    /* if SIGNALLED, without "SIG" and safe to print; else "" */
    hawser_error error; /* its code is HAWSER_OK if, and only if, EXITED or SIGNALLED */
    hawser_capture out, err;
    bool stop_confirmed;   /* if TIMED_OUT or CANCELLED: the process is known to be gone */
    bool streams_open;     /* it ended, but something that it left behind still held its output */
    bool reader_gone;      /* CANCELLED because an output descriptor was a closed pipe */
    bool terminal_refused; /* it ran without the terminal that it asked for */
    uint64_t queued_us;    /* from the call to the start, the login included */
    uint64_t run_us;
} hawser_result;

/* What a shell would report: the status, 128 plus the signal's number, 124 after a deadline,
 * 130 after a cancel, 141 for a closed pipe, and otherwise 255. */
HAWSER_API int hawser_result_exit_code(const hawser_result *result);

/* Frees the result of a blocking call. Accepts NULL. */
HAWSER_API void hawser_result_free(hawser_result *result);

#endif
