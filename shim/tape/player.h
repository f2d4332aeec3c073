/* Reads a tape back, with a place in it for each thread. Calls are serialised by the caller. */
#ifndef PKFT_SHIM_TAPE_PLAYER_H
#define PKFT_SHIM_TAPE_PLAYER_H

#include "common/array.h"
#include "common/buffer.h"
#include "common/error.h"
#include "common/map.h"
#include "shim/tape/entry.h"

struct taped {
    struct tape_entry entry;
    const char *payload;
    uint64_t sequence;  /* of a call, among all calls, from 1 */
    struct taped *next; /* of a call: the same thread's next */
    bool is_matched;
};

struct player {
    struct buffer tape;
    ARRAY(struct taped) entries;
    struct map next_calls; /* by thread */
    struct map others;     /* by type and key */
    uint64_t calls, matched;
    ARRAY(const struct taped *) claims; /* in their order; */
    size_t matched_claims;              /* this many at the front have been matched */
};

/* Indexes `player->tape`; -EBADMSG if it is not a tape. */
int player_open(struct player *player, struct error *error);
void player_close(struct player *player);

/* Each gives NULL if there is no such entry. */
const struct taped *player_next_call(const struct player *player, uint64_t thread);
const struct taped *player_late(const struct player *player, uint64_t thread, uint64_t ordinal);
const struct taped *player_fact(const struct player *player, enum tape_type type, uint64_t label);
/* The earliest call that no thread has matched yet. */
const struct taped *player_first_unmatched(const struct player *player);

/* Whether the thread has a next call, and may make it. Threads run ahead of each other, but they
 * must claim an address in the recorded order: its later owner may never give it back. */
bool player_has_turn(const struct player *player, uint64_t thread);

void player_advance(struct player *player, uint64_t thread);

#endif
