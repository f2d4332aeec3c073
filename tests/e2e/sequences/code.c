/* Loads the kernels as modules or libraries. All lanes share some, and each may have its own, whose
 * variables are part of its memory. */
#include <stdlib.h>

#include "tests/e2e/sequences/sequence.h"

void code_load(struct code *code, bool is_opaque, bool is_library)
{
    const char *path = program.images[is_opaque];
    *code = (struct code){0};
    if (is_library)
        CHECK(cuLibraryLoadFromFile(&code->library, path, NULL, NULL, 0, NULL, NULL, 0));
    else
        CHECK(cuModuleLoad(&code->module, path));
}

void code_unload(struct code *code)
{
    CHECK(code->library ? cuLibraryUnload(code->library) : cuModuleUnload(code->module));
}

CUfunction code_function(const struct code *code, enum kernel kernel)
{
    static const char *const names[KERNEL_COUNT] = {"blend", "toggle", "scatter", "follow",
                                                    "point", "absorb", "emit"};
    CUfunction function;
    CUkernel handle;
    if (code->module) {
        CHECK(cuModuleGetFunction(&function, code->module, names[kernel]));
        return function;
    }
    CHECK(cuLibraryGetKernel(&handle, code->library, names[kernel]));
    if (kernel % 2)
        return (CUfunction)handle; /* a launch takes either */
    CHECK(cuKernelGetFunction(&function, handle));
    return function;
}

CUdeviceptr address_of(struct lane *lane, struct place place)
{
    struct memory *memory = place.memory;
    const char *name = memory->kind == MEMORY_VARIABLE ? "state" : "factors";
    if (!memory->address)
        CHECK(lane->code.library
                  ? cuLibraryGetGlobal(&memory->address, NULL, lane->code.library, name)
                  : cuModuleGetGlobal(&memory->address, NULL, lane->code.module, name));
    return memory->address + place.offset;
}

/* Each starts with three words that count up from `first`. */
static struct memory variable(enum memory_kind kind, size_t words, uint32_t first)
{
    uint32_t *model = calloc(words, sizeof *model);
    if (!model)
        fail("out of memory");
    for (uint32_t i = 0; i < 3; i++)
        model[i] = first + i;
    return (struct memory){.kind = kind, .bytes = words * sizeof *model, .model = (uint8_t *)model};
}

void code_close(struct lane *lane)
{
    if (lane->state.kind == MEMORY_NONE)
        return;
    graph_drop(lane);
    if (!one_in(&lane->dice, 3))
        memory_check_device(lane, &lane->state);
    streams_settle(lane);
    code_unload(&lane->code);
    free(lane->state.model);
    free(lane->factors.model);
    lane->state = lane->factors = (struct memory){0};
}

void code_reload(struct lane *lane)
{
    code_close(lane);
    if (!program.has[WITH_OWN_MODULES])
        return;
    bool is_opaque = program.has[WITH_OPAQUE_KERNELS] && one_in(&lane->dice, 3);
    code_load(&lane->code, is_opaque, program.has[WITH_LIBRARIES] && one_in(&lane->dice, 2));
    lane->state = variable(MEMORY_VARIABLE, STATE_WORDS, 1);
    lane->factors = variable(MEMORY_CONSTANT, FACTOR_WORDS, 4);
}
