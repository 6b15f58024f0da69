#include "channel/offload.h"

#include "base/error.h"
#include "channel/engine.h"

#include <signal.h>

enum { IDLE_THREAD_MS = 2000 };

int thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
    /* Faults must still be reported, and a background job that uses its terminal must stop. */
    static const int kept[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTTIN, SIGTTOU};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        sigdelset(&blocked, kept[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int number = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return number;
}

int thread_start_detached(void *(*run)(void *argument), void *argument)
{
    pthread_t thread;
    int number = thread_start(&thread, run, argument);
    if (!number)
        pthread_detach(thread);
    return number;
}

/* With the lock held. NULL when the thread should end. */
static struct offload *next_job(hawser_client *client)
{
    uint64_t until_ms = now_ms() + IDLE_THREAD_MS;
    client->offload.idle++;
    while (!client->offload.jobs.first && !client->offload.quit &&
           condition_wait(&client->offload.called, &client->offload.lock, until_ms)) {
    }
    client->offload.idle--;
    struct node *node = list_pop(&client->offload.jobs);
    return node ? CONTAINER_OF(node, struct offload, waiting) : NULL;
}

/* Each thread that ends joins the one before it. Otherwise libcrypto's clean-up for a thread could
 * race the exit of the process. */
static void join_last(hawser_client *client)
{
    if (client->offload.unjoined)
        pthread_join(client->offload.last_left, NULL);
    client->offload.unjoined = false;
}

static void *thread_main(void *argument)
{
    hawser_client *client = argument;
    pthread_mutex_lock(&client->offload.lock);
    client->offload.idle--;
    for (struct offload *job; (job = next_job(client));) {
        pthread_mutex_unlock(&client->offload.lock);
        job->work(job);
        pthread_mutex_lock(&client->offload.lock);
        job->busy = false;
        task_wake(job->task);
    }
    join_last(client);
    client->offload.last_left = pthread_self();
    client->offload.unjoined = !client->offload.abandoned;
    if (client->offload.abandoned)
        pthread_detach(pthread_self());
    client->offload.threads--;
    pthread_cond_signal(&client->offload.left);
    pthread_mutex_unlock(&client->offload.lock);
    client_release(client);
    return NULL;
}

static int add_thread(hawser_client *client)
{
    pthread_t thread;
    int number = thread_start(&thread, thread_main, client_retain(client));
    if (number) {
        client_release(client);
        return number;
    }
    client->offload.threads++;
    client->offload.idle++;
    return 0;
}

hawser_code offload_start(struct offload *job, void (*work)(struct offload *job), struct task *task,
                          hawser_error *error)
{
    hawser_client *client = worker_client(task->worker);
    pthread_mutex_lock(&client->offload.lock);
    assert(!job->busy);
    int number = client->offload.idle > client->offload.jobs.count ? 0 : add_thread(client);
    if (!number) {
        *job = (struct offload){.work = work, .task = task, .busy = true};
        list_append(&client->offload.jobs, &job->waiting);
    }
    pthread_mutex_unlock(&client->offload.lock);
    if (number)
        return error_system(error, number, "cannot start a thread");
    pthread_cond_signal(&client->offload.called);
    return HAWSER_OK;
}

bool offload_busy(struct offload *job)
{
    if (!job->task)
        return false;
    hawser_client *client = worker_client(job->task->worker);
    pthread_mutex_lock(&client->offload.lock);
    bool busy = job->busy;
    pthread_mutex_unlock(&client->offload.lock);
    return busy;
}

void offload_dismiss(hawser_client *client, uint64_t until_ms)
{
    pthread_mutex_lock(&client->offload.lock);
    client->offload.quit = true;
    pthread_cond_broadcast(&client->offload.called);
    while (client->offload.threads &&
           condition_wait(&client->offload.left, &client->offload.lock, until_ms)) {
    }
    join_last(client);
    client->offload.abandoned = true;
    pthread_mutex_unlock(&client->offload.lock);
}
