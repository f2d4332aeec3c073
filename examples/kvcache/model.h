/* A toy transformer decoder on the GPU, with seeded weights and a KV cache. Its functions need a
 * current context, and return the driver's result. */
#ifndef KVCACHE_MODEL_H
#define KVCACHE_MODEL_H

#include <cuda.h>
#include <stdint.h>

#include "shape.h"

/* Returns from the caller if a driver call fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried_ = (call);                                                                  \
        if (tried_ != CUDA_SUCCESS)                                                                \
            return tried_;                                                                         \
    } while (0)

struct layer {
    CUdeviceptr to_query, to_entry, from_attention, to_hidden, from_hidden;
    CUdeviceptr cache;
};

struct model {
    CUfunction embed, normalize, project, project_relu, project_add, attend, choose;
    CUdeviceptr words, positions, to_logits;
    struct layer layers[LAYERS];
    CUdeviceptr state, normalized, query, attention, hidden, logits, latest;
    unsigned length; /* tokens in the cache */
};

/* What it creates lasts as long as the context. */
CUresult model_load(struct model *model);

/* Decodes one more token, of at most MAX_TOKENS. */
CUresult model_step(struct model *model, struct choice *choice);

CUresult model_cache_checksum(const struct model *model, uint64_t *checksum);

#endif
