#include "channel/worker.h"

#include "base/error.h"
#include "base/linux.h"
#include "channel/engine.h"
#include "channel/offload.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

/* A task's work tends to wake its neighbour, so a few rounds run between looks at the sockets. */
enum { ROUNDS_PER_POLL = 4 };
enum { LOOP_DESCRIPTORS = 8 };

struct worker {
    hawser_client *client;
    pthread_t thread;
    unsigned assigned; /* under the crew's lock */

    pthread_mutex_t lock;
    struct list ready;
    bool asleep;

    uv_loop_t loop;
    /* uv_async would spin whenever the woken thread preempts the one that wakes it. */
    int bell;
    uv_poll_t bell_watch;
    uv_timer_t timer;
    struct deadlines deadlines;
    uint64_t timer_ms;
};

static _Thread_local struct worker *this_worker;

hawser_client *worker_client(const struct worker *worker)
{
    return worker->client;
}

struct uv_loop_s *worker_loop(struct worker *worker)
{
    return &worker->loop;
}

static void unlock_and_ring(struct worker *worker)
{
    bool ring = worker->asleep && worker != this_worker;
    worker->asleep = false;
    pthread_mutex_unlock(&worker->lock);
    if (ring)
        linux_bell_ring(worker->bell);
}

static void on_bell(uv_poll_t *watch, int status, int events)
{
    (void)status, (void)events;
    linux_bell_silence(CONTAINER_OF(watch, struct worker, bell_watch)->bell);
}

static void drop_task_count(hawser_client *client)
{
    if (atomic_fetch_sub(&client->crew.tasks, 1) != 1)
        return;
    pthread_mutex_lock(&client->crew.lock);
    for (unsigned i = 0; i < client->crew.count; i++) {
        struct worker *worker = client->crew.workers[i];
        pthread_mutex_lock(&worker->lock);
        unlock_and_ring(worker);
    }
    pthread_mutex_unlock(&client->crew.lock);
}

void task_init(struct task *task, struct worker *worker, void (*run)(struct task *task))
{
    *task = (struct task){.worker = worker, .run = run};
    atomic_fetch_add(&worker->client->crew.tasks, 1);
}

void task_wake(struct task *task)
{
    struct worker *worker = task->worker;
    pthread_mutex_lock(&worker->lock);
    if (!task->stopped)
        list_enqueue(&worker->ready, &task->ready);
    unlock_and_ring(worker);
}

void task_wake_by(struct task *task, uint64_t when_ms)
{
    assert(task->worker == this_worker);
    if (when_ms && !task->stopped && (!task->deadline.when || when_ms < task->deadline.when))
        deadlines_set(&task->worker->deadlines, &task->deadline, when_ms);
}

bool task_is_due(struct task *task, uint64_t when_ms)
{
    if (now_ms() >= when_ms)
        return true;
    task_wake_by(task, when_ms);
    return false;
}

void task_stop(struct task *task)
{
    struct worker *worker = task->worker;
    if (!worker || task->stopped)
        return;
    if (task->deadline.when)
        deadlines_set(&worker->deadlines, &task->deadline, 0);
    pthread_mutex_lock(&worker->lock);
    task->stopped = true;
    list_remove(&task->ready);
    pthread_mutex_unlock(&worker->lock);
    drop_task_count(worker->client);
}

static void wake_due_tasks(struct worker *worker, uint64_t now)
{
    struct deadline *due;
    while ((due = worker->deadlines.earliest) && due->when <= now) {
        deadlines_set(&worker->deadlines, due, 0);
        task_wake(CONTAINER_OF(due, struct task, deadline));
    }
}

/* Gives one turn to each task that is ready now. Returns whether any are ready afterwards. */
static bool run_round(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    for (size_t turns = worker->ready.count; turns && worker->ready.first; turns--) {
        struct task *task = CONTAINER_OF(list_pop(&worker->ready), struct task, ready);
        pthread_mutex_unlock(&worker->lock);
        if (task->deadline.when)
            deadlines_set(&worker->deadlines, &task->deadline, 0);
        task->run(task);
        pthread_mutex_lock(&worker->lock);
    }
    bool more = worker->ready.first != NULL;
    pthread_mutex_unlock(&worker->lock);
    return more;
}

static void on_timer(uv_timer_t *timer)
{
    CONTAINER_OF(timer, struct worker, timer)->timer_ms = 0;
    uv_stop(timer->loop); /* libuv may run a timer just before it blocks */
}

static void arm_timer(struct worker *worker)
{
    uint64_t when = worker->deadlines.earliest ? worker->deadlines.earliest->when : 0;
    if (when == worker->timer_ms)
        return;
    worker->timer_ms = when;
    uv_update_time(&worker->loop);
    if (when)
        uv_timer_start(&worker->timer, on_timer, when - MIN(when, uv_now(&worker->loop)), 0);
    else
        uv_timer_stop(&worker->timer);
}

