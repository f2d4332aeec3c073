/* The pinned memory through which the host feeds the kernel `serve`. */
#ifndef PKFT_TESTS_E2E_PERSISTENT_MAILBOX_H
#define PKFT_TESTS_E2E_PERSISTENT_MAILBOX_H

#define MAILBOX_QUIT 0xffffffffU

enum {
    MAILBOX_THREADS = 64
};

struct request {
    unsigned number, value;
};

struct mailbox {
    struct request asked, answered;
};

#endif
