/* What one login learns for the others, and how they wait for it. */
#include "connection/login/local.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static struct turn *holder_of(struct local *local, const char *topic)
{
    LIST_EACH (node, &local->turns) {
        struct turn *turn = CONTAINER_OF(node, struct turn, node);
        if (strcmp(turn->topic, topic) == 0)
            return turn;
    }
    return NULL;
}

hawser_code turn_take(struct local *local, struct call *call, struct turn *turn, const char *topic)
{
    *turn = (struct turn){.topic = topic, .over = {-1, -1}};
    for (;;) {
        pthread_mutex_lock(&local->lock);
        struct turn *holder = holder_of(local, topic);
        int over = -1;
        if (!holder)
            list_append(&local->turns, &turn->node);
        else if (holder->over[0] >= 0 || pipe2(holder->over, O_CLOEXEC) == 0)
            over = fcntl(holder->over[0], F_DUPFD_CLOEXEC, 0);
        int number = errno;
        pthread_mutex_unlock(&local->lock);
        if (!holder)
            return HAWSER_OK;
        if (over < 0)
            return error_system(&call->error, number, "cannot make a pipe");
        hawser_code code = wait_for(over, POLLIN, (struct patience){call->cancel_fd});
        close(over);
        if (code)
            return local_wait_failed(call, code);
    }
}

void turn_end(struct local *local, struct turn *turn)
{
    pthread_mutex_lock(&local->lock);
    list_remove(&turn->node);
    pthread_mutex_unlock(&local->lock);
    close_once(&turn->over[0]);
    close_once(&turn->over[1]);
}

struct memo {
    struct node node;
    enum memo_kind kind;
    uint64_t until_ms;
    size_t key_size, size;
    char texts[]; /* the key, then the value */
};

bool memo_add(struct local *local, enum memo_kind kind, const char *key, const char *value,
              uint32_t for_ms)
{
    size_t key_size = strlen(key) + 1, size = key_size + strlen(value) + 1;
    struct memo *memo = malloc(sizeof *memo + size);
    if (!memo)
        return false;
    *memo = (struct memo){.kind = kind,
                          .until_ms = for_ms ? now_ms() + for_ms : UINT64_MAX,
                          .key_size = key_size,
                          .size = size};
    memcpy(memo->texts, key, key_size);
    memcpy(memo->texts + key_size, value, size - key_size);
    pthread_mutex_lock(&local->lock);
    list_append(&local->memos, &memo->node);
    pthread_mutex_unlock(&local->lock);
    return true;
}

const char *memo_find(struct local *local, enum memo_kind kind, const char *key)
{
    const char *value = NULL;
    uint64_t now = now_ms();
    pthread_mutex_lock(&local->lock);
    LIST_EACH (node, &local->memos) {
        struct memo *memo = CONTAINER_OF(node, struct memo, node);
        if (memo->kind == kind && now < memo->until_ms && strcmp(memo->texts, key) == 0)
            value = memo->texts + memo->key_size;
    }
    pthread_mutex_unlock(&local->lock);
    return value;
}

void memos_free(struct local *local)
{
    for (struct node *node; (node = list_pop(&local->memos));) {
        struct memo *memo = CONTAINER_OF(node, struct memo, node);
        explicit_bzero(memo->texts, memo->size);
        free(memo);
    }
}
