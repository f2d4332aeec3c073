/* The bytes of a segment, shared by the reader and the writer. docs/log-format.md states the
 * format and its validity rule. Logs in this format must stay readable by every later release. */
#ifndef PKFT_LOGGER_FORMAT_H
#define PKFT_LOGGER_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "logger/records.h"

#define SEGMENT_MAGIC UINT64_C(0x0a67657374666b70) /* "pkftseg\n" */
#define MAX_EXTENT_BYTES ((uint64_t)PAGE_BYTES << 32)

enum {
    FORMAT_VERSION = 1,
    RECORD_ALIGNMENT = 8,
    MAX_PAGE_ENTRIES = 1024,
    MAX_ZERO_RUN = UINT16_MAX,
};

/* Its size, its first two fields and its checksum are the same in every version, which is how a
 * newer log is told from a damaged one. */
struct segment_header {
    uint64_t magic;
    uint64_t version;
    uint64_t generation;
    uint64_t index;          /* within the branch, from 1 */
    uint64_t branch_id;      /* random, and the same in all of a branch's segments */
    uint64_t previous_bytes; /* the size of the branch's segment before this one */
    uint64_t reserved;
    uint64_t checksum;
};

#define RECORD_TYPE(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* A reader skips an unknown type whose first letter is in lower case, and refuses any other. */
enum record_type {
    RECORD_BRANCH = RECORD_TYPE('B', 'R', 'C', 'H'),
    RECORD_PAGES = RECORD_TYPE('P', 'A', 'G', 'E'),
    RECORD_TAPE = RECORD_TYPE('T', 'A', 'P', 'E'),
    RECORD_EXTENTS = RECORD_TYPE('E', 'X', 'T', 'S'),
    RECORD_COMMIT = RECORD_TYPE('C', 'M', 'I', 'T'),
    RECORD_NOTE = RECORD_TYPE('N', 'O', 'T', 'E'),
    RECORD_REVOKE = RECORD_TYPE('R', 'V', 'O', 'K'),
    RECORD_SYNCED = RECORD_TYPE('S', 'Y', 'N', 'C'),
};

/* Followed by the body, zeros up to record_payload_offset(), and the payload. */
struct record_header {
    uint32_t type;
    uint32_t flags; /* none yet; a reader refuses any that it does not know */
    uint32_t body_bytes;
    uint32_t payload_bytes;
    uint64_t body_checksum; /* of the body and its padding */
    uint64_t checksum;
};

struct branch_record {
    uint64_t parent_epoch;
    uint64_t parent_seal;  /* the header checksum of the parent's commit */
    uint64_t first_epoch;  /* from here on, the epochs of earlier generations are void */
    uint64_t former_bytes; /* the size of the previous generation's segments at the time */
    uint64_t wall_ns;
    struct log_branch_info info;
};

enum page_encoding {
    ENCODING_ZERO = 0,
    ENCODING_RAW = 1, /* the next PAGE_BYTES of the payload */
};

struct page_entry {
    uint64_t extent;
    uint32_t page;
    uint16_t count;    /* consecutive pages; more than 1 only for zeros */
    uint16_t encoding; /* enum page_encoding */
    uint64_t checksum; /* of the page's bytes, or 0 for zeros */
};

/* Followed by the extents. It holds for the branch's commits until the next such record. */
struct extents_record {
    uint32_t count;
    uint32_t item_bytes;
};

/* Sums up the records since the branch's previous commit. */
struct record_chain {
    uint64_t count;
    uint64_t checksum;
};

struct commit_record {
    uint64_t epoch;
    uint64_t wall_ns;
    struct record_chain chain;
    uint64_t data_pages, zero_pages;
    uint64_t extent_count, protected_bytes;
    struct log_cut cut;
};

/* Both are followed by text. */
struct note_record {
    uint64_t kind;
};

struct revoke_record {
    uint64_t first_epoch, last_epoch;
};

_Static_assert(sizeof(struct segment_header) == 64 && sizeof(struct record_header) == 32 &&
                   sizeof(struct page_entry) == 24 && offsetof(struct commit_record, cut) == 64,
               "the layout on disk is fixed");

uint64_t segment_header_checksum(const struct segment_header *header);

/* Covers the record's place too, so that a log's bytes inside a page never pass for a record. */
uint64_t record_header_checksum(const struct record_header *header,
                                const struct segment_header *segment, uint64_t offset);

/* A payload starts on a page boundary of the file, as direct I/O needs. */
uint64_t record_payload_offset(const struct record_header *header, uint64_t offset);
uint64_t record_end(const struct record_header *header, uint64_t offset);

bool record_is_optional(uint32_t type);
/* Whether it is written only once everything before it has been synced. */
bool record_is_barrier(uint32_t type);

void record_chain_add(struct record_chain *chain, const struct record_header *header);

uint64_t extent_page_count(const struct log_extent *extent);
/* NULL, or what makes this no table of extents. */
const char *extents_problem(const struct log_extent *extents, size_t count);
/* In a table with no problem; NULL if it is absent. */
const struct log_extent *log_extents_find(const struct log_extent *extents, size_t count,
                                          uint64_t id);

#endif
