/* Turns values into the body of a pool message, and back. Each function does both, so that the two
 * directions cannot disagree. A zeroed codec writes; codec_reading makes one that reads. */
#ifndef SHARE_CODEC_H
#define SHARE_CODEC_H

#include "base/buffer.h"
#include "base/reader.h"
#include "channel/carrier.h"

#include <hawser/pool.h>

struct codec {
    bool reading;
    struct reader in;
    struct buffer out; /* when reading, holds what a decoded value points to */
};

static inline struct codec codec_reading(struct reader body)
{
    return (struct codec){.reading = true, .in = body};
}

/* All of the body has been read, and made sense. */
bool codec_whole(const struct codec *codec);

void code_bool(struct codec *codec, bool *value);
void code_u32(struct codec *codec, uint32_t *value);
void code_u64(struct codec *codec, uint64_t *value);
/* May be NULL. What is read points into the body. */
void code_text(struct codec *codec, const char **text);

/* Zero what is to be read first. */
void code_error(struct codec *codec, hawser_error *error);
/* What is read points into the body and into `codec->out`, which is then to be freed. */
void code_spec(struct codec *codec, struct channel_spec *spec);
/* `error` goes along if the facts say `failed`. */
void code_facts(struct codec *codec, struct channel_facts *facts, hawser_error *error);
/* Those that the pool acts on: not `closed`, `confirmed`, `unsent` or `has_room`. */
void code_wishes(struct codec *codec, struct channel_wishes *wishes);
/* Those that decide how a connection is run and guarded. */
void code_options(struct codec *codec, hawser_client_options *options);
void code_pool_info(struct codec *codec, hawser_pool_info *info);
void code_connection_info(struct codec *codec, hawser_connection_info *info);

#endif
