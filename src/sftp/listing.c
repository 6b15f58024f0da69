#include "sftp/listing.h"

#include "base/error.h"
#include "sftp/state.h"

#include <stdlib.h>

/* OpenSSH answers each READDIR with 100 entries. A small folder takes two, the second to learn of
 * its end. On a long link a needless one costs far less than another round trip. */
enum { NEAR_DEPTH = 2, FAR_DEPTH = 24, MAX_DEPTH = 64, FAR_ROUND_TRIP_US = 5000 };

struct slot {
    struct sftp_request request;
    struct sftp_listing *listing;
};

struct sftp_listing {
    struct sftp_session *session;
    const struct sftp_listing_type *type;
    void *user;
    struct sftp_handle handle;
    bool open, paused, stopped;
    bool ended;    /* nothing more is to be asked */
    bool finished; /* it stays only for the answers to needless READDIRs */
    bool met_end;
    uint32_t end_id; /* of the earliest READDIR that did */
    unsigned depth, in_flight;
    size_t entries, bad_names;
    unsigned barren_replies;
    hawser_error error;
    struct slot control; /* the OPENDIR, and later what is parked during a pause */
    struct slot slots[MAX_DEPTH];
    char path[];
};

static void on_names(struct sftp_request *request, struct sftp_reply *reply);

static void ask(struct sftp_listing *listing)
{
    for (unsigned i = 0; i < listing->depth; i++) {
        struct slot *slot = &listing->slots[i];
        if (sftp_request_pending(&slot->request))
            continue;
        *slot = (struct slot){{.done = on_names}, listing};
        sftp_readdir(listing->session, &slot->request, &listing->handle);
        listing->in_flight++;
    }
}

static bool is_past_end(const struct sftp_listing *listing, const struct sftp_request *request)
{
    return listing->met_end && (int32_t)(request->id - listing->end_id) > 0;
}

static void finish(struct sftp_listing *listing)
{
    if (listing->open && !sftp_session_error(listing->session))
        sftp_close(listing->session, NULL, &listing->handle);
    if (listing->bad_names && !listing->error.code)
        error_at(&listing->error, HAWSER_E_PROTOCOL, HAWSER_SCOPE_REQUEST,
                 sftp_session_host(listing->session),
                 "the listing of %s has %zu name%s that no file can have, which Hawser left out; "
                 "do not trust this server",
                 listing->path, listing->bad_names, listing->bad_names == 1 ? "" : "s");
    listing->type->done(listing->user, listing->error.code ? &listing->error : NULL);
    listing->finished = true;
    if (!listing->in_flight)
        free(listing);
}

/* A server that might act on the CLOSE first could apply a READDIR to the handle's next owner. */
static bool awaits_names(const struct sftp_listing *listing)
{
    if (!listing->met_end || !sftp_server_is_posix(&listing->session->server))
        return listing->in_flight;
    for (unsigned i = 0; i < listing->depth; i++)
        if (sftp_request_pending(&listing->slots[i].request) &&
            !is_past_end(listing, &listing->slots[i].request))
            return true;
    return false;
}

/* After each reply. */
static void proceed(struct sftp_listing *listing, const struct sftp_reply *reply)
{
    if (reply->code && !listing->error.code)
        sftp_reply_error(reply, &listing->error, "cannot list %s", listing->path);
    listing->ended |= reply->end || listing->error.code;
    if (!listing->ended && !listing->paused)
        ask(listing);
    else if (listing->ended && !awaits_names(listing))
        finish(listing);
    else if (!listing->in_flight)
        sftp_park(listing->session, &listing->control.request);
}

static bool is_component(struct reader name)
{
    return name.left && name.left <= SFTP_MAX_NAME_BYTES && !memchr(name.at, '/', name.left) &&
           !memchr(name.at, '\0', name.left);
}

