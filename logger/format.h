/* The bytes of a segment, shared by the reader and the writer. docs/log-format.md states the
 * format and its validity rule. Logs in this format must stay readable by every later release. */
#ifndef PKFT_LOGGER_FORMAT_H
#define PKFT_LOGGER_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "logger/records.h"

#define SEGMENT_MAGIC UINT64_C(0x0a67657374666b70) /* "pkftseg\n" */
#define HEAD_MAGIC UINT64_C(0x0a64616874666b70)    /* "pkfthad\n" */
#define MAX_EXTENT_BYTES ((uint64_t)PAGE_BYTES << 32)
#define MAX_BODY_BYTES (256 * MIB)
#define TAPE_RECORD_BYTES MIB
/* A payload of this size starts on a page boundary of the file, as direct I/O needs. */
#define ALIGNED_PAYLOAD_BYTES (128 * KIB)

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
    uint64_t index;             /* within the branch, from 1 */
    uint64_t branch_id;         /* random, and the same in all of a branch's segments */
    uint64_t previous_bytes;    /* the size of the branch's segment before this one */
    uint64_t former_generation; /* of the branch before this one, or 0 */
    uint64_t checksum;
};

/* A place in a branch. */
struct position {
    uint64_t index, offset;
};

#define RECORD_TYPE(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* A reader skips an unknown type whose first letter is in lower case, and refuses any other. */
enum record_type {
    RECORD_BRANCH = RECORD_TYPE('B', 'R', 'C', 'H'),
    RECORD_PAGES = RECORD_TYPE('P', 'A', 'G', 'E'),
    RECORD_TAPE = RECORD_TYPE('T', 'A', 'P', 'E'),
    RECORD_EXTENTS = RECORD_TYPE('E', 'X', 'T', 'S'),
    RECORD_REGIONS = RECORD_TYPE('R', 'G', 'N', 'S'),
    RECORD_BLOB = RECORD_TYPE('B', 'L', 'O', 'B'),
    RECORD_BASE = RECORD_TYPE('B', 'A', 'S', 'E'),
    RECORD_REFERENCES = RECORD_TYPE('R', 'E', 'F', 'S'),
    RECORD_COMMIT = RECORD_TYPE('C', 'M', 'I', 'T'),
    RECORD_NOTE = RECORD_TYPE('N', 'O', 'T', 'E'),
    RECORD_REVOKE = RECORD_TYPE('R', 'V', 'O', 'K'),
    RECORD_SYNCED = RECORD_TYPE('S', 'Y', 'N', 'C'),
};

/* Followed by the body, zeros up to record_payload_offset(), and the payload. */
struct record_header {
    uint32_t type;
    uint32_t plain_bytes; /* 0, or the body is a zstd frame of this many bytes */
    uint32_t body_bytes;
    uint32_t payload_bytes;
    uint64_t body_checksum; /* of the body and its padding */
    uint64_t checksum;
};

struct branch_record {
    uint64_t parent_epoch;
    uint64_t parent_seal;       /* the header checksum of the parent's commit */
    uint64_t first_epoch;       /* from here on, the epochs of earlier generations are void */
    struct position former_end; /* of the last barrier in the branch before this one */
    uint64_t wall_ns;
    uint64_t owner;      /* a digest that names the program's process */
    uint64_t carries_on; /* 1 if that process also wrote the parent, and logs every page again */
    uint64_t keep;
    struct log_branch_info info;
};

/* Says what the epoch in a base was while it still had its own records. */
struct base_record {
    uint64_t generation;
    struct position end; /* of its commit, where the branch's records go on */
    uint64_t epoch, parent, seal;
    uint64_t logged_bytes, tape_bytes;
};

/* A record of pages or tape in another file. */
struct reference {
    uint64_t generation, index, offset;
    struct record_header header;
};

/* Written after each barrier, in a file of its own. */
struct head {
    uint64_t magic;
    uint64_t generation, branch_id, owner;
    struct position end;            /* of the newest barrier, or else of the branch record */
    struct position revocation_end; /* of the barrier after the newest revocation, or zeros */
    uint64_t epoch, seal;           /* of the branch's newest commit, or zeros */
    uint64_t last_revoked_epoch;
    uint64_t next_epoch;
    uint64_t ran_out_of_room;
    uint64_t checksum;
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

/* Followed by extents, regions or references. */
struct table_record {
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
    uint64_t region_count;
    struct log_cut cut;
};

/* Both are followed by text. */
struct note_record {
    uint64_t kind;
};

struct revoke_record {
    uint64_t first_epoch, last_epoch;
    uint64_t ancestors; /* and so many from the branch's parent backwards */
};

_Static_assert(sizeof(struct segment_header) == 64 && sizeof(struct record_header) == 32 &&
                   sizeof(struct page_entry) == 24 && offsetof(struct commit_record, cut) == 72,
               "the layout on disk is fixed");

uint64_t segment_header_checksum(const struct segment_header *header);

/* Covers the record's place too, so that a log's bytes inside a page never pass for a record. */
uint64_t record_header_checksum(const struct record_header *header,
                                const struct segment_header *segment, uint64_t offset);

/* Of the body, once it is decompressed. */
uint32_t record_plain_bytes(const struct record_header *header);
uint64_t record_payload_offset(const struct record_header *header, uint64_t offset);
uint64_t record_end(const struct record_header *header, uint64_t offset);

bool record_is_optional(uint32_t type);
/* Whether it is written only once everything before it has been synced. */
bool record_is_barrier(uint32_t type);

bool position_is_before(struct position a, struct position b);

void record_chain_add(struct record_chain *chain, const struct record_header *header);

uint64_t extent_page_count(const struct log_extent *extent);
/* NULL, or what makes this no table of extents. */
const char *extents_problem(const struct log_extent *extents, size_t count);
/* In a table with no problem; NULL if it is absent. */
const struct log_extent *log_extents_find(const struct log_extent *extents, size_t count,
                                          uint64_t id);

#endif
