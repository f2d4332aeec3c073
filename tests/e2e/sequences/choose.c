/* Chooses actions that fit a lane's memory, with a liking for small ones at the edges of pages. */
#include "tests/e2e/sequences/sequence.h"

static struct memory *choose_buffer(struct lane *lane)
{
    return &lane->buffers[below(&lane->dice, BUFFERS)];
}

struct memory *choose_device_memory(struct lane *lane)
{
    if (lane->state.kind == MEMORY_NONE || !one_in(&lane->dice, 6))
        return choose_buffer(lane);
    return one_in(&lane->dice, 2) ? &lane->state : &lane->factors;
}

static struct memory *choose_other_buffer(struct lane *lane, const struct memory *taken)
{
    struct memory *memory;
    while ((memory = choose_buffer(lane)) == taken)
        continue;
    return memory;
}

/* From 1 to `most`. */
static size_t choose_length(struct dice *dice, size_t most)
{
    static const size_t limits[] = {8, 300, 2 * PAGE_BYTES, SIZE_MAX};
    if (one_in(dice, 8))
        return most;
    return 1 + below(dice, min_u64(most, limits[below(dice, COUNT_OF(limits))]));
}

static size_t span_of(const struct action *action, const struct place *place)
{
    return ((action->depth - 1) * place->rows + action->height - 1) * place->pitch + action->width;
}

static void choose_offset(struct dice *dice, struct place *place, size_t span, size_t alignment)
{
    size_t room = place->memory->bytes - span, offset = below(dice, room + 1);
    if (one_in(dice, 2)) {
        /* It starts at the edge of a page, or ends just beyond it. */
        size_t edge = round_up(offset, PAGE_BYTES);
        size_t before = one_in(dice, 2) ? 0 : span - min_u64(span, alignment);
        offset = min_u64(edge - min_u64(edge, before), room);
    }
    place->offset = round_down(offset, alignment);
}

static uint32_t choose_value(struct dice *dice)
{
    return one_in(dice, 2) ? below(dice, 2) : below(dice, UINT32_MAX);
}

static void choose_offsets(struct action *action)
{
    struct dice *dice = &action->lane->dice;
    bool is_kernel = action->kind == ACTION_KERNEL;
    size_t alignment = is_kernel ? 4 : action->value_bytes ?: 1;
    if (action->to.memory)
        choose_offset(dice, &action->to, span_of(action, &action->to), alignment);
    if (action->from.memory)
        choose_offset(dice, &action->from,
                      is_kernel && action->kernel == KERNEL_POINT ? POINTER_REACH
                                                                  : span_of(action, &action->from),
                      alignment);
    action->value = choose_value(dice);
}

static size_t row_room(const struct action *action, const struct place *place)
{
    return place->memory->bytes / (place->rows * action->depth);
}

static void choose_pitch(struct action *action, struct place *place, size_t alignment)
{
    size_t slack = row_room(action, place) - action->width;
    place->pitch =
        action->width + round_down(choose_length(&action->lane->dice, slack + 1) - 1, alignment);
}

struct action choose_copy(struct lane *lane, struct memory *to, struct memory *from)
{
    struct dice *dice = &lane->dice;
    struct action copy = {.kind = ACTION_COPY, .lane = lane, .height = 1, .depth = 1};
    copy.to.memory = to;
    copy.from.memory = from == to ? choose_other_buffer(lane, to) : from;
    if (one_in(dice, 3)) {
        copy.height = 2 + below(dice, 5);
        copy.depth = one_in(dice, 2) ? 1 : 2 + below(dice, 2);
    }
    copy.to.rows = copy.height + (copy.depth > 1 ? below(dice, 3) : 0);
    copy.from.rows = copy.height + (copy.depth > 1 ? below(dice, 3) : 0);
    copy.width =
        choose_length(dice, min_u64(row_room(&copy, &copy.to), row_room(&copy, &copy.from)));
    choose_pitch(&copy, &copy.to, 1);
    choose_pitch(&copy, &copy.from, 1);
    choose_offsets(&copy);
    return copy;
}

struct action choose_fill(struct lane *lane)
{
    struct dice *dice = &lane->dice;
    struct action fill = {.kind = ACTION_FILL, .lane = lane, .depth = 1};
    fill.to.memory = choose_device_memory(lane);
    fill.value_bytes = 1U << below(dice, 3);
    fill.to.rows = fill.height = one_in(dice, 3) ? 2 + below(dice, 6) : 1;
    fill.width =
        fill.value_bytes * choose_length(dice, row_room(&fill, &fill.to) / fill.value_bytes);
    choose_pitch(&fill, &fill.to, fill.value_bytes);
    choose_offsets(&fill);
    return fill;
}

static void choose_code(struct action *launch)
{
    struct lane *lane = launch->lane;
    bool has_own = lane->state.kind != MEMORY_NONE;
    launch->kernel = below(&lane->dice, has_own ? KERNEL_COUNT : KERNEL_ABSORB);
    launch->slot = below(&lane->dice, POINTER_SLOTS);
    if (launch->kernel == KERNEL_FOLLOW && !lane->pointers[launch->slot].memory)
        launch->kernel = KERNEL_POINT;
    if (launch->kernel >= KERNEL_ABSORB || (has_own && one_in(&lane->dice, 4)))
        launch->code = &lane->code;
    else
        launch->code =
            &program.shared_code[program.has[WITH_OPAQUE_KERNELS] && one_in(&lane->dice, 4)];
}

struct action choose_kernel(struct lane *lane)
{
    struct action launch = {.kind = ACTION_KERNEL, .lane = lane, .width = 4, .depth = 1};
    choose_code(&launch);
    /* A kernel may be handed a variable's address, but must not store it. */
    bool takes_variable =
        launch.kernel < KERNEL_FOLLOW && lane->state.kind != MEMORY_NONE && one_in(&lane->dice, 8);
    launch.to.memory = takes_variable ? &lane->state : choose_buffer(lane);
    launch.from = (struct place){.memory = choose_other_buffer(lane, launch.to.memory), .pitch = 4};

    size_t words = (launch.kernel == KERNEL_FOLLOW ? POINTER_REACH : launch.to.memory->bytes) / 4;
    launch.height = launch.kernel == KERNEL_POINT
                        ? 1
                        : choose_length(&lane->dice, min_u64(words, launch.from.memory->bytes / 4));
    launch.to.pitch = 4 * choose_length(&lane->dice, words / launch.height);
    choose_offsets(&launch);
    return launch;
}

struct action choose_callback(struct lane *lane)
{
    struct action callback = {.kind = ACTION_CALLBACK, .lane = lane, .height = 1, .depth = 1};
    callback.to.memory = &lane->pinned[below(&lane->dice, 2)];
    callback.width = choose_length(&lane->dice, callback.to.memory->bytes);
    choose_offsets(&callback);
    return callback;
}

struct action choose_action(struct lane *lane)
{
    struct memory *pinned = &lane->pinned[below(&lane->dice, 2)];
    struct memory *device = choose_device_memory(lane);
    switch (below(&lane->dice, 10)) {
    case 0:
        return choose_copy(lane, device, pinned);
    case 1:
    case 2:
        return choose_copy(lane, pinned, device);
    case 3:
        return choose_copy(lane, device, choose_device_memory(lane));
    case 4:
        return choose_fill(lane);
    case 5:
        return program.has[WITH_CALLBACKS] ? choose_callback(lane) : choose_kernel(lane);
    default:
        return choose_kernel(lane);
    }
}

void choose_again(struct action *action)
{
    if (action->kind != ACTION_COPY || action->height == 1)
        choose_offsets(action);
}
