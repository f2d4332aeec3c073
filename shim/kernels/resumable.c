/* Each resumable twin is a module of its own: its text from the manifest, then that of paused.cu.
 */
#include "shim/kernels/resumable.h"

#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "shim/kernels/twin.h"

extern const char paused_ptx[];

enum {
    WARP_THREADS = 32,
    /* Each quarter of a multiprocessor has its own registers, and gives them out in eights. */
    REGISTER_FILES = 4,
    REGISTER_UNIT = 8,
    MOST_REGISTERS = 255,
    LEAST_ADDED_REGISTERS = 32,
    DEFAULT_STACK_BYTES = 1024, /* a launch that needs more may wait for running kernels */
    MOST_BLOCKS = (1 << 20) - 1,
};

static uint64_t volume(const unsigned extents[3])
{
    return (uint64_t)extents[0] * extents[1] * extents[2];
}

static bool has_plain_attributes(const CUlaunchConfig *config)
{
    for (unsigned i = 0; config && i < config->numAttrs; i++) {
        CUlaunchAttributeID id =
            config->attrs ? config->attrs[i].id : CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        if (id != CU_LAUNCH_ATTRIBUTE_IGNORE && id != CU_LAUNCH_ATTRIBUTE_COOPERATIVE &&
            id != CU_LAUNCH_ATTRIBUTE_PRIORITY && id != CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW)
            return false;
    }
    return true;
}

const char *resumable_launch_obstacle(const struct kernel_launch *launch)
{
    const struct kernel *kernel = launch->kernel;
    if (kernel->opaque)
        return "is opaque";
    if (!kernel->resumption || !kernel->resumption->text)
        return kernel->resumption && kernel->resumption->obstacle ? kernel->resumption->obstacle
                                                                  : PAUSE_NO_SAFEPOINTS;
    if (volume(launch->geometry.block) < WARP_THREADS)
        return "has blocks of fewer than 32 threads";
    if (!volume(launch->geometry.grid) || volume(launch->geometry.grid) > MOST_BLOCKS)
        return "has more blocks than the GPU holds at once";
    if (launch->arguments.pointers ? launch->arguments.extra != NULL
                                   : !launch->arguments.extra && kernel->parameters.count)
        return "is not given its arguments in one way";
    if (!has_plain_attributes(launch->config))
        return "is launched with an attribute such as a cluster's size";
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    return blocking && *blocking == '1' ? "is launched under CUDA_LAUNCH_BLOCKING" : NULL;
}

static uint64_t device_attribute(CUdevice_attribute attribute)
{
    int value = 1;
    CUdevice device = 0;
    driver.cuCtxGetDevice(&device);
    driver.cuDeviceGetAttribute(&value, attribute, device);
    return (uint64_t)value;
}

/* Programs size their grids by what the original needs, so the twin is held to what still fits.
 * Where there is much room, half is left to kernels that the program may run beside it. */
static unsigned register_limit(const struct kernel_launch *launch)
{
    uint64_t blocks = divide_up(volume(launch->geometry.grid),
                                device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    uint64_t warps =
        round_up(blocks * divide_up(volume(launch->geometry.block), WARP_THREADS), REGISTER_FILES);
    uint64_t room = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR) /
                    (warps * WARP_THREADS);
    uint64_t own =
        round_up((uint64_t)twin_attribute(launch->kernel->function, CU_FUNC_ATTRIBUTE_NUM_REGS),
                 REGISTER_UNIT);
    uint64_t wanted = min_u64(room, max_u64(room / 2, own + LEAST_ADDED_REGISTERS));
    return (unsigned)min_u64(max_u64(own, round_down(wanted, REGISTER_UNIT)), MOST_REGISTERS);
}

bool resumable_needs_loading(const struct kernel_launch *launch)
{
    const struct resumable_twin *twin = &launch->kernel->resumable;
    return !twin->register_limit ||
           (twin->function && register_limit(launch) < twin->register_limit);
}

static const char *pause_text(void)
{
    return strchr(strstr(paused_ptx, ".address_size"), '\n');
}

static int write_text(const char *twin, unsigned registers, struct buffer *text)
{
    const char *entry = strstr(twin, ".entry "), *body = entry ? strstr(entry, "\n{\n") : NULL;
    const char *own_limit = entry ? strstr(entry, "\n.maxnreg ") : NULL;
    if (body && !own_limit)
        return buffer_printf(text, "%.*s\n.maxnreg %u%s%s", (int)(body - twin), twin, registers,
                             body, pause_text());
    return buffer_printf(text, "%s%s", twin, pause_text());
}

void resumable_load(const struct kernel_launch *launch)
{
    struct kernel *kernel = launch->kernel;
    struct resumable_twin *twin = &kernel->resumable;
    const char *own_text = kernel->resumption->text;
    *twin = (struct resumable_twin){
        .id = checksum(own_text, strlen(own_text), checksum(pause_text(), strlen(pause_text()), 0)),
        .register_limit = register_limit(launch)};

    struct buffer text = {0};
    CUmodule module;
    if (write_text(own_text, twin->register_limit, &text) == 0 &&
        ARRAY_RESERVE(&kernel->module->resumable_twins,
                      kernel->module->resumable_twins.count + 1) == 0 &&
        twin_load_text(kernel->module, text.bytes, &module, NULL) == 0) {
        ARRAY_PUSH(&kernel->module->resumable_twins, module);
        if (driver.cuModuleGetFunction(&twin->function, module, kernel->name) == CUDA_SUCCESS)
            driver.cuFuncLoad(twin->function);
    }
    buffer_release(&text);
}