/* Returns how many were good. */
static size_t take_entries(struct sftp_listing *listing, struct sftp_reply *reply)
{
    size_t before = listing->entries;
    char text[SFTP_MAX_NAME_BYTES + 1];
    struct sftp_entry entry = {.name = text};
    struct reader name;
    while (!listing->stopped && sftp_reply_entry(reply, &name, &entry.long_name, &entry.attrs)) {
        if (reader_equals(name, ".") || reader_equals(name, ".."))
            continue;
        if (!is_component(name)) {
            listing->bad_names++;
        } else if (++listing->entries > SFTP_MAX_ENTRIES) {
            error_at(&listing->error, HAWSER_E_LIMIT, HAWSER_SCOPE_REQUEST,
                     sftp_session_host(listing->session),
                     "cannot list %s: it has more than %d entries", listing->path,
                     SFTP_MAX_ENTRIES);
            sftp_listing_stop(listing);
        } else {
            memcpy(text, name.at, name.left);
            text[name.left] = '\0';
            listing->type->entry(listing->user, &entry);
        }
    }
    return listing->entries - before;
}

/* Some servers send "." and ".." in replies of their own. A server that goes on so is caught by
 * the guard if it is fast, and here if it is slow. */
static void count_barren(struct sftp_listing *listing)
{
    enum { INNOCENT = 2, MOST = 10000 };
    if (++listing->barren_replies > INNOCENT)
        sftp_session_count_useless(listing->session);
    if (listing->barren_replies > MOST)
        error_at(&listing->error, HAWSER_E_LIMIT, HAWSER_SCOPE_REQUEST,
                 sftp_session_host(listing->session),
                 "cannot list %s: the server sent %d replies with no file in them", listing->path,
                 MOST);
}

static void on_names(struct sftp_request *request, struct sftp_reply *reply)
{
    struct sftp_listing *listing = CONTAINER_OF(request, struct slot, request)->listing;
    listing->in_flight--;
    if (listing->finished) {
        if (!listing->in_flight)
            free(listing);
        return;
    }
    /* What a server says to READDIRs that were sent past the end does not matter. */
    bool needless = listing->stopped || is_past_end(listing, request);
    if (needless && !reply->lost)
        reply->code = HAWSER_OK;
    if (reply->end && !needless) {
        listing->met_end = true;
        listing->end_id = request->id;
    }
    if (reply->names.left && !listing->stopped) {
        bool first = !listing->entries;
        if (!take_entries(listing, reply))
            count_barren(listing);
        else if (!first)
            listing->depth = MIN(listing->depth + 2, MAX_DEPTH);
    }
    proceed(listing, reply);
}

static void on_control(struct sftp_request *request, struct sftp_reply *reply)
{
    struct sftp_listing *listing = CONTAINER_OF(request, struct slot, request)->listing;
    if (reply->handle) {
        listing->handle = *reply->handle;
        listing->open = true;
        uint32_t round_trip_us = channel_facts(listing->session->channel).round_trip_us;
        listing->depth = round_trip_us >= FAR_ROUND_TRIP_US ? FAR_DEPTH : NEAR_DEPTH;
    }
    proceed(listing, reply);
}

struct sftp_listing *sftp_listing_start(struct sftp_session *session, const char *path,
                                        const struct sftp_listing_type *type, void *user)
{
    size_t size = strlen(path) + 1;
    struct sftp_listing *listing = calloc(1, sizeof *listing + size);
    if (!listing)
        return NULL;
    listing->session = session;
    listing->type = type;
    listing->user = user;
    listing->control = (struct slot){{.done = on_control}, listing};
    memcpy(listing->path, path, size);
    sftp_opendir(session, &listing->control.request, path);
    return listing;
}

static void unpark(struct sftp_listing *listing)
{
    if (listing->control.request.node.list == &listing->session->parked)
        sftp_defer(listing->session, &listing->control.request, HAWSER_OK);
}

void sftp_listing_pause(struct sftp_listing *listing, bool paused)
{
    listing->paused = paused;
    if (!paused)
        unpark(listing);
}

void sftp_listing_stop(struct sftp_listing *listing)
{
    listing->stopped = listing->ended = true;
    unpark(listing);
}
