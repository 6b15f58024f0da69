#include "share/codec.h"

bool codec_whole(const struct codec *codec)
{
    return !codec->in.failed && !codec->in.left && !codec->out.failed;
}

static void require(struct codec *codec, bool condition)
{
    if (codec->reading && !condition)
        codec->in = (struct reader){.failed = true};
}

/* Returns `value` when writing, or else what was read, which is at most `most`. */
static uint64_t number(struct codec *codec, uint64_t value, uint64_t most)
{
    if (codec->reading) {
        value = most <= UINT8_MAX    ? reader_u8(&codec->in)
                : most <= UINT32_MAX ? reader_u32(&codec->in)
                                     : reader_u64(&codec->in);
        require(codec, value <= most);
        return codec->in.failed ? 0 : value;
    }
    if (most <= UINT8_MAX)
        buffer_add_u8(&codec->out, (uint8_t)value);
    else if (most <= UINT32_MAX)
        buffer_add_u32(&codec->out, (uint32_t)value);
    else
        buffer_add_u64(&codec->out, value);
    return value;
}

/* For a field of any integer or enum type. */
#define CODE_NUMBER(codec, field, most) ((field) = number(codec, (uint64_t)(field), most))

void code_bool(struct codec *codec, bool *value)
{
    CODE_NUMBER(codec, *value, 1);
}

void code_u32(struct codec *codec, uint32_t *value)
{
    CODE_NUMBER(codec, *value, UINT32_MAX);
}

void code_u64(struct codec *codec, uint64_t *value)
{
    CODE_NUMBER(codec, *value, UINT64_MAX);
}

static void code_size(struct codec *codec, size_t *value)
{
    CODE_NUMBER(codec, *value, SIZE_MAX);
}

static void code_bytes(struct codec *codec, const void **bytes, size_t *size)
{
    if (!codec->reading) {
        buffer_add_string(&codec->out, *bytes, *size);
        return;
    }
    struct reader string = reader_string(&codec->in);
    *bytes = string.left ? string.at : NULL;
    *size = string.left;
}

/* The NUL travels too, so that the text can be used where it lies. */
void code_text(struct codec *codec, const char **text)
{
    const void *bytes = codec->reading ? NULL : *text;
    size_t size = bytes ? strlen(bytes) + 1 : 0;
    code_bytes(codec, &bytes, &size);
    require(codec, !bytes || strnlen(bytes, size) == size - 1);
    *text = codec->in.failed ? NULL : bytes;
}

static void code_array(struct codec *codec, char *array, size_t size)
{
    const char *text = array;
    code_text(codec, &text);
    require(codec, text && strlen(text) < size);
    if (codec->reading && text && !codec->in.failed)
        memcpy(array, text, strlen(text) + 1);
}

static void code_texts(struct codec *codec, const char *const **texts)
{
    const char *text;
    if (!codec->reading) {
        const char *const *next = *texts;
        do {
            text = next ? *next++ : NULL;
            code_text(codec, &text);
        } while (text);
        return;
    }
    do {
        code_text(codec, &text);
        buffer_add(&codec->out, &text, sizeof text);
    } while (text);
    *texts = (const char *const *)(void *)codec->out.data;
}

void code_error(struct codec *codec, hawser_error *error)
{
    CODE_NUMBER(codec, error->code, UINT8_MAX);
    CODE_NUMBER(codec, error->scope, HAWSER_SCOPE_CONNECTION);
    code_array(codec, error->hop, sizeof error->hop);
    code_array(codec, error->message, sizeof error->message);
}

static void code_terminal_size(struct codec *codec, struct channel_size *size)
{
    code_u32(codec, &size->columns);
    code_u32(codec, &size->rows);
}

void code_spec(struct codec *codec, struct channel_spec *spec)
{
    CODE_NUMBER(codec, spec->kind, CHANNEL_ANCHOR);
    require(codec, spec->kind != CHANNEL_INCOMING && spec->kind != CHANNEL_LISTENER);
    code_text(codec, &spec->text);
    require(codec, spec->text || spec->kind == CHANNEL_SHELL || spec->kind == CHANNEL_ANCHOR);
    CODE_NUMBER(codec, spec->port, UINT16_MAX);
    code_text(codec, &spec->origin_host);
    CODE_NUMBER(codec, spec->origin_port, UINT16_MAX);
    code_text(codec, &spec->text_if_signals_ignored);
    code_texts(codec, &spec->environment);
    code_text(codec, &spec->terminal);
    code_terminal_size(codec, &spec->size);
    code_bytes(codec, &spec->modes, &spec->modes_size);
    code_bool(codec, &spec->forward_agent);
    code_bool(codec, &spec->interactive);
    code_bool(codec, &spec->bulk);
    code_u32(codec, &spec->wait_ms);
    code_u64(codec, &spec->wait_from_ms);
    code_u32(codec, &spec->max_sessions);
    code_u32(codec, &spec->max_connections);
    code_u64(codec, &spec->connection_id);
    code_u32(codec, &spec->lane);
    code_bool(codec, &spec->optional);
    code_bool(codec, &spec->yields);
    code_bool(codec, &spec->rescue);
}

