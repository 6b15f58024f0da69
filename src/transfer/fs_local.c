/* Hands local calls to another thread and back, many at a time. */
#include "base/error.h"
#include "channel/offload.h"
#include "transfer/disk.h"

#include <errno.h>
#include <stdlib.h>

/* The thread hands back what it has finished after this much work. */
enum { BATCH_CALLS = 256, BATCH_BYTES = 768 * KIB };

struct calls {
    struct fs_call *first, *last;
};

struct local {
    struct fs fs;
    struct task *task;
    struct offload job;
    struct calls submitted;
    size_t pending;
    atomic_bool aborted;
    pthread_mutex_t lock;
    struct calls waiting, finished; /* under the lock */
};

struct local_listing {
    struct fs_call call;
    struct fs_listing *listing;
    DIR *folder;
    struct buffer entries;
    int errno_value;
    enum fs_pace pace;
    bool reading, closing;
};

static struct local *local_of(struct fs *fs)
{
    return CONTAINER_OF(fs, struct local, fs);
}

static void calls_join(struct calls *to, struct calls *from)
{
    if (!from->first)
        return;
    *(to->last ? &to->last->next : &to->first) = from->first;
    to->last = from->last;
    *from = (struct calls){0};
}

static void calls_add(struct calls *calls, struct fs_call *call)
{
    call->next = NULL;
    calls_join(calls, &(struct calls){call, call});
}

static struct fs_call *calls_pop(struct calls *calls)
{
    struct fs_call *call = calls->first;
    if (call)
        *calls = call->next ? (struct calls){call->next, calls->last} : (struct calls){0};
    return call;
}

static void work(struct offload *job)
{
    struct local *local = CONTAINER_OF(job, struct local, job);
    struct calls waiting = {0}, finished = {0};
    for (;;) {
        bool any_finished = finished.first;
        pthread_mutex_lock(&local->lock);
        calls_join(&local->finished, &finished);
        calls_join(&waiting, &local->waiting);
        pthread_mutex_unlock(&local->lock);
        if (!waiting.first)
            return;
        if (any_finished)
            task_wake(local->task);

        size_t bytes = 0;
        for (int count = 0; waiting.first && count < BATCH_CALLS && bytes < BATCH_BYTES; count++) {
            struct fs_call *call = calls_pop(&waiting);
            bool moves_data = call->op == FS_READ || call->op == FS_WRITE;
            bytes += moves_data ? call->size : 0;
            call->errno_value = moves_data && local->aborted ? ECANCELED : disk_execute(call);
            calls_add(&finished, call);
        }
    }
}

static void local_submit(struct fs *fs, struct fs_call *call)
{
    local_of(fs)->pending++;
    calls_add(&local_of(fs)->submitted, call);
}

static void local_run(struct fs *fs)
{
    struct local *local = local_of(fs);
    struct calls finished = {0};
    if (!local->pending)
        return;
    pthread_mutex_lock(&local->lock);
    calls_join(&finished, &local->finished);
    pthread_mutex_unlock(&local->lock);
    for (struct fs_call *call; (call = calls_pop(&finished));) {
        local->pending--;
        fs_call_complete(call);
    }
}

static void local_flush(struct fs *fs)
{
    struct local *local = local_of(fs);
    if (!local->pending)
        return;
    pthread_mutex_lock(&local->lock);
    calls_join(&local->waiting, &local->submitted);
    bool any_waiting = local->waiting.first;
    pthread_mutex_unlock(&local->lock);

    /* A job that is just ending wakes the task, which brings us here again. With no thread to be
     * had, blocking the worker is better than leaving files open and temporaries behind. */
    if (any_waiting && !offload_busy(&local->job) &&
        offload_start(&local->job, work, local->task, NULL) != HAWSER_OK) {
        work(&local->job);
        task_wake(local->task);
    }
}

static bool local_busy(struct fs *fs)
{
    return local_of(fs)->pending || offload_busy(&local_of(fs)->job);
}

static void local_abort(struct fs *fs, const hawser_error *error)
{
    (void)error;
    local_of(fs)->aborted = true;
}

static void local_free(struct fs *fs)
{
    pthread_mutex_destroy(&local_of(fs)->lock);
    free(local_of(fs));
}

static void read_entries(struct fs_call *call)
{
    struct local_listing *state = call->owner;
    if (!state->closing) {
        state->errno_value = disk_list(call->path, &state->folder, &state->entries);
    } else if (state->folder) {
        closedir(state->folder);
        state->folder = NULL;
    }
}

static void continue_listing(struct local_listing *state)
{
    if (state->reading || state->pace == FS_LIST_PAUSED)
        return;
    state->reading = true;
    state->closing = state->pace == FS_LIST_STOPPED;
    local_submit(state->listing->fs, &state->call);
}

static void on_entries(struct fs_call *call, const hawser_error *unused)
{
    (void)unused;
    struct local_listing *state = call->owner;
    struct fs_listing *listing = state->listing;
    const struct buffer *entries = &state->entries;
    for (size_t at = 0; !entries->failed && at < entries->size && state->pace != FS_LIST_STOPPED;) {
        struct attrs attrs;
        memcpy(&attrs, entries->data + at, sizeof attrs);
        const char *name = entries->data + at + sizeof attrs;
        at += sizeof attrs + strlen(name) + 1;
        listing->entry(listing, name, &attrs);
    }
    buffer_truncate(&state->entries, 0);
    state->reading = false;
    if (state->folder) {
        continue_listing(state);
        return;
    }

    hawser_error error;
    int number = state->errno_value;
    if (number)
        error_system(&error, number, "cannot list %s", call->path);
    buffer_free(&state->entries);
    free(state);
    listing->done(listing, number ? &error : NULL);
}

static bool local_list(struct fs *fs, struct fs_listing *listing, const char *path)
{
    (void)fs;
    struct local_listing *state = calloc(1, sizeof *state);
    if (!state)
        return false;
    state->listing = listing;
    state->call = (struct fs_call){
        .op = FS_WORK, .path = path, .work = read_entries, .done = on_entries, .owner = state};
    listing->state = state;
    continue_listing(state);
    return true;
}

static void local_pace_listing(struct fs_listing *listing, enum fs_pace pace)
{
    struct local_listing *state = listing->state;
    if (state->pace != FS_LIST_STOPPED)
        state->pace = pace;
    continue_listing(state);
}

struct fs *fs_local_new(struct task *task)
{
    static const struct fs_type type = {local_submit, local_run,  local_flush, local_busy,
                                        local_abort,  local_free, local_list,  local_pace_listing};
    struct local *local = calloc(1, sizeof *local);
    if (!local)
        return NULL;
    local->fs.type = &type;
    local->task = task;
    pthread_mutex_init(&local->lock, NULL);
    return &local->fs;
}