const char *resumable_twin_obstacle(struct modules *modules, const struct kernel_launch *launch)
{
    struct kernel *kernel = launch->kernel;
    struct resumable_twin *twin = &kernel->resumable;
    if (!twin->function)
        return "has a resumable twin that did not load";
    if (twin_attribute(twin->function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) >
        (int)max_u64(
            DEFAULT_STACK_BYTES,
            (uint64_t)twin_attribute(kernel->function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)))
        return "has a resumable twin that needs more local memory";
    if (twin->attributes_seen != modules->attribute_changes &&
        !twin_inherit(modules, kernel, twin->function))
        return "has attributes that its resumable twin refuses";
    twin->attributes_seen = modules->attribute_changes;

    unsigned threads = (unsigned)volume(launch->geometry.block),
             shared_bytes = launch->geometry.shared_bytes;
    if (twin_resident_blocks(kernel->function, threads, shared_bytes) <
        volume(launch->geometry.grid))
        return "has more blocks than the GPU holds at once";
    if (twin_resident_blocks(twin->function, threads, shared_bytes) < volume(launch->geometry.grid))
        return "has a resumable twin whose blocks do not all fit on the GPU";
    return NULL;
}

uint64_t resumable_area_bytes(const struct kernel_launch *launch)
{
    struct pause_layout layout = launch->kernel->resumption->layout;
    uint64_t block_bytes = volume(launch->geometry.block) * layout.thread_bytes +
                           layout.block_bytes +
                           round_up(launch->geometry.shared_bytes, sizeof(uint64_t));
    return PAUSE_HEADER_BYTES + round_up(volume(launch->geometry.grid) * block_bytes, PAGE_BYTES);
}

static bool is_known_to_driver(uint64_t address)
{
    unsigned type = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    return driver.cuPointerGetAttributes(1, &name, (void *[]){&type}, address) == CUDA_SUCCESS &&
           type != 0;
}

static bool is_among(const struct layout *words, uint64_t offset)
{
    for (size_t i = 0; i < words->count; i++)
        if (words->items[i].start == offset)
            return true;
    return false;
}

/* Blanks the addresses, and gives whether the kernel can follow each if it moves. */
static bool blank_addresses(const struct kernel *kernel, struct range read, char *packed)
{
    bool can_follow = true;
    for (uint64_t at = round_up(read.start, 8), word; at + 8 <= read.end; at += 8) {
        memcpy(&word, packed + at, sizeof word);
        if (!is_known_to_driver(word))
            continue;
        can_follow &= is_among(&kernel->movable, at);
        memset(packed + at, 0xff, sizeof word);
    }
    return can_follow;
}

const char *resumable_identify(const struct kernel_launch *launch, bool memory_moves,
                               unsigned compute_capability, struct saved_launch *identity)
{
    const struct kernel *kernel = launch->kernel;
    *identity = (struct saved_launch){
        checksum(kernel->name, strlen(kernel->name), 0), kernel->resumable.id,
        checksum(&launch->geometry, sizeof launch->geometry, compute_capability), 0};
    if (!memory_moves)
        return NULL;

    size_t bytes;
    char *packed = arguments_pack(kernel, launch->arguments, &bytes);
    bool can_follow = true;
    for (size_t i = 0; i < kernel->read.count && kernel->read.items[i].end <= bytes; i++) {
        struct range read = kernel->read.items[i];
        can_follow &= blank_addresses(kernel, read, packed);
        identity->arguments =
            checksum(packed + read.start, read.end - read.start, identity->arguments);
    }
    if (kernel->resumption->keeps_loaded_pointer)
        return "keeps a pointer from global memory across a safepoint, and regions move";
    return can_follow ? NULL
                      : "uses a pointer among its arguments in a way that cannot be relocated, and "
                        "regions move";
}

static CUresult launch_grid(const struct kernel_launch *launch, const unsigned grid[3],
                            void **pointers, CUstream stream)
{
    const unsigned *block = launch->geometry.block;
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {grid[0],
                             grid[1],
                             grid[2],
                             block[0],
                             block[1],
                             block[2],
                             launch->geometry.shared_bytes,
                             stream,
                             launch->config ? launch->config->attrs : &cooperative,
                             launch->config ? launch->config->numAttrs : launch->is_cooperative};
    return driver.cuLaunchKernelEx(&config, launch->kernel->resumable.function, pointers, NULL);
}

CUresult resumable_launch(const struct kernel_launch *launch, struct pause_launch pause,
                          CUstream stream)
{
    static const unsigned one_block[3] = {1, 1, 1};
    const struct layout *parameters = &launch->kernel->parameters;
    void **pointers = calloc(parameters->count + 1, sizeof *pointers);
    char *packed = arguments_copy(launch->kernel, launch->arguments);
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (pointers && packed) {
        for (size_t i = 0; i < parameters->count; i++)
            pointers[i] = launch->arguments.pointers ? launch->arguments.pointers[i]
                                                     : packed + parameters->items[i].start;
        pointers[parameters->count] = &pause;
        result =
            launch_grid(launch, pause.mode == PAUSE_MODE_CHECK ? one_block : launch->geometry.grid,
                        pointers, stream);
    }
    free(packed);
    free(pointers);
    return result;
}
