/* Splits the tape into entries, and chains each thread's calls. */
#include "shim/tape/player.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"

static uint64_t key_of(enum tape_type type, uint64_t first, uint64_t second)
{
    return checksum((uint64_t[]){first, second}, 2 * sizeof first, type) | 1;
}

static int split(struct player *player, struct error *error)
{
    const struct buffer *tape = &player->tape;
    for (size_t at = 0; at < tape->length;) {
        struct taped taped = {0};
        size_t left = tape->length - at;
        if (left >= sizeof taped.entry)
            memcpy(&taped.entry, tape->bytes + at, sizeof taped.entry);
        if (left < sizeof taped.entry || taped.entry.payload_bytes > left - sizeof taped.entry ||
            (taped.entry.type == TAPE_CALL && !taped.entry.thread))
            return error_set(error, -EBADMSG, "the tape is damaged at byte %zu", at);

        taped.payload = tape->bytes + at + sizeof taped.entry;
        taped.sequence = taped.entry.type == TAPE_CALL ? ++player->calls : 0;
        if (ARRAY_PUSH(&player->entries, taped) < 0)
            return error_no_memory(error);
        at += sizeof taped.entry + taped.entry.payload_bytes;
    }
    return 0;
}

/* Entries are indexed from the last to the first. */
static int index_entry(struct player *player, struct taped *taped)
{
    const struct tape_entry *entry = &taped->entry;
    if (entry->type == TAPE_CALL) {
        taped->next = map_get(&player->next_calls, entry->thread);
        return map_put(&player->next_calls, entry->thread, taped);
    }
    uint64_t key = entry->type == TAPE_LATE ? key_of(TAPE_LATE, entry->thread, entry->address)
                                            : key_of(entry->type, entry->label, 0);
    return map_get(&player->others, key) ? 0 : map_put(&player->others, key, taped);
}

static bool is_claim(const struct taped *taped)
{
    return taped->entry.type == TAPE_CALL && taped->entry.data == TAPE_CLAIM;
}

int player_open(struct player *player, struct error *error)
{
    int status = split(player, error);
    for (size_t i = player->entries.count; i-- > 0 && status == 0;)
        if (index_entry(player, &player->entries.items[i]) < 0)
            status = error_no_memory(error);
    for (size_t i = 0; i < player->entries.count && status == 0; i++)
        if (is_claim(&player->entries.items[i]) &&
            ARRAY_PUSH(&player->claims, &player->entries.items[i]) < 0)
            status = error_no_memory(error);
    return status;
}

void player_close(struct player *player)
{
    buffer_release(&player->tape);
    free(player->entries.items);
    free(player->claims.items);
    map_release(&player->next_calls, NULL);
    map_release(&player->others, NULL);
    *player = (struct player){0};
}

const struct taped *player_next_call(const struct player *player, uint64_t thread)
{
    return map_get(&player->next_calls, thread);
}

const struct taped *player_late(const struct player *player, uint64_t thread, uint64_t ordinal)
{
    return map_get(&player->others, key_of(TAPE_LATE, thread, ordinal));
}

const struct taped *player_fact(const struct player *player, enum tape_type type, uint64_t label)
{
    return map_get(&player->others, key_of(type, label, 0));
}

const struct taped *player_first_unmatched(const struct player *player)
{
    const struct taped *first = NULL, *next;
    for (size_t cursor = 0; (next = map_next(&player->next_calls, &cursor));)
        if (!first || next->sequence < first->sequence)
            first = next;
    return first;
}

static bool overlap(const struct tape_entry *a, const struct tape_entry *b)
{
    return a->address < b->address + b->size && b->address < a->address + a->size;
}

bool player_has_turn(const struct player *player, uint64_t thread)
{
    const struct taped *next = player_next_call(player, thread);
    if (!next || !is_claim(next))
        return next != NULL;
    for (size_t i = player->matched_claims; player->claims.items[i] != next; i++)
        if (!player->claims.items[i]->is_matched &&
            overlap(&player->claims.items[i]->entry, &next->entry))
            return false;
    return true;
}

void player_advance(struct player *player, uint64_t thread)
{
    struct taped *call = map_remove(&player->next_calls, thread);
    /* The removal made room, so this cannot fail. */
    if (call->next)
        map_put(&player->next_calls, thread, call->next);
    call->is_matched = true;
    player->matched++;
    while (player->matched_claims < player->claims.count &&
           player->claims.items[player->matched_claims]->is_matched)
        player->matched_claims++;
}
