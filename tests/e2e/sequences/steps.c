/* The things that a lane may do next, and how often it does each. */
#include "tests/e2e/sequences/sequence.h"

static void act(struct lane *lane)
{
    struct action action = choose_action(lane);
    if (action.kind <= ACTION_FILL && one_in(&lane->dice, 4))
        perform_synchronously(&action);
    else
        perform(&action);
}

/* Pageable memory has been read when an upload returns, so it can be changed at once. */
static void use_pageable(struct lane *lane)
{
    struct memory *device = choose_device_memory(lane);
    bool uploads = one_in(&lane->dice, 2), is_synchronous = one_in(&lane->dice, 2);
    struct action copy = uploads ? choose_copy(lane, device, &lane->pageable)
                                 : choose_copy(lane, &lane->pageable, device);
    (is_synchronous ? perform_synchronously : perform)(&copy);
    if (!uploads && is_synchronous)
        memory_check_host(lane);
    else if (!uploads)
        streams_settle(lane);
    memory_scribble(lane, &lane->pageable);
}

static void refill_pinned(struct lane *lane)
{
    struct memory *pinned = &lane->pinned[below(&lane->dice, 2)];
    streams_settle(lane);
    memory_scribble(lane, pinned);
    struct action upload = choose_copy(lane, choose_device_memory(lane), pinned);
    perform(&upload);
}

/* A download is uploaded again, with no wait on the host between them. */
static void bounce(struct lane *lane)
{
    struct memory *pinned = &lane->pinned[below(&lane->dice, 2)];
    struct action download = choose_copy(lane, pinned, choose_device_memory(lane));
    perform(&download);
    for (unsigned switches = below(&lane->dice, 3); switches > 0; switches--)
        streams_switch(lane);

    struct action upload = download;
    upload.from = download.to;
    upload.to = download.from;
    upload.to.offset = below(&lane->dice, upload.to.offset + 1);
    perform(&upload);
}

/* Values return to what they were, perhaps with a cut between. */
static void toggle_twice(struct lane *lane)
{
    struct action toggle;
    do
        toggle = choose_kernel(lane);
    while (toggle.kernel != KERNEL_TOGGLE);
    perform(&toggle);
    if (one_in(&lane->dice, 2))
        streams_switch(lane);
    perform(&toggle);
}

static void upload_pointer(struct lane *lane)
{
    unsigned slot = below(&lane->dice, POINTER_SLOTS);
    struct place place = {.memory = &lane->buffers[below(&lane->dice, BUFFERS)]};
    place.offset = round_down(below(&lane->dice, place.memory->bytes - POINTER_REACH + 1), 4);
    CUdeviceptr pointer = address_of(lane, place);
    CHECK(cuMemcpyHtoDAsync(lane->pointer_table + slot * sizeof pointer, &pointer, sizeof pointer,
                            stream_of(lane)));
    lane->pointers[slot] = place;
}

/* The copies of a batch run in any order, so no two share memory. */
static void copy_batch(struct lane *lane)
{
    struct memory *others[] = {&lane->pinned[0], &lane->pinned[1], &lane->pageable,
                               &lane->buffers[BUFFERS - 1]};
    struct action copies[COUNT_OF(others)];
    size_t count = 0;
    bool has_pageable = false;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (one_in(&lane->dice, 2))
            continue;
        copies[count++] = one_in(&lane->dice, 2) ? choose_copy(lane, others[i], &lane->buffers[i])
                                                 : choose_copy(lane, &lane->buffers[i], others[i]);
        has_pageable |= others[i] == &lane->pageable;
    }
    /* The legacy stream takes no batches. */
    if (count == 0 || lane->current == 0)
        return;
    perform_batch(copies, count);
    if (has_pageable)
        streams_settle(lane);
}

static void check_some_memory(struct lane *lane)
{
    memory_check_device(lane, choose_device_memory(lane));
}

static const struct {
    void (*take)(struct lane *lane);
    unsigned weight;
    enum feature needs; /* or FEATURE_COUNT */
} steps[] = {
    {act, 40, FEATURE_COUNT},
    {use_pageable, 6, FEATURE_COUNT},
    {refill_pinned, 2, FEATURE_COUNT},
    {bounce, 4, FEATURE_COUNT},
    {toggle_twice, 3, FEATURE_COUNT},
    {upload_pointer, 3, FEATURE_COUNT},
    {check_some_memory, 2, FEATURE_COUNT},
    {streams_switch, 10, FEATURE_COUNT},
    {streams_replace, 4, FEATURE_COUNT},
    {streams_ask, 2, FEATURE_COUNT},
    {streams_settle, 4, FEATURE_COUNT},
    {memory_replace, 7, FEATURE_COUNT},
    {memory_move, 3, WITH_MAPPINGS},
    {copy_batch, 4, WITH_BATCHES},
    {code_reload, 1, WITH_OWN_MODULES},
    {graph_create, 1, WITH_GRAPHS},
    {graph_launch, 6, WITH_GRAPHS},
    {graph_update, 5, WITH_GRAPHS},
};

void take_step(struct lane *lane)
{
    enum {
        MAX_WEIGHT = 40
    };
    size_t nth;
    do
        nth = below(&lane->dice, COUNT_OF(steps));
    while (below(&lane->dice, MAX_WEIGHT) >= steps[nth].weight ||
           (steps[nth].needs != FEATURE_COUNT && !program.has[steps[nth].needs]));
    steps[nth].take(lane);
}
