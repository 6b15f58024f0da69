#include "channel/client.h"

#include "base/error.h"
#include "base/guard.h"
#include "channel/engine.h"

#include <hawser/connection.h>

#include <stdlib.h>
#include <unistd.h>

/* A thread may be stuck in a name lookup or a write. Past this, it is left to clean up alone. */
enum { FAREWELL_MS = 500 };

const char *hawser_version(void)
{
    return HAWSER_VERSION;
}

hawser_target hawser_target_route(hawser_route *route)
{
    return (hawser_target){.route = route};
}

hawser_target hawser_target_connection(hawser_connection *connection)
{
    return (hawser_target){.connection = connection};
}

void hawser_client_options_init(hawser_client_options *options, size_t size)
{
    hawser_client_options defaults = {
        .size = sizeof defaults,
        .max_sessions = 10,
        .spare_channel = true,
        .connect_timeout_ms = 30000,
        .silence_timeout_ms = 60000,
        .sftp_timeout_ms = 120000,
        .idle_expiry_ms = 180000,
        .quantum_bytes = 256 * KIB,
        .receive_allowance_bytes = 4 * MIB,
        .slice_us = 2000,
        .high_water_bytes = 2 * MIB,
        .low_water_bytes = 1 * MIB,
        .window_allowance_bytes = 64 * MIB,
        .flow_buffer_bytes = 1024 * MIB,
    };
    guard_defaults(defaults.guards);
    sized_init(options, size, &defaults);
}

static unsigned clamp_sessions(unsigned max_sessions)
{
    return CLAMP(max_sessions, 1, 100);
}

static void clamp(hawser_client_options *options)
{
    if (!options->max_workers)
        options->max_workers = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    options->max_workers = CLAMP(options->max_workers, 1, MAX_WORKERS);
    options->max_sessions = clamp_sessions(options->max_sessions);
    options->max_connections = MIN(options->max_connections, 64);
    options->quantum_bytes = CLAMP(options->quantum_bytes, 4 * KIB, 16 * MIB);
    options->receive_allowance_bytes = CLAMP(options->receive_allowance_bytes, 4 * KIB, 16 * MIB);
    options->slice_us = CLAMP(options->slice_us, 100, 1000000);
    options->high_water_bytes = CLAMP(options->high_water_bytes, 4 * KIB, 1024 * MIB);
    options->low_water_bytes = MIN(options->low_water_bytes, options->high_water_bytes - 1);
}

hawser_code hawser_client_new(const hawser_client_options *options, hawser_client **client,
                              hawser_error *error)
{
    hawser_client *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    hawser_client_options_init(&made->options, sizeof made->options);
    sized_copy(&made->options, sizeof made->options, options);
    clamp(&made->options);
    const char *program = made->options.pool_program;
    made->options.pool_program = made->pool_program = program ? strdup(program) : NULL;
    hawser_code code =
        program && !made->pool_program ? error_no_memory(error) : events_init(made, error);
    if (code) {
        free(made->pool_program);
        free(made);
        return code;
    }
    made->references = 1;
    made->max_sessions = made->options.max_sessions;
    made->window_left_bytes = made->options.window_allowance_bytes;
    made->crew.tasks = 1;
    pthread_mutex_init(&made->crew.lock, NULL);
    condition_init(&made->crew.ended);
    pthread_mutex_init(&made->offload.lock, NULL);
    condition_init(&made->offload.called);
    condition_init(&made->offload.left);
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&made->services.lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
    *client = made;
    return HAWSER_OK;
}

hawser_client *client_retain(hawser_client *client)
{
    refcount_retain(&client->references);
    return client;
}

void client_release(hawser_client *client)
{
    if (!refcount_release(&client->references))
        return;
    for (size_t i = client->services.count; i--;)
        client->services.made[i].type->destroy(client->services.made[i].instance);
    crew_free(client);
    events_free(client);
    pthread_mutex_destroy(&client->services.lock);
    pthread_cond_destroy(&client->offload.left);
    pthread_cond_destroy(&client->offload.called);
    pthread_mutex_destroy(&client->offload.lock);
    pthread_cond_destroy(&client->crew.ended);
    pthread_mutex_destroy(&client->crew.lock);
    free(client->pool_program);
    free(client);
}

void *client_service(hawser_client *client, const struct service_type *type)
{
    void *instance = NULL;
    pthread_mutex_lock(&client->services.lock);
    for (size_t i = 0; i < client->services.count; i++) {
        if (client->services.made[i].type == type)
            instance = client->services.made[i].instance;
    }
    if (!instance && !client_closing(client) && (instance = type->create(client))) {
        assert(client->services.count < MAX_SERVICES);
        client->services.made[client->services.count].type = type;
        client->services.made[client->services.count++].instance = instance;
    }
    pthread_mutex_unlock(&client->services.lock);
    return instance;
}

static void notify_services(hawser_client *client)
{
    pthread_mutex_lock(&client->services.lock);
    size_t count = client->services.count;
    pthread_mutex_unlock(&client->services.lock);
    for (size_t i = 0; i < count; i++) {
        if (client->services.made[i].type->notify)
            client->services.made[i].type->notify(client->services.made[i].instance);
    }
}

void hawser_client_free(hawser_client *client)
{
    if (!client)
        return;
    client->closing = true;
    notify_services(client);
    events_drain(client);
    uint64_t until_ms = now_ms() + FAREWELL_MS;
    crew_dismiss(client, until_ms);
    offload_dismiss(client, until_ms);
    client_release(client);
}

bool client_closing(const hawser_client *client)
{
    return client->closing;
}

const hawser_client_options *client_options(const hawser_client *client)
{
    return &client->options;
}

void hawser_client_set_max_sessions(hawser_client *client, unsigned max_sessions)
{
    client->max_sessions = clamp_sessions(max_sessions);
    notify_services(client);
}

unsigned client_max_sessions(const hawser_client *client)
{
    return client->max_sessions;
}

unsigned client_max_connections(const hawser_client *client, unsigned by_default)
{
    return client->options.max_connections ? client->options.max_connections : by_default;
}

void client_count_login(hawser_client *client)
{
    client->logins++;
}

uint64_t hawser_client_logins(hawser_client *client)
{
    return client->logins;
}

size_t client_draw_window(hawser_client *client, size_t bytes)
{
    size_t left = client->window_left_bytes;
    while (
        !atomic_compare_exchange_weak(&client->window_left_bytes, &left, left - MIN(left, bytes))) {
    }
    return MIN(left, bytes);
}

void client_return_window(hawser_client *client, size_t bytes)
{
    client->window_left_bytes += bytes;
}
