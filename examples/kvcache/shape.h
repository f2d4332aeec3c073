/* The toy model's dimensions, and the one structure that its host and device code share. */
#ifndef KVCACHE_SHAPE_H
#define KVCACHE_SHAPE_H

enum {
    LAYERS = 4,
    HEADS = 4,
    HEAD_WIDTH = 32,
    WIDTH = HEADS * HEAD_WIDTH,
    HIDDEN_WIDTH = 4 * WIDTH,
    VOCABULARY = 256,
    MAX_TOKENS = 512,
    /* One token's entry in a layer's cache: its key, then its value. */
    ENTRY_WIDTH = 2 * WIDTH
};

/* The latest token. It stays on the device, where the next step reads it. */
struct choice {
    unsigned token;
    float score;
};

#endif
