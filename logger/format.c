/* The rules of the format that the reader and the writer must agree on. */
#include "logger/format.h"

#include "common/checksum.h"

uint64_t segment_header_checksum(const struct segment_header *header)
{
    return checksum(header, offsetof(struct segment_header, checksum), 0);
}

uint64_t record_header_checksum(const struct record_header *header,
                                const struct segment_header *segment, uint64_t offset)
{
    return checksum(header, offsetof(struct record_header, checksum),
                    checksum_word(offset, segment->checksum));
}

uint32_t record_plain_bytes(const struct record_header *header)
{
    return header->plain_bytes ? header->plain_bytes : header->body_bytes;
}

uint64_t record_payload_offset(const struct record_header *header, uint64_t offset)
{
    return round_up(offset + sizeof *header + header->body_bytes,
                    header->payload_bytes >= ALIGNED_PAYLOAD_BYTES ? PAGE_BYTES : RECORD_ALIGNMENT);
}

uint64_t record_end(const struct record_header *header, uint64_t offset)
{
    return record_payload_offset(header, offset) + header->payload_bytes;
}

bool record_is_optional(uint32_t type)
{
    return type & ('a' ^ 'A');
}

bool record_is_barrier(uint32_t type)
{
    return type == RECORD_COMMIT || type == RECORD_SYNCED;
}

bool position_is_before(struct position a, struct position b)
{
    return a.index != b.index ? a.index < b.index : a.offset < b.offset;
}

void record_chain_add(struct record_chain *chain, const struct record_header *header)
{
    chain->count++;
    chain->checksum = checksum_word(header->checksum, chain->checksum);
}

uint64_t extent_page_count(const struct log_extent *extent)
{
    return divide_up(extent->length, PAGE_BYTES);
}

const char *extents_problem(const struct log_extent *extents, size_t count)
{
    uint64_t previous_id = 0, total_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (extents[i].id <= previous_id)
            return "extent ids do not rise from 1";
        if (extents[i].length > MAX_EXTENT_BYTES ||
            __builtin_add_overflow(total_bytes, extents[i].length, &total_bytes))
            return "an extent is longer than 16 TiB";
        previous_id = extents[i].id;
    }
    return NULL;
}

const struct log_extent *log_extents_find(const struct log_extent *extents, size_t count,
                                          uint64_t id)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (extents[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && extents[low].id == id ? &extents[low] : NULL;
}
