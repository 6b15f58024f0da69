/* The inside of a client, for the files of this folder that make one up. */
#ifndef CHANNEL_ENGINE_H
#define CHANNEL_ENGINE_H

#include "channel/client.h"

#include <pthread.h>

enum { MAX_WORKERS = 64, MAX_SERVICES = 8 };

/* The events that wait for one of the caller's threads. */
struct inbox {
    struct list events;
    pthread_cond_t filled;
    struct node listed;
};

struct hawser_client {
    refcount references;
    hawser_client_options options;
    char *pool_program;
    atomic_uint max_sessions;
    atomic_bool closing;
    atomic_size_t window_left_bytes;
    _Atomic uint64_t logins;

    struct {
        pthread_mutex_t lock;
        pthread_cond_t ended;
        struct worker *workers[MAX_WORKERS];
        unsigned count, running;
        atomic_size_t tasks; /* one more than exist, until the client is freed */
    } crew;

    struct {
        pthread_mutex_t lock;
        pthread_cond_t called, left;
        struct list jobs;
        size_t idle, threads;
        pthread_t last_left;
        bool unjoined, quit, abandoned;
    } offload;

    struct {
        pthread_mutex_t lock;
        struct inbox main;
        struct list inboxes; /* the main one, and one for each blocking call */
        struct list announcements;
        struct list operations;
        int bell;
        bool polled, signalled;
    } events;

    struct {
        pthread_mutex_t lock; /* recursive, since one service may need another */
        struct {
            const struct service_type *type;
            void *instance;
        } made[MAX_SERVICES];
        size_t count;
    } services;
};

/* Conditions that wait on the clock of now_ms. `until_ms` may be 0 for no limit. The wait returns
 * false once that time has passed. */
void condition_init(pthread_cond_t *condition);
bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t until_ms);

struct uv_loop_s *worker_loop(struct worker *worker);

/* Lets the threads end, and waits for them until `until_ms`. Any that are left hold the client. */
void crew_dismiss(hawser_client *client, uint64_t until_ms);
void crew_free(hawser_client *client);
void offload_dismiss(hawser_client *client, uint64_t until_ms);

hawser_code events_init(hawser_client *client, hawser_error *error);
/* Cancels every operation, and dispatches until all are complete. */
void events_drain(hawser_client *client);
void events_free(hawser_client *client);

/* With events.lock held. */
void inbox_add(hawser_client *client, struct inbox *inbox, struct event *event);
/* Waits as condition_wait does, but only if there is nothing to run, then runs what is there. */
unsigned inbox_run(hawser_client *client, struct inbox *inbox, uint64_t until_ms);
bool inside_callback(void);

#endif
