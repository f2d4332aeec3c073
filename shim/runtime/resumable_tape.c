/* Filters the tape in place. Entries other than calls stay, since the last of each kind holds; but
 * not the transfers of calls that are left out, which might be taken for those of the calls made
 * instead. */
#include "shim/runtime/resumable_tape.h"

#include <string.h>

#include "common/map.h"
#include "shim/tape/entry.h"

/* 0 if no whole entry starts there. */
static size_t read_entry(const struct buffer *tape, size_t at, struct tape_entry *entry)
{
    if (tape->length - at < sizeof *entry)
        return 0;
    memcpy(entry, tape->bytes + at, sizeof *entry);
    return entry->payload_bytes > tape->length - at - sizeof *entry
               ? 0
               : sizeof *entry + entry->payload_bytes;
}

static int count_by_thread(const struct buffer *tape, uint64_t calls, struct map *counts)
{
    struct tape_entry entry;
    int status = 0;
    for (size_t at = 0, bytes; calls && status == 0 && (bytes = read_entry(tape, at, &entry));
         at += bytes) {
        if (entry.type != TAPE_CALL || !entry.thread)
            continue;
        status =
            map_put(counts, entry.thread, (void *)((uintptr_t)map_get(counts, entry.thread) + 1));
        calls--;
    }
    return status;
}

static bool is_kept(const struct tape_entry *entry, uint64_t *calls_left, const struct map *counts)
{
    if (entry->type == TAPE_LATE)
        return entry->thread && entry->address < (uintptr_t)map_get(counts, entry->thread);
    if (entry->type != TAPE_CALL)
        return entry->type != TAPE_REWIND;
    return *calls_left && (*calls_left)--;
}

/* Rewinds the entries before `*end`, and moves that to where the rest then starts. */
static int rewind_part(struct buffer *tape, size_t *end, uint64_t calls)
{
    struct map counts = {0};
    struct tape_entry entry;
    size_t kept = 0, at = 0;
    int status = count_by_thread(tape, calls, &counts);
    for (size_t bytes; status == 0 && at < *end && (bytes = read_entry(tape, at, &entry));
         at += bytes) {
        if (!is_kept(&entry, &calls, &counts))
            continue;
        memmove(tape->bytes + kept, tape->bytes + at, bytes);
        kept += bytes;
    }
    if (at > kept)
        memmove(tape->bytes + kept, tape->bytes + at, tape->length - at);
    tape->length -= at - kept;
    *end = kept;
    map_release(&counts, NULL);
    return status;
}

int resumable_rewind_tape(struct buffer *tape, uint64_t calls)
{
    struct tape_entry entry;
    size_t at = 0;
    int status = 0;
    for (size_t bytes; status == 0 && (bytes = read_entry(tape, at, &entry));) {
        at += bytes;
        if (entry.type == TAPE_REWIND)
            status = rewind_part(tape, &at, entry.size);
    }
    return status < 0 || calls == UINT64_MAX ? status : rewind_part(tape, &at, calls);
}