/* Returns false once the client has no task left. */
static bool poll_once(struct worker *worker)
{
    arm_timer(worker);
    pthread_mutex_lock(&worker->lock);
    bool needed = atomic_load(&worker->client->crew.tasks) != 0;
    bool asleep = worker->asleep = needed && !worker->ready.first;
    pthread_mutex_unlock(&worker->lock);
    if (needed)
        uv_run(&worker->loop, asleep ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    return needed;
}

static void close_loop(struct worker *worker, bool with_bell)
{
    if (with_bell)
        uv_close((uv_handle_t *)&worker->bell_watch, NULL);
    uv_close((uv_handle_t *)&worker->timer, NULL);
    uv_run(&worker->loop, UV_RUN_NOWAIT);
    uv_loop_close(&worker->loop);
}

static void *worker_main(void *argument)
{
    struct worker *worker = this_worker = argument;
    hawser_client *client = worker->client;
    while (poll_once(worker)) {
        uint64_t began_us = now_us();
        wake_due_tasks(worker, began_us / 1000);
        for (int round = 1; run_round(worker) && round < ROUNDS_PER_POLL; round++) {
            if (now_us() - began_us >= client->options.slice_us)
                break;
        }
    }
    close_loop(worker, true);
    pthread_mutex_lock(&client->crew.lock);
    client->crew.running--;
    pthread_cond_signal(&client->crew.ended);
    pthread_mutex_unlock(&client->crew.lock);
    client_release(client);
    return NULL;
}

/* Short of descriptors, libuv aborts in a process's first loop and leaks one in any later loop. So
 * see first that there are enough. Returns an errno. */
static int init_loop(struct worker *worker)
{
    int spare[LOOP_DESCRIPTORS], count = 0, any = worker->bell;
    while (count < LOOP_DESCRIPTORS && (spare[count] = fcntl(any, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    int number = count < LOOP_DESCRIPTORS ? errno : 0;
    while (count)
        close(spare[--count]);
    return number ? number : -uv_loop_init(&worker->loop);
}

static int launch(struct worker *worker)
{
    int number = init_loop(worker);
    if (number)
        return number;
    uv_timer_init(&worker->loop, &worker->timer);
    number = -uv_poll_init(&worker->loop, &worker->bell_watch, worker->bell);
    bool with_bell = !number;
    if (with_bell) {
        uv_poll_start(&worker->bell_watch, UV_READABLE, on_bell);
        number = thread_start(&worker->thread, worker_main, worker);
    }
    if (number)
        close_loop(worker, with_bell);
    return number;
}

static void free_worker(struct worker *worker)
{
    if (worker->bell >= 0)
        close(worker->bell);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

/* With the crew's lock held. Returns an errno. */
static int add_worker(hawser_client *client)
{
    struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return ENOMEM;
    worker->client = client_retain(client);
    pthread_mutex_init(&worker->lock, NULL);
    worker->bell = linux_bell_new();
    int number = worker->bell < 0 ? errno : launch(worker);
    if (number) {
        client_release(client);
        free_worker(worker);
        return number;
    }
    client->crew.workers[client->crew.count++] = worker;
    client->crew.running++;
    return 0;
}

static struct worker *least_assigned(hawser_client *client)
{
    struct worker *best = NULL;
    for (unsigned i = 0; i < client->crew.count; i++) {
        if (!best || client->crew.workers[i]->assigned < best->assigned)
            best = client->crew.workers[i];
    }
    return best;
}

static hawser_code choose(hawser_client *client, bool assign, struct worker **worker,
                          hawser_error *error)
{
    pthread_mutex_lock(&client->crew.lock);
    int number = ECANCELED;
    struct worker *best = least_assigned(client);
    bool wanted = !best || (assign && best->assigned);
    if (wanted && client->crew.count < client->options.max_workers && !client_closing(client))
        number = add_worker(client);
    best = assign ? least_assigned(client) : client->crew.workers[0];
    if (best && assign)
        best->assigned++;
    pthread_mutex_unlock(&client->crew.lock);
    *worker = best;
    return best ? HAWSER_OK : error_system(error, number, "cannot start a worker thread");
}

hawser_code client_home(hawser_client *client, struct worker **worker, hawser_error *error)
{
    return choose(client, false, worker, error);
}

hawser_code client_assign(hawser_client *client, struct worker **worker, hawser_error *error)
{
    return choose(client, true, worker, error);
}

void client_unassign(hawser_client *client, struct worker *worker)
{
    pthread_mutex_lock(&client->crew.lock);
    worker->assigned--;
    pthread_mutex_unlock(&client->crew.lock);
}

void crew_dismiss(hawser_client *client, uint64_t until_ms)
{
    drop_task_count(client);
    pthread_mutex_lock(&client->crew.lock);
    while (client->crew.running &&
           condition_wait(&client->crew.ended, &client->crew.lock, until_ms)) {
    }
    bool ended = !client->crew.running;
    pthread_mutex_unlock(&client->crew.lock);
    for (unsigned i = 0; i < client->crew.count; i++) {
        if (ended)
            pthread_join(client->crew.workers[i]->thread, NULL);
        else
            pthread_detach(client->crew.workers[i]->thread);
    }
}

void crew_free(hawser_client *client)
{
    for (unsigned i = 0; i < client->crew.count; i++)
        free_worker(client->crew.workers[i]);
}
