#include "transfer/record.h"

#include "sftp/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

bool record_store_init(struct record_store *store, const char *folder)
{
    if (folder) {
        store->folder = strdup(folder);
        return store->folder;
    }
    const char *state = absolute_variable("XDG_STATE_HOME");
    const char *home = absolute_variable("HOME");
    const char *temporary = absolute_variable("TMPDIR");
    if (state || home)
        store->folder = state ? path_join(state, "hawser/resume")
                              : path_join(home, ".local/state/hawser/resume");
    struct buffer spare = {0};
    buffer_printf(&spare, "%s/hawser-resume-%u", temporary ? temporary : "/tmp", geteuid());
    store->spare_folder = buffer_take(&spare);
    return store->spare_folder && (store->folder || !(state || home));
}

void record_store_clear(struct record_store *store)
{
    free(store->folder);
    free(store->spare_folder);
}

static void make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* Whoever can write a record can put holes in a copy, so only our own are used. */
static int open_record(char *path, struct stat *status)
{
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = open(path, flags, 0600);
    if (fd < 0 && errno == ENOENT) {
        make_parents(path);
        fd = open(path, flags, 0600);
    }
    if (fd < 0)
        return -errno;
    int number = flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, status) < 0 ? errno : 0;
    if (!number &&
        (!S_ISREG(status->st_mode) || status->st_uid != geteuid() || status->st_nlink > 1))
        number = EPERM;
    /* Its last owner removed it between our open and our lock. */
    if (!number && status->st_nlink == 0)
        number = ESTALE;
    if (number)
        close(fd);
    return number ? -number : fd;
}

static void load(struct record *record, size_t size)
{
    struct record_body body;
    void *bytes = size ? malloc(size) : NULL;
    ssize_t got = bytes ? pread(record->fd, bytes, size, 0) : 0;
    if (got > 0 && record_decode(bytes, (size_t)got, &body)) {
        record->found = strcmp(body.target, record->body.target) == 0;
        record_body_clear(record->found ? &record->body : &body);
        if (record->found)
            record->body = body;
    }
    free(bytes);
}

static int claim_in(struct record *record, const char *folder)
{
    char name[RECORD_NAME_BYTES];
    struct stat status = {0};
    record_name(record->body.target, name);
    char *path = path_join(folder, name);
    if (!path)
        return ENOMEM;
    int fd = open_record(path, &status);
    if (fd == -ESTALE)
        fd = open_record(path, &status);
    if (fd < 0) {
        free(path);
        return -fd;
    }
    record->fd = fd;
    record->path = path;
    load(record, MIN((size_t)status.st_size, RECORD_MAX_BYTES));
    return 0;
}

static void claim(struct fs_call *call)
{
    struct record *record = call->owner;
    const struct record_store *store = record->store;
    int number = store->folder ? claim_in(record, store->folder) : ENOENT;
    if (number && number != EWOULDBLOCK && store->spare_folder)
        number = claim_in(record, store->spare_folder);
    record->taken = number == EWOULDBLOCK;
    record->errno_value = record->taken ? 0 : number;
}

static void release(struct fs_call *call)
{
    struct record *record = call->owner;
    if (!record->path)
        return;
    if (!record->keep)
        unlink(record->path);
    close(record->fd);
    free(record->path);
    record->path = NULL;
}

/* What was there may claim more than the temporary now holds, so a failure removes it. */
static void save(struct fs_call *call)
{
    struct record *record = call->owner;
    const struct buffer *bytes = &record->bytes;
    if (!record->path)
        return;
    errno = bytes->failed ? ENOMEM : ENOSPC;
    if (bytes->failed || pwrite(record->fd, bytes->data, bytes->size, 0) != (ssize_t)bytes->size) {
        record->errno_value = errno;
        record->keep = false;
        release(call);
    }
}

static void on_worked(struct fs_call *call, const hawser_error *unused)
{
    (void)unused;
    struct record *record = call->owner;
    buffer_free(&record->bytes);
    record->held = record->path;
    record->busy = false;
    record->done(record->owner);
}

static void start(struct record *record, void (*work)(struct fs_call *call))
{
    assert(!record->busy);
    record->busy = true;
    record->call =
        (struct fs_call){.op = FS_WORK, .work = work, .done = on_worked, .owner = record};
    fs_submit(record->store->fs, &record->call);
}

void record_claim(struct record *record, const struct record_store *store)
{
    record->store = store;
    start(record, claim);
}

void record_save(struct record *record)
{
    record_encode(&record->body, &record->bytes);
    start(record, save);
}

void record_release(struct record *record, bool keep)
{
    record->keep = keep;
    start(record, release);
}
