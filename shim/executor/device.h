/* The contract between the host and pkft's own kernels. Addresses are the device's.
 *
 * The page table is an array of groups, each for up to 32 consecutive pages of one extent, so that
 * a warp handles a group with a lane for each page. */
#ifndef PKFT_SHIM_EXECUTOR_DEVICE_H
#define PKFT_SHIM_EXECUTOR_DEVICE_H

#include "common/fingerprint.h"
#include "ringbuf/page_ring.h"
#include "shim/memory/promise.h"

enum {
    GROUP_PAGES = 32,
    GROUP_BYTES = GROUP_PAGES * PAGE_BYTES,
    BLOCK_WARPS = 8, /* of every kernel here */
    BLOCK_THREADS = 32 * BLOCK_WARPS,
    ROUND_PAGES = BLOCK_WARPS * GROUP_PAGES, /* the most that the executor moves between barriers */
};

/* The masks have a bit for each page. A discarded page of a declared extent is *watched*: the log
 * and the digest have zeros for it, but its fingerprint is a *baseline* of the bytes that it held,
 * so that an audit finds a write to it. */
struct group_head {
    uint64_t address;
    uint64_t extent; /* 0 if it is immutable, and so no part of the log or the digest */
    uint32_t bytes;  /* 0 in a group that is not in use */
    uint32_t first_page;
    uint32_t pending;    /* it may differ from the log */
    uint32_t known;      /* its fingerprint is valid, and counted in the digest */
    uint32_t discarded;  /* it counts as zeros, whatever it holds */
    uint32_t watched;    /* its fingerprint is a baseline */
    uint32_t suspect;    /* the executor has seen it differ, which the next cut judges */
    uint32_t audited;    /* all pages were right in this many commits, modulo 2^32 */
    uint16_t promise;    /* enum promise */
    uint16_t tile_pages; /* names the specialised operators that fit it, or is 0 */
};

struct group {
    struct group_head head;
    struct fingerprint prints[GROUP_PAGES];
};

/* What one capture found. */
struct capture_counts {
    uint64_t changed;        /* pages; those beyond the staging buffer's size are still pending */
    uint64_t missed;         /* changed pages that were not pending */
    uint64_t missed_address; /* one of them */
    uint64_t broken_address; /* of a page that breaks its extent's promise, or 0 */
    uint64_t spoiled;        /* commits since the oldest clean audit of such a page */
    struct digest sealed;    /* of the immutable pages that were fingerprinted */
};

struct totals {
    struct digest digest;
    struct capture_counts counts;
};

/* In device memory. */
struct device_state {
    struct fingerprint_key key;
    struct totals totals;
    struct fingerprint zero_print; /* valid while any page is watched */
    uint64_t blocks_done;          /* of the running kernel */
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
    struct totals *report;  /* in host memory */
    uint64_t commits;       /* so far, by the audit's clock */
    uint64_t is_pre_copied; /* since the last capture, which alone takes baselines */
};

/* The groups in which a capture checks the pages that are not pending too. */
struct audit_slice {
    uint64_t first, end;
    uint32_t has_promised; /* else it leaves out those, which the executor audits */
};

enum edit_kind {
    EDIT_DEFINE, /* the groups now stand for a new extent, unknown and pending */
    EDIT_FORGET,
    EDIT_TOUCH,   /* the pages from `start` to `end` become pending */
    EDIT_DISCARD, /* the same, and they count as zeros; `start` is a page's */
    EDIT_DEMOTE,  /* a declared extent loses its promise, and becomes pending */
};

struct edit {
    uint8_t kind, promise;
    uint16_t tile_pages;
    uint32_t first_group; /* the extent's */
    uint64_t extent;
    uint64_t address;
    uint64_t start, end; /* byte offsets in the extent */
};

/* Edits are passed by value, so no buffer has to outlive the launch. Those of one batch run at the
 * same time; only touches, or only discards, may share a group. */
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
    TASK_PATCH,     /* apply, and fingerprint each page where it has landed */
    TASK_AUDIT,     /* never posted: the executor takes it up when it has no other */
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
    /* Its positions, plus `audit_offset`, are groups to audit. That changes while it is empty. */
    struct ring audit_ring;
    uint64_t audit_offset;
};

#endif
