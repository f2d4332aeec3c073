/* Frames the tape and the parcels into the channel's byte ring, in their order. */
#include "shim/epoch/outbox.h"

#include <stdlib.h>
#include <string.h>

/* Of the tape in memory: beyond this it goes to files, and beyond that it is too large. */
#define SPILL_ABOVE_BYTES (64 * MIB)
#define MOST_MEMORY_BYTES (256 * MIB)

static void add_parcel(struct outbox *outbox, enum channel_message_type type, struct buffer body)
{
    struct parcel parcel = {type, outbox->tape.end, outbox->commits, body};
    if (body.failed || ARRAY_PUSH(&outbox->parcels, parcel) < 0) {
        outbox->failed = true;
        buffer_release(&body);
    }
}

static struct buffer copy_of(const struct buffer *original)
{
    struct buffer copy = {.failed = original->failed};
    buffer_append(&copy, original->bytes, original->length);
    return copy;
}

void outbox_post(struct outbox *outbox, enum channel_message_type type, const void *head,
                 size_t head_bytes, const void *tail, size_t tail_bytes)
{
    struct buffer body = {0};
    buffer_append(&body, head, head_bytes);
    buffer_append(&body, tail, tail_bytes);
    if (type == CHANNEL_REGIONS || type == CHANNEL_RELEASE) {
        struct buffer *latest = type == CHANNEL_REGIONS ? &outbox->regions : &outbox->release;
        buffer_release(latest);
        *latest = copy_of(&body);
    }
    add_parcel(outbox, type, body);
    outbox->commits += type == CHANNEL_COMMIT;
}

bool outbox_has_gap(const struct outbox *outbox)
{
    return outbox->failed || outbox->tape.failed;
}

bool outbox_is_sent(const struct outbox *outbox)
{
    return outbox->tape_sent == outbox->tape.end && outbox->parcels_sent == outbox->parcels.count;
}

uint64_t outbox_awaited_page_position(const struct outbox *outbox)
{
    for (size_t i = 0; i < outbox->parcels.count; i++) {
        const struct parcel *parcel = &outbox->parcels.items[i];
        if (parcel->type == CHANNEL_COMMIT)
            return ((const struct channel_commit *)parcel->body.bytes)->page_position;
    }
    return UINT64_MAX;
}

/* What is left after a message's header, or -1 if not even that fits. */
static int64_t room_for_body(const struct byte_ring *ring)
{
    uint64_t room = min_u64(ring_room(ring->ring, ring->capacity, ring->position), ring->capacity);
    return room < sizeof(struct channel_message) ? -1
                                                 : (int64_t)(room - sizeof(struct channel_message));
}

static void write_header(struct byte_ring *ring, enum channel_message_type type, size_t length)
{
    struct channel_message header = {type, (uint32_t)length};
    byte_ring_write(ring, &header, sizeof header);
}

static bool send_tape(struct outbox *outbox, struct byte_ring *ring, uint64_t end)
{
    int64_t room = room_for_body(ring);
    if (room <= 0)
        return false;
    size_t length;
    const char *bytes = spool_read(&outbox->tape, outbox->tape_sent, &length);
    length = min_u64(min_u64(length, end - outbox->tape_sent),
                     min_u64((uint64_t)room, CHANNEL_MAX_TAPE_BYTES));
    write_header(ring, CHANNEL_TAPE, length);
    outbox->tape_sent += byte_ring_write(ring, bytes, length);
    return true;
}

static bool send_parcel(struct outbox *outbox, struct byte_ring *ring, const struct parcel *parcel)
{
    if (!outbox->is_in_parcel) {
        if (room_for_body(ring) < 0)
            return false;
        write_header(ring, parcel->type, parcel->body.length);
        outbox->body_sent = 0;
    }
    if (parcel->body.length)
        outbox->body_sent += byte_ring_write(ring, parcel->body.bytes + outbox->body_sent,
                                             parcel->body.length - outbox->body_sent);
    outbox->is_in_parcel = outbox->body_sent < parcel->body.length;
    outbox->parcels_sent += !outbox->is_in_parcel;
    return !outbox->is_in_parcel;
}

