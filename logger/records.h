/* What the shim says about a member's state. These structures travel through the channel and are
 * stored in the log as they are: little-endian, with no implicit padding. New fields go at the end,
 * and read as zero from a log that lacks them. */
#ifndef PKFT_LOGGER_RECORDS_H
#define PKFT_LOGGER_RECORDS_H

#include <stdint.h>

#include "common/fingerprint.h"

enum log_mode {
    LOG_MODE_REPLAY = 1,
    LOG_MODE_REGIONS = 2
};

/* Holds for every epoch of a branch. */
struct log_branch_info {
    uint32_t mode;                /* enum log_mode */
    uint32_t tape_version;        /* the logger stores the tape without reading it */
    uint32_t fingerprint_version; /* FINGERPRINT_VERSION */
    uint32_t compute_capability;  /* major * 10 + minor */
    char device_name[128];
    struct fingerprint_key key;
    uint64_t ranks;   /* in regions mode, how many members must agree on a step; else 0 */
    uint64_t history; /* shared by ranks that resumed together; only their steps belong together */
};

enum extent_kind {
    EXTENT_ALLOCATION = 1, /* from the arena */
    EXTENT_MAPPING = 2,    /* mapped by the program itself */
    EXTENT_VARIABLE = 3,   /* a module's; its address differs between runs */
    EXTENT_REGION = 4,     /* named by the program; its address differs between runs */
    EXTENT_THREADS = 5,    /* the saved threads of a running kernel, and which twin that is */
};

/* A protected range of device memory. Its pages count from `address`; a last partial page is
 * padded with zeros. An id is not 0, and is never reused along one line of epochs. */
struct log_extent {
    uint64_t id;
    uint64_t address;
    uint64_t length;
    uint32_t kind;   /* enum extent_kind */
    uint32_t device; /* ordinal among the GPUs that the member uses */
};

enum {
    REGION_TEXT_BYTES = 256 /* with the NUL */
};

struct log_region {
    uint64_t extent; /* its id, or 0 for an immutable region, which has no pages in the log */
    uint64_t length;
    uint64_t kind;        /* enum pkft_kind */
    struct digest digest; /* of an immutable region's bytes */
    char name[REGION_TEXT_BYTES];
    char tag[REGION_TEXT_BYTES];
};

enum cut_flag {
    CUT_SCANNED = 1 << 0,    /* every page was a candidate, but for immutable and declared ones */
    CUT_AUDITED = 1 << 1,    /* every page that was no candidate was checked too */
    CUT_PRE_COPIED = 1 << 2, /* pages were copied while the program ran */
    CUT_STREAMED = 1 << 3,   /* the program was held while pages were copied */
    CUT_REQUESTED = 1 << 4,  /* a tool asked for it */
    CUT_IN_KERNEL = 1 << 5,  /* at a safepoint; the tape may go on beyond `calls` */
};

struct log_cut {
    struct digest digest;
    uint64_t calls;        /* taped calls before the cut, since the run began */
    uint64_t launches;     /* kernels before the cut, those in graphs too, since the run began */
    uint64_t attempt;      /* which of this process's captures closed the epoch, from 1 */
    uint64_t stall_ns;     /* how long the program was held for this epoch */
    uint64_t run_ns;       /* the program's age at the cut */
    uint64_t missed_pages; /* changed pages that only the audit found */
    uint64_t flags;        /* enum cut_flag */
    uint64_t step;         /* the program's own number, in regions mode */
    uint64_t unaudited; /* how many of the newest epochs, with this one, the audit may yet revoke */
};

enum note_kind {
    NOTE_KERNEL_TRACKED = 1,   /* the kernel's name */
    NOTE_KERNEL_OPAQUE = 2,    /* the kernel's name, a tab, and the reason */
    NOTE_PROTECTION_ENDED = 3, /* why no later epoch of this branch exists */
    NOTE_KERNEL_RESUMABLE = 4, /* the kernel's name */
};

#endif
