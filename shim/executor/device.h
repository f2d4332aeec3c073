/* The contract between the host and pkft's own kernels. Addresses are the device's.
 *
 * The page table is an array of groups, each for up to 32 consecutive pages of one extent, so that
 * a warp handles a group with a lane for each page. */
#ifndef PKFT_SHIM_EXECUTOR_DEVICE_H
#define PKFT_SHIM_EXECUTOR_DEVICE_H

#include "common/fingerprint.h"
#include "ringbuf/page_ring.h"

enum {
    GROUP_PAGES = 32,
    GROUP_BYTES = GROUP_PAGES * PAGE_BYTES,
    BLOCK_WARPS = 8, /* of every kernel here */
    BLOCK_THREADS = 32 * BLOCK_WARPS,
    ROUND_PAGES = BLOCK_WARPS * GROUP_PAGES, /* the most that the executor moves between barriers */
};

struct group {
    uint64_t address;
    uint32_t bytes;   /* 0 in a group that is not in use */
    uint32_t pending; /* a bit for each page that may differ from the log */
    uint64_t extent;
    uint32_t first_page;
    uint32_t known; /* a bit for each page whose fingerprint is valid, and counted in the digest */
    struct fingerprint prints[GROUP_PAGES];
};

/* What one capture found. */
struct capture_counts {
    uint64_t changed;        /* pages; those beyond the staging buffer's size are still pending */
    uint64_t missed;         /* changed pages that were not pending */
    uint64_t missed_address; /* one of them */
};

struct totals {
    struct digest digest;
    struct capture_counts counts;
};

/* In device memory. */
struct device_state {
    struct fingerprint_key key;
    struct totals totals;
    /* Where the executor stands between leases. */
    uint64_t task_position;
    uint64_t items_done; /* of that task */
    uint64_t reserved;   /* its position in the page ring, advanced by each warp's one atomic */
};

/* The first argument of every kernel. */
struct page_table {
    struct device_state *state;
    struct group *groups;
    uint64_t group_count;
    uint8_t *cards;
    struct page_tag *staged_tags;
    char *staged_pages;
    uint64_t staging_slots;
};

enum edit_kind {
    EDIT_DEFINE, /* the groups now stand for a new extent, unknown and pending */
    EDIT_FORGET,
    EDIT_TOUCH, /* the pages from `start` to `end` become pending */
};

struct edit {
    uint32_t kind;
    uint32_t first_group; /* the extent's */
    uint64_t extent;
    uint64_t address;
    uint64_t start, end; /* byte offsets in the extent */
};

/* Edits are passed by value, so no buffer has to outlive the launch. Those of one batch run at the
 * same time; only touches may share a group. */
enum {
    BATCH_EDITS = 96
};
struct edit_batch {
    struct edit edits[BATCH_EDITS];
};

enum task_kind {
    TASK_DRAIN = 1, /* staged pages, to the page ring */
    TASK_PRE_COPY,  /* the pending pages of groups, straight to the page ring */
    TASK_APPLY,     /* pages from the page ring, whose tags hold the extent's first group */
    TASK_VERIFY,    /* fingerprint the pending pages of groups, and send nothing */
};

struct task {
    uint64_t kind;
    uint64_t items; /* staged pages, groups or ring slots */
    struct page_ring pages;
};

enum {
    TASK_SLOTS = 8
};

/* In host memory. The executor consumes a task once it is done and its pages are published. */
struct mailbox {
    struct ring task_ring;
    struct task tasks[TASK_SLOTS];
    uint64_t leave; /* set by the host to end the lease */
};

#endif
