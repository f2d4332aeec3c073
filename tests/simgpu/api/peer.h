/* Peer access between contexts. It covers what a context allocated, and so no mapped or pooled
 * memory. */
#ifndef PKFT_SIMGPU_PEER_H
#define PKFT_SIMGPU_PEER_H

#include "tests/simgpu/api/memory.h"

/* Opens a new region to the peers of its owner. */
void peer_admit(struct region *region);
void peer_forget_context(const struct context *context);

#endif