void code_facts(struct codec *codec, struct channel_facts *facts, hawser_error *error)
{
    CODE_NUMBER(codec, facts->state, CHANNEL_CLOSED);
    code_bool(codec, &facts->started);
    code_bool(codec, &facts->ended);
    code_bool(codec, &facts->failed);
    code_bool(codec, &facts->exited);
    code_bool(codec, &facts->signalled);
    code_u32(codec, &facts->exit_status);
    code_array(codec, facts->signal, sizeof facts->signal);
    code_bool(codec, &facts->signals_ignored);
    code_bool(codec, &facts->terminal_refused);
    code_bool(codec, &facts->slot_wanted);
    code_u64(codec, &facts->connection_id);
    code_u32(codec, &facts->round_trip_us);
    code_u64(codec, &facts->started_us);
    if (facts->failed) {
        code_error(codec, error);
        require(codec, error->code && facts->state == CHANNEL_CLOSED);
    }
}

void code_wishes(struct codec *codec, struct channel_wishes *wishes)
{
    code_bool(codec, &wishes->withdrawn);
    code_bool(codec, &wishes->idle);
    code_bool(codec, &wishes->end);
    code_array(codec, wishes->signal, sizeof wishes->signal);
    code_u32(codec, &wishes->signals);
    code_terminal_size(codec, &wishes->size);
    code_size(codec, &wishes->expected_bytes);
    code_array(codec, wishes->will, sizeof wishes->will);
}

void code_options(struct codec *codec, hawser_client_options *options)
{
    code_u32(codec, &options->max_sessions);
    code_u32(codec, &options->connect_timeout_ms);
    code_u32(codec, &options->silence_timeout_ms);
    code_u32(codec, &options->idle_expiry_ms);
    code_size(codec, &options->quantum_bytes);
    code_size(codec, &options->receive_allowance_bytes);
    code_u32(codec, &options->slice_us);
    code_size(codec, &options->high_water_bytes);
    code_size(codec, &options->low_water_bytes);
    code_size(codec, &options->window_allowance_bytes);
    for (hawser_guard guard = 0; hawser_guard_name(guard); guard++) {
        /* The borrower enforces these itself, so they are no reason for a login of its own. */
        if (guard != HAWSER_GUARD_SFTP_REPLIES && guard != HAWSER_GUARD_SFTP_RATE &&
            guard != HAWSER_GUARD_SOCKS_RATE)
            code_u32(codec, &options->guards[guard]);
    }
}

void code_pool_info(struct codec *codec, hawser_pool_info *info)
{
    code_bool(codec, &info->stopping);
    code_u64(codec, &info->uptime_ms);
    code_u32(codec, &info->callers);
    code_u32(codec, &info->channels);
    code_u32(codec, &info->connections);
    code_error(codec, &info->error);
}

void code_connection_info(struct codec *codec, hawser_connection_info *info)
{
    code_u64(codec, &info->id);
    CODE_NUMBER(codec, info->state, HAWSER_CONNECTION_CLOSED);
    code_array(codec, info->host, sizeof info->host);
    code_array(codec, info->route, sizeof info->route);
    code_bool(codec, &info->pooled);
    code_bool(codec, &info->closing);
    code_u32(codec, &info->leases);
    code_u32(codec, &info->stuck);
    code_u32(codec, &info->spares);
    code_u32(codec, &info->ceiling);
    code_u32(codec, &info->waiters);
    code_u32(codec, &info->flows);
    code_u64(codec, &info->sessions);
    code_u64(codec, &info->refusals);
    code_u64(codec, &info->bytes_in);
    code_u64(codec, &info->bytes_out);
    code_u64(codec, &info->bytes_in_per_s);
    code_u64(codec, &info->bytes_out_per_s);
    code_u32(codec, &info->round_trip_us);
    CODE_NUMBER(codec, info->expires_in_ms, UINT64_MAX);
    code_error(codec, &info->error);
}
