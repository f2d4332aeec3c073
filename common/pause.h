/* The contract between a resumable twin, which pkft-ptx writes, and the shim, which launches it and
 * supplies the function in which it pauses. Addresses are the device's.
 *
 * Every thread counts its safepoints. The grid's first thread, the leader, looks for a request in
 * host memory and turns it into a target count in device memory. A block that has reached the
 * target saves its state, calls PAUSE_FUNCTION, and then goes on as a resumed launch does. */
#ifndef PKFT_COMMON_PAUSE_H
#define PKFT_COMMON_PAUSE_H

#include <stdint.h>

#include "common/util.h"

/* void (signals, posts, area, serial, safepoints passed), all of 64 bits. The twin declares it. */
#define PAUSE_FUNCTION "pkft_pause"

/* Why most kernels are not resumable. */
#define PAUSE_NO_SAFEPOINTS "has no `grid.sync()` or `pkft_safepoint()`"

enum {
    PAUSE_POLL_PERIOD_NS = 100000 /* the least between two reads of host memory */
};

enum pause_mode {
    PAUSE_MODE_START,
    PAUSE_MODE_RESUME, /* from the state in `area` */
    PAUSE_MODE_CHECK,  /* only post the anchors */
};

/* The twin's last parameter, after the kernel's own. */
struct pause_launch {
    uint64_t signals, posts, area;
    uint64_t serial; /* of this launch; not 0 */
    uint64_t mode;
};

/* In device memory, and zero when a launch starts. */
struct pause_signals {
    uint64_t inverted_target; /* so that 0 is "never" */
    uint64_t next_poll_ns, last_request;
};

/* In host memory. The host writes only `request`. */
struct pause_posts {
    /* The low half is how many safepoints from now to pause, or 0. A value is obeyed once. */
    uint64_t request;
    uint64_t ended; /* the serial of the last launch whose leader has */
    uint64_t anchors;
};

/* The area opens with a page whose first word is the anchors: a digest of the offsets and addresses
 * that the saved state cannot do without. Each thread's state follows, then each block's. */
struct pause_layout {
    uint64_t thread_bytes; /* registers and local memory */
    uint64_t block_bytes;  /* static shared memory; the dynamic follows, rounded up to 8 bytes */
};

enum {
    PAUSE_HEADER_BYTES = PAGE_BYTES
};

#endif
