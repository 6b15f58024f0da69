/* The life of a prompt, for a host that is not known yet and takes a password.
 *   prompts DEST PASSWORD */
#include <hawser/hawser.h>

#undef NDEBUG
#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

static hawser_prompt *latest;
static hawser_connection_state state;

static void keep_prompt(void *user, hawser_prompt *prompt)
{
    (void)user;
    latest = prompt;
}

static void keep_state(void *user, hawser_connection_state now, const hawser_error *error)
{
    (void)user, (void)error;
    state = now;
}

static hawser_connection *start_login(hawser_client *client, hawser_route *route)
{
    hawser_connection_options options;
    hawser_connection_options_init(&options, sizeof options);
    options.on_state = keep_state;
    hawser_connection *connection = NULL;
    state = HAWSER_CONNECTION_CONNECTING;
    hawser_code code = hawser_connection_open(client, route, &options, &connection, NULL);
    assert(code == HAWSER_OK);
    return connection;
}

static hawser_prompt *next_prompt(hawser_client *client, hawser_prompt_kind kind, const char *hop)
{
    for (latest = NULL; !latest && state == HAWSER_CONNECTION_CONNECTING;)
        hawser_client_dispatch(client, -1);
    assert(latest && hawser_prompt_get_kind(latest) == kind && !hawser_prompt_withdrawn(latest));
    assert(strcmp(hawser_prompt_hop(latest), hop) == 0 && strstr(hawser_prompt_text(latest), hop));
    assert(hawser_prompt_echo(latest) == (kind == HAWSER_PROMPT_HOST_KEY));
    return latest;
}

static void await_state(hawser_client *client, hawser_connection_state wanted)
{
    while (state != wanted && state != HAWSER_CONNECTION_CLOSED)
        hawser_client_dispatch(client, -1);
    assert(state == wanted);
}

static void await_withdrawal(hawser_prompt *prompt)
{
    poll(&(struct pollfd){hawser_prompt_fd(prompt), POLLIN, 0}, 1, -1);
    assert(hawser_prompt_withdrawn(prompt));
}

static void *accept_by_fingerprint(void *prompt)
{
    hawser_prompt_answer(prompt, hawser_prompt_subject(prompt));
    return NULL;
}

int main(int argc, char **argv)
{
    hawser_client_options options;
    hawser_client_options_init(&options, sizeof options);
    options.on_prompt = keep_prompt;
    hawser_client *client;
    hawser_route *route;
    if (argc != 3 || hawser_route_resolve(argv[1], &route, NULL) ||
        hawser_client_new(&options, &client, NULL))
        return 2;

    /* Answered later, and from another thread. */
    hawser_connection *connection = start_login(client, route);
    pthread_t thread;
    if (pthread_create(&thread, NULL, accept_by_fingerprint,
                       next_prompt(client, HAWSER_PROMPT_HOST_KEY, argv[1])))
        return 2;
    hawser_prompt_answer(next_prompt(client, HAWSER_PROMPT_PASSWORD, argv[1]), argv[2]);
    pthread_join(thread, NULL);
    await_state(client, HAWSER_CONNECTION_READY);
    hawser_connection_release(connection);
    await_state(client, HAWSER_CONNECTION_CLOSED);

    /* Withdrawn, after which the right answer does nothing. */
    connection = start_login(client, route);
    hawser_prompt *prompt = next_prompt(client, HAWSER_PROMPT_PASSWORD, argv[1]);
    hawser_connection_abort(connection);
    await_withdrawal(prompt);
    hawser_prompt_answer(prompt, argv[2]);
    await_state(client, HAWSER_CONNECTION_CLOSED);
    hawser_connection_release(connection);
    assert(hawser_client_logins(client) == 1);

    /* Outliving its client. */
    connection = start_login(client, route);
    prompt = next_prompt(client, HAWSER_PROMPT_PASSWORD, argv[1]);
    hawser_client_free(client);
    await_withdrawal(prompt);
    hawser_prompt_answer(prompt, NULL);
    hawser_connection_release(connection);
    hawser_route_release(route);
    return 0;
}
