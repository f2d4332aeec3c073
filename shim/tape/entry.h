/* The tape's format: a run of entries, each a struct tape_entry and `payload_bytes` of payload,
 * with no padding. Logs hold it, so neither it nor the way in which digests are computed may change
 * without a new TAPE_VERSION. Calls lie in the order in which they ended. */
#ifndef PKFT_SHIM_TAPE_ENTRY_H
#define PKFT_SHIM_TAPE_ENTRY_H

#include <stdint.h>

enum {
    TAPE_VERSION = 1
};

enum tape_type {
    /* A call. The payload is the answer that the host got. */
    TAPE_CALL = 1,
    /* What an asynchronous call moved to and from the host, taken in stream order. It may come
     * before its call, which `thread` and `address`, the thread's count of calls, name. */
    TAPE_LATE = 2,
    /* The text of `label`. */
    TAPE_LABEL = 3,
    /* The addresses of all pinned buffers, as pairs of start and end. The last such entry holds. */
    TAPE_PINNED = 4,
    /* The value that the loader gave the variable whose id is `label`. The last holds. */
    TAPE_VARIABLE = 5,
    /* `size` polls of the thread `label` failed after its first `address` calls. The last holds. */
    TAPE_FAILED_POLLS = 6,
    /* Only the first `size` calls before this entry count: the run went on from inside a kernel. */
    TAPE_REWIND = 7,
};

/* The `data` of a call that takes the `size` addresses from `address` for itself. */
#define TAPE_CLAIM UINT64_C(1)

struct tape_entry {
    uint32_t type;
    uint32_t result; /* CUresult */
    uint64_t thread;
    uint64_t label;         /* stands for the function's name and what it works on */
    uint64_t shape;         /* a digest of what was asked */
    uint64_t data;          /* a digest of the arguments and the uploaded bytes */
    uint64_t address, size; /* for messages; a poll's `size` is how many failed before it */
    uint64_t payload_bytes;
};

#endif