static bool send_next(struct outbox *outbox, struct byte_ring *ring)
{
    if (outbox->parcels_sent == outbox->parcels.count)
        return send_tape(outbox, ring, outbox->tape.end);
    const struct parcel *parcel = &outbox->parcels.items[outbox->parcels_sent];
    return outbox->tape_sent < parcel->tape_position
               ? send_tape(outbox, ring, parcel->tape_position)
               : send_parcel(outbox, ring, parcel);
}

bool outbox_send(struct outbox *outbox, struct byte_ring *ring)
{
    uint64_t position = ring->position;
    while (!outbox_has_gap(outbox) && !outbox_is_sent(outbox) && send_next(outbox, ring))
        continue;
    return ring->position != position;
}

void outbox_settle(struct outbox *outbox, uint64_t durable_commits)
{
    size_t settled = 0;
    for (; outbox->settled_commits < durable_commits && settled < outbox->parcels_sent; settled++) {
        struct parcel *parcel = &outbox->parcels.items[settled];
        if (parcel->type == CHANNEL_COMMIT) {
            outbox->settled_commits++;
            outbox->settled_tape = parcel->tape_position;
            outbox->settled_cut = ((const struct channel_commit *)parcel->body.bytes)->cut;
        }
        buffer_release(&parcel->body);
    }
    if (settled == 0)
        return;
    outbox->parcels.count -= settled;
    outbox->parcels_sent -= settled;
    memmove(outbox->parcels.items, outbox->parcels.items + settled,
            outbox->parcels.count * sizeof(struct parcel));
    spool_drop_before(&outbox->tape, outbox->settled_tape);
}

bool outbox_trim(struct outbox *outbox)
{
    spool_spill(&outbox->tape, SPILL_ABOVE_BYTES);
    if (spool_memory_bytes(&outbox->tape) > MOST_MEMORY_BYTES)
        spool_drop_before(&outbox->tape, outbox->tape_sent);
    return spool_memory_bytes(&outbox->tape) <= MOST_MEMORY_BYTES;
}

/* A revocation counts back from the newest commit before it, which may be among the dropped. */
static bool survives_rewind(const struct outbox *outbox, struct parcel *parcel)
{
    uint64_t dropped = parcel->commits_before - outbox->settled_commits;
    parcel->commits_before = outbox->settled_commits;
    if (parcel->type != CHANNEL_REVOKE)
        return parcel->type == CHANNEL_NOTE;
    uint64_t *count = (uint64_t *)parcel->body.bytes;
    *count -= min_u64(*count, dropped);
    return *count > 0;
}

bool outbox_rewind(struct outbox *outbox)
{
    if (outbox->tape.start > outbox->settled_tape)
        return false;

    size_t kept = 0;
    for (size_t i = 0; i < outbox->parcels.count; i++) {
        struct parcel *parcel = &outbox->parcels.items[i];
        if (survives_rewind(outbox, parcel))
            outbox->parcels.items[kept++] = *parcel;
        else
            buffer_release(&parcel->body);
    }
    outbox->parcels.count = kept;
    outbox->commits = outbox->settled_commits;
    outbox->tape_sent = outbox->settled_tape;
    outbox->parcels_sent = 0;
    outbox->is_in_parcel = false;

    if (outbox->regions.length)
        add_parcel(outbox, CHANNEL_REGIONS, copy_of(&outbox->regions));
    if (outbox->release.length)
        add_parcel(outbox, CHANNEL_RELEASE, copy_of(&outbox->release));
    return true;
}

void outbox_release(struct outbox *outbox)
{
    for (size_t i = 0; i < outbox->parcels.count; i++)
        buffer_release(&outbox->parcels.items[i].body);
    free(outbox->parcels.items);
    spool_release(&outbox->tape);
    buffer_release(&outbox->regions);
    buffer_release(&outbox->release);
    *outbox = (struct outbox){.settled_commits = outbox->settled_commits,
                              .settled_cut = outbox->settled_cut};
}
