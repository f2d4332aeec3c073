/* The regions that the program has named. Each is one extent of the epochs. */
#ifndef PKFT_SHIM_REGIONS_TABLE_H
#define PKFT_SHIM_REGIONS_TABLE_H

#include "shim/epoch/epochs.h"
#include "shim/pkft.h"

struct region {
    char name[REGION_TEXT_BYTES], tag[REGION_TEXT_BYTES];
    uint64_t address, length;
    enum pkft_kind kind;  /* as the program gave it; its extent has the promise that still holds */
    struct digest digest; /* once its extent is sealed */
    bool is_freed;        /* it has lost its memory, and its extent */
};

struct region_table {
    ARRAY(struct region) list;
    struct extents extents;
    struct epochs *epochs;
    bool is_logged; /* the log has the list as it is */
};

/* `context` is the slot of the one that will read it. */
int table_add(struct region_table *table, const struct pkft_region *named, unsigned context,
              struct error *error);
/* A running lease may still be reading the memory of a region that is removed or freed. */
int table_remove(struct region_table *table, struct region *region);
int table_note_freed(struct region_table *table, struct region *region);

struct region *table_find(const struct region_table *table, const char *name);
/* The first that has memory in the range, or NULL. */
struct region *table_find_overlap(const struct region_table *table, struct range range);
struct extent *table_extent_of(const struct region_table *table, const struct region *region);
enum promise table_promise_of(enum pkft_kind kind);

/* -EFAULT if a region has been freed. */
int table_check_memory(const struct region_table *table, struct error *error);

/* Makes every page unknown, and has fingerprints taken under this key from now on. */
int table_start_anew(struct region_table *table, const struct fingerprint_key *key,
                     struct error *error);
/* Takes the digest of each immutable region that has none; see audit_seal(). */
int table_seal(struct region_table *table, bool is_resumed, struct error *error);
/* Gives each context the operators for its regions. It may wait for running kernels. */
void table_specialise(struct region_table *table);

/* One for each region, which the caller frees; NULL for want of memory. */
struct log_region *table_describe(const struct region_table *table);

#endif
