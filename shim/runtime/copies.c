/* Copies, memsets and stream memory operations, which reach the runtime as steps. */
#include <errno.h>

#include "shim/runtime/loss.h"
#include "shim/runtime/state.h"
#include "shim/runtime/work.h"

/* The driver checks a copy only against the arena's mappings, which hold several allocations. */
static bool leaves_allocation(const struct copy *copy, const struct place *place)
{
    struct range span = copy_span(copy, place);
    if (place->kind != PLACE_DEVICE || !is_arena_address(span.start) || span.start == span.end)
        return false;
    const struct extent *extent = extents_find(&runtime.extents, span.start);
    return !extent || span.end < span.start || span.end > extent->address + extent->size;
}

static struct work work_of(struct call *call)
{
    return (struct work){.steps = &call->copies.steps,
                         .manner =
                             call->copies.is_asynchronous ? WORK_ASYNCHRONOUS : WORK_SYNCHRONOUS};
}

static bool before_copy(struct call *call)
{
    const struct steps *steps = &call->copies.steps;
    call->copies.steps =
        call->copies.batch.count ? call->copies.batch : (struct steps){&call->copies.only, 1, 1};
    keep_protection_if_stored(call->copies.is_incomplete ? -ENOMEM : 0);
    bool is_valid = true;
    for (size_t i = 0; i < steps->count; i++) {
        struct step *step = &steps->items[i];
        const struct copy *copy = &step->copy;
        work_describe(step);
        if (step->kind != STEP_COPY)
            continue;
        is_valid &= !leaves_allocation(copy, &copy->to) && !leaves_allocation(copy, &copy->from);
        call->entry.address = step_is_download(step) ? copy->from.address : copy->to.address;
        call->entry.size = copy_bytes(copy);
        if (step_is_download(step) && !call->copies.is_asynchronous)
            call->flags |= CALL_SYNCS;
    }

    if (!work_before(call, work_of(call)))
        return false;
    call->result = CUDA_ERROR_INVALID_VALUE;
    return is_valid;
}

static void after_copy(struct call *call)
{
    work_after(call, work_of(call));
}

const struct call_kind copy_call = {
    .flags = CALL_TAPED | CALL_WORK,
    .applies = work_applies,
    .before = before_copy,
    .after = after_copy,
};
