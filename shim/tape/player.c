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

int player_open(struct player *player, struct error *error)
{
    int status = split(player, error);
    for (size_t i = player->entries.count; i-- > 0 && status == 0;)
        if (index_entry(player, &player->entries.items[i]) < 0)
            status = error_no_memory(error);
    return status;
}

void player_close(struct player *player)
{
    buffer_release(&player->tape);
    free(player->entries.items);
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

void player_advance(struct player *player, uint64_t thread)
{
    struct taped *next = ((struct taped *)map_remove(&player->next_calls, thread))->next;
    /* The removal made room, so this cannot fail. */
    if (next)
        map_put(&player->next_calls, thread, next);
    player->matched++;
}
