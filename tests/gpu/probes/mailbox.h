/* The host memory through which the probes talk to their kernels. Every word has one writer,
 * whose store_release() pairs with the other side's load_acquire() of that word. */
#ifndef PKFT_TESTS_GPU_PROBES_MAILBOX_H
#define PKFT_TESTS_GPU_PROBES_MAILBOX_H

#include "ringbuf/ring.h"

enum {
    MESSAGE_WORDS = 256,
    MESSAGE_ROUNDS = 100
};

struct mailbox {
    uint64_t started, ended; /* the kernel's */
    uint64_t release;        /* the host's */
    struct ring ring;        /* of one message */
    uint64_t message[MESSAGE_WORDS];
};

#endif
