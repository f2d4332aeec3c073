/* What each action does, on the host's copy of the memory. */
#include <string.h>

#include "common/clock.h"
#include "tests/e2e/sequences/sequence.h"

static uint8_t *row_of(const struct action *action, const struct place *place, size_t row)
{
    return place->memory->model + place->offset +
           (row / action->height * place->rows + row % action->height) * place->pitch;
}

static uint32_t *words_at(struct place place)
{
    return (uint32_t *)(place.memory->model + place.offset);
}

static void apply_kernel(const struct action *launch)
{
    struct lane *lane = launch->lane;
    uint32_t *out =
        words_at(launch->kernel == KERNEL_FOLLOW ? lane->pointers[launch->slot] : launch->to);
    uint32_t *state = (uint32_t *)lane->state.model, *factors = (uint32_t *)lane->factors.model;
    const uint32_t *in = words_at(launch->from);
    uint32_t count = launch->height, stride = launch->to.pitch / 4, value = launch->value;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t *word = &out[(size_t)i * stride];
        switch (launch->kernel) {
        case KERNEL_BLEND:
            *word = *word * 3 + in[i] + value;
            break;
        case KERNEL_TOGGLE:
            *word ^= value;
            break;
        case KERNEL_SCATTER:
            out[(size_t)((i * SCATTER_STEP + value) % count / 2) * stride] += in[i];
            break;
        case KERNEL_FOLLOW:
            *word += value;
            break;
        case KERNEL_POINT:
            lane->pointers[launch->slot] = launch->from;
            break;
        case KERNEL_ABSORB:
            state[(i + value % 4096) % STATE_WORDS] += in[i] * factors[i % FACTOR_WORDS];
            break;
        default:
            *word += state[i % STATE_WORDS] + factors[i % FACTOR_WORDS] + state[CURSOR_WORD];
        }
    }
}

static void read_and_change(const struct action *callback, uint8_t *memory, uint64_t *digest)
{
    *digest = checksum(memory, callback->to.memory->bytes, *digest);
    for (size_t i = 0; i < callback->width; i++)
        memory[callback->to.offset + i] += (uint8_t)(callback->value + i);
}

void CUDA_CB run_callback(void *action)
{
    const struct action *callback = action;
    /* A slow one shows up work that should have waited for it, in a replay above all. */
    if (callback->width % 2)
        clock_sleep_ns(2 * MILLISECOND);
    read_and_change(callback, (uint8_t *)callback->to.memory->address, &callback->lane->seen);
}

static void apply_row(const struct action *action, size_t row)
{
    uint8_t *to = row_of(action, &action->to, row);
    if (action->kind == ACTION_COPY)
        memcpy(to, row_of(action, &action->from, row), action->width);
    else
        for (size_t at = 0; at < action->width; at++)
            to[at] = (uint8_t)(action->value >> 8 * (at & (action->value_bytes - 1)));
}

void model_apply(const struct action *action)
{
    if (action->is_disabled)
        return;
    if (action->kind == ACTION_KERNEL)
        apply_kernel(action);
    else if (action->kind == ACTION_CALLBACK)
        read_and_change(action, action->to.memory->model, &action->lane->expected);
    else
        for (size_t row = 0; row < action->height * action->depth; row++)
            apply_row(action, row);
}
