/* What the program has promised about the writes to an extent. Device code includes this too. */
#ifndef PKFT_SHIM_MEMORY_PROMISE_H
#define PKFT_SHIM_MEMORY_PROMISE_H

enum promise {
    PROMISE_NONE,
    PROMISE_IMMUTABLE, /* there are none */
    PROMISE_DECLARED,  /* cards and ranges name them all, whatever kernels have run */
};

#endif
