/* A prompt is shared by the login that waits and the application that answers. Each holds one end
 * of a socket pair, and closes it to tell the other that it is done. */
#include "connection/login/local.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct hawser_prompt {
    refcount references;
    struct event event;
    void (*on_prompt)(void *user, hawser_prompt *prompt);
    void *user;
    hawser_prompt_kind kind;
    bool echo;
    char *hop, *subject, *text;
    int application_fd;
    atomic_bool withdrawn, answered;
    struct buffer answer; /* written before `answered` is set; no data if it was declined */
};

static void prompt_release(hawser_prompt *prompt)
{
    if (!refcount_release(&prompt->references))
        return;
    free(prompt->hop);
    free(prompt->subject);
    free(prompt->text);
    buffer_free(&prompt->answer);
    free(prompt);
}

hawser_prompt_kind hawser_prompt_get_kind(const hawser_prompt *prompt)
{
    return prompt->kind;
}

const char *hawser_prompt_hop(const hawser_prompt *prompt)
{
    return prompt->hop;
}

const char *hawser_prompt_text(const hawser_prompt *prompt)
{
    return prompt->text;
}

const char *hawser_prompt_subject(const hawser_prompt *prompt)
{
    return prompt->subject;
}

bool hawser_prompt_echo(const hawser_prompt *prompt)
{
    return prompt->echo;
}

bool hawser_prompt_withdrawn(const hawser_prompt *prompt)
{
    return prompt->withdrawn;
}

int hawser_prompt_fd(const hawser_prompt *prompt)
{
    return prompt->application_fd;
}

void hawser_prompt_answer(hawser_prompt *prompt, const char *answer)
{
    if (!prompt)
        return;
    if (answer)
        buffer_add_text(&prompt->answer, answer);
    prompt->answered = true;
    shutdown(prompt->application_fd, SHUT_RDWR);
    close(prompt->application_fd);
    prompt_release(prompt);
}

static void deliver(struct event *event)
{
    hawser_prompt *prompt = CONTAINER_OF(event, hawser_prompt, event);
    if (prompt->withdrawn)
        hawser_prompt_answer(prompt, NULL);
    else
        prompt->on_prompt(prompt->user, prompt);
}

static char *printable_lines(const char *text)
{
    struct buffer out = {0};
    while (*text) {
        size_t size = strcspn(text, "\n");
        size_t shown = size - (size && text[size] && text[size - 1] == '\r');
        size_t needed = hawser_printable(NULL, 0, text, shown);
        char *room = buffer_extend(&out, needed);
        if (room)
            hawser_printable(room, needed + 1, text, shown);
        text += size;
        if (*text)
            buffer_add(&out, text++, 1);
    }
    return buffer_take(&out);
}

static hawser_prompt *prompt_new(const hawser_client_options *options, const char *hop,
                                 const struct question *question)
{
    hawser_prompt *prompt = malloc(sizeof *prompt);
    if (!prompt)
        return NULL;
    *prompt = (hawser_prompt){.references = 1,
                              .event.run = deliver,
                              .on_prompt = options->on_prompt,
                              .user = options->user,
                              .kind = question->kind,
                              .echo = question->echo,
                              .hop = printable_lines(hop),
                              .subject = printable_lines(question->subject),
                              .text = printable_lines(question->text),
                              .answer.secret = true};
    if (prompt->hop && prompt->subject && prompt->text)
        return prompt;
    prompt_release(prompt);
    return NULL;
}

static hawser_code await_answer(struct local *local, struct call *call, hawser_prompt *prompt)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(&call->error, errno, "cannot make a socket");
    prompt->application_fd = ends[1];
    hawser_code code = HAWSER_E_CANCELLED;
    prompt->references = 2;
    if (client_announce(local->client, &prompt->event)) {
        code = wait_for(ends[0], POLLIN, (struct patience){call->cancel_fd});
    } else {
        prompt->references = 1;
        close(ends[1]);
    }
    prompt->withdrawn = true;
    shutdown(ends[0], SHUT_RDWR);
    close(ends[0]);
    return code || !prompt->answered ? local_wait_failed(call, code) : HAWSER_OK;
}

bool person_present(const struct local *local, const hawser_route *route)
{
    return client_options(local->client)->on_prompt && !route->batch_mode;
}

hawser_code person_ask(struct local *local, struct call *call, const struct question *question,
                       struct buffer *answer)
{
    if (!person_present(local, call->route))
        return error_set(&call->error, HAWSER_E_AUTH, "there is nobody to ask");
    hawser_prompt *prompt = prompt_new(client_options(local->client), call->route->name, question);
    if (!prompt)
        return error_no_memory(&call->error);
    hawser_code code = await_answer(local, call, prompt);
    if (!code && prompt->answer.data)
        buffer_add_text(answer, prompt->answer.data);
    if (!code && (prompt->answer.failed || answer->failed))
        code = error_no_memory(&call->error);
    else if (!code && !prompt->answer.data)
        code = error_set(&call->error, HAWSER_E_AUTH, "the prompt was not answered");
    prompt_release(prompt);
    return code;
}

hawser_code answer_ask(struct local *local, struct call *call)
{
    struct question question = {.kind = reader_u8(&call->request), .subject = call->route->user};
    question.echo = reader_u8(&call->request);
    char *text = reader_text(&call->request);
    question.text = text;
    hawser_code code =
        text ? person_ask(local, call, &question, &call->reply) : error_no_memory(&call->error);
    free(text);
    return code;
}
