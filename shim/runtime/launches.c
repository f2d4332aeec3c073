/* Loading a twin waits for the GPU to drain, with the driver's lock held. That would hang a program
 * whose running kernel spins on this very launch, so a twin is loaded only once the streams have
 * been seen idle. Until then the original runs, as an opaque kernel. */
#include "shim/runtime/launches.h"

#include <errno.h>

#include "common/checksum.h"
#include "shim/kernels/kernel.h"
#include "shim/kernels/twin.h"
#include "shim/runtime/code.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/cuts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/resumable_launches.h"
#include "shim/runtime/work.h"

/* A join for a twin has failed, and no other is tried before the next cut. */
static bool has_deferred_twins;

static void load_twin(struct kernel *kernel)
{
    epochs_pause(&runtime.epochs);
    driver_enter(kernel->module->context);
    twin_load(kernel);
    driver_leave();
    epochs_resume(&runtime.epochs);
}

void launches_load_deferred_twins(void)
{
    struct kernel *kernel;
    for (size_t cursor = 0;
         has_deferred_twins && (kernel = map_next(&runtime.modules.kernels, &cursor));)
        if (twin_is_wanted(kernel))
            load_twin(kernel);
    has_deferred_twins = false;
}

static void try_to_load_twin(struct kernel *kernel)
{
    if (!kernel->module->manifest.twin) {
        twin_load(kernel);
        return;
    }
    if (has_deferred_twins || runtime.captures.count)
        return;
    has_deferred_twins = !cuts_join(JOIN_LIMIT_NS);
    if (has_deferred_twins)
        return;
    if (twin_is_wanted(kernel))
        load_twin(kernel);
    gate_release();
}

static struct kernel *meet(CUfunction handle, CUcontext current)
{
    struct kernel_origin origin;
    gate_enter();
    epochs_pause(&runtime.epochs);
    runtime_unlock();
    bool is_valid = kernel_trace_origin(handle, &origin);
    runtime_lock();
    epochs_resume(&runtime.epochs);
    gate_leave();
    if (!is_valid)
        return NULL;

    if (!origin.library && !modules_find(&runtime.modules, origin.module, NULL, NULL))
        origin.library = kernel_find_library(&runtime.modules, &origin);
    struct module *module = modules_adopt(&runtime.modules, origin.module, current, origin.library);
    if (!keep_protection_if_stored(module ? 0 : -ENOMEM) || !code_read_module(module, NULL))
        return NULL;
    struct kernel *kernel = kernel_describe(&runtime.modules, module, &origin);
    return keep_protection_if_stored(kernel ? 0 : -ENOMEM) ? kernel : NULL;
}

static void note_in_log(struct kernel *kernel)
{
    struct buffer text = {0};
    kernel->is_noted = true;
    if (!kernel->opaque)
        daemon_send_note(&runtime.daemon, NOTE_KERNEL_TRACKED, kernel->name);
    else if (buffer_printf(&text, "%s\t%s", kernel->name, kernel->opaque) == 0)
        daemon_send_note(&runtime.daemon, NOTE_KERNEL_OPAQUE, text.bytes);
    buffer_release(&text);
}

struct kernel *launches_find_kernel(CUfunction handle, bool wants_twin)
{
    CUcontext current = current_handle();
    struct kernel *kernel = kernel_find(&runtime.modules, handle, current) ?: meet(handle, current);
    if (!kernel || !wants_twin)
        return kernel;
    if (twin_is_wanted(kernel))
        try_to_load_twin(kernel);
    if (!kernel->is_noted && !twin_is_wanted(kernel))
        note_in_log(kernel);
    return kernel;
}

CUfunction launches_describe(struct kernel *kernel, const struct geometry *geometry,
                             struct arguments arguments, struct step *step)
{
    CUfunction twin = is_protected() ? twin_for_launch(&runtime.modules, kernel, geometry) : NULL;
    struct arguments_summary summary =
        arguments_summarise(kernel, arguments, &runtime.extents, &runtime.pinned);
    *step = (struct step){
        .kind = twin ? STEP_TRACKED_KERNEL : STEP_OPAQUE_KERNEL,
        .misses_twin = !twin && (!kernel->opaque || runtime.settings.track == TRACK_SCAN),
        .shape = checksum(geometry, sizeof *geometry, kernel->id),
        .data = summary.digest,
        .unrestorable =
            summary.has_pinned_address ? "is handed pinned host memory" : kernel->unrestorable,
    };
    return twin;
}

static void prepare_launch(struct call *call)
{
    /* A CUkernel runs in its stream's context. */
    bool is_elsewhere = call->context->handle != current_handle();
    if (is_elsewhere)
        driver_enter(call->context->handle);
    struct kernel *kernel = launches_find_kernel(call->launch.function, is_recording());
    if (is_elsewhere)
        driver_leave();

    call->launch.step = launches_unknown_kernel();
    if (kernel) {
        call->label.subject = kernel->name;
        call->launch.function = launches_describe(kernel, &call->launch.geometry,
                                                  call->launch.arguments, &call->launch.step)
                                    ?: call->launch.function;
    }
    resumable_prepare(call, kernel);
}

static bool before_launch(struct call *call)
{
    return work_before(call, (struct work){.steps = &(struct steps){&call->launch.step, 1, 1}}) &&
           !resumable_take_over(call);
}

static void after_launch(struct call *call)
{
    work_after(call, (struct work){.steps = &(struct steps){&call->launch.step, 1, 1}});
    resumable_finish(call);
}

const struct call_kind launch_call = {
    .flags = CALL_TAPED | CALL_WORK,
    .applies = work_applies,
    .prepare = prepare_launch,
    .before = before_launch,
    .after = after_launch,
};
