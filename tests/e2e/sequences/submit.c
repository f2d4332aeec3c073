/* Turns an action into one of the calls that can express it. */
#include <stdlib.h>

#include "tests/e2e/sequences/sequence.h"

struct kept {
    struct action action;
    struct kept *next;
};

struct action *keep(const struct action *action)
{
    struct kept *kept = malloc(sizeof *kept);
    if (!kept)
        fail("out of memory");
    *kept = (struct kept){*action, action->lane->kept};
    action->lane->kept = kept;
    return &kept->action;
}

void release_kept(struct lane *lane)
{
    for (struct kept *next; lane->kept; lane->kept = next) {
        next = lane->kept->next;
        free(lane->kept);
    }
}

void describe_launch(const struct action *action, struct launch *launch)
{
    struct lane *lane = action->lane;
    bool uses_table = action->kernel == KERNEL_FOLLOW || action->kernel == KERNEL_POINT;
    *launch = (struct launch){
        .node = {.func = code_function(action->code, action->kernel),
                 .gridDimX = 1 + action->height % 3,
                 .gridDimY = 1,
                 .gridDimZ = 1,
                 .blockDimX = 32 + action->height % 33,
                 .blockDimY = 1,
                 .blockDimZ = 1,
                 .kernelParams = launch->pointers},
        .arguments = {uses_table ? lane->pointer_table + action->slot * sizeof(CUdeviceptr)
                                 : address_of(lane, action->to),
                      address_of(lane, action->from), action->height, action->to.pitch / 4,
                      action->value},
        .pointers = {&launch->arguments.out, &launch->arguments.in, &launch->arguments.count,
                     &launch->arguments.stride, &launch->arguments.value},
    };
}

static void submit_kernel(const struct action *action, CUstream stream)
{
    struct launch launch;
    describe_launch(action, &launch);
    unsigned blocks = launch.node.gridDimX, threads = launch.node.blockDimX;
    size_t bytes = 2 * sizeof(CUdeviceptr) + 3 * sizeof(uint32_t);
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &launch.arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &bytes, CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {blocks, 1, 1, threads, 1, 1, .hStream = stream};

    unsigned form = below(&action->lane->dice, 4);
    if (form == 0)
        CHECK(cuLaunchKernelEx(&config, launch.node.func, launch.pointers, NULL));
    else
        CHECK(cuLaunchKernel(launch.node.func, blocks, 1, 1, threads, 1, 1, 0, stream,
                             form == 1 ? NULL : launch.pointers, form == 1 ? extra : NULL));
}

static CUmemorytype type_of(const struct memory *memory)
{
    return is_on_host(memory) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

CUDA_MEMCPY3D describe_copy(const struct action *action)
{
    CUdeviceptr to = address_of(action->lane, action->to);
    CUdeviceptr from = address_of(action->lane, action->from);
    return (CUDA_MEMCPY3D){
        .srcMemoryType = type_of(action->from.memory),
        .srcHost = (void *)from,
        .srcDevice = from,
        .srcPitch = action->from.pitch,
        .srcHeight = action->from.rows,
        .dstMemoryType = type_of(action->to.memory),
        .dstHost = (void *)to,
        .dstDevice = to,
        .dstPitch = action->to.pitch,
        .dstHeight = action->to.rows,
        .WidthInBytes = action->width,
        .Height = action->height,
        .Depth = action->depth,
    };
}

/* The same box, with whole rows of its offsets given as coordinates. */
static CUDA_MEMCPY2D flatten(const struct action *action, const CUDA_MEMCPY3D *box)
{
    CUdeviceptr to = box->dstDevice - round_down(action->to.offset, box->dstPitch);
    CUdeviceptr from = box->srcDevice - round_down(action->from.offset, box->srcPitch);
    return (CUDA_MEMCPY2D){
        .srcY = action->from.offset / box->srcPitch,
        .srcMemoryType = box->srcMemoryType,
        .srcHost = (void *)from,
        .srcDevice = from,
        .srcPitch = box->srcPitch,
        .dstY = action->to.offset / box->dstPitch,
        .dstMemoryType = box->dstMemoryType,
        .dstHost = (void *)to,
        .dstDevice = to,
        .dstPitch = box->dstPitch,
        .WidthInBytes = box->WidthInBytes,
        .Height = box->Height,
    };
}

/* `stream` points at the stream, or is NULL for the synchronous form. */
#define EITHER(call, ...) CHECK(stream ? call##Async(__VA_ARGS__, *stream) : call(__VA_ARGS__))

static void submit_copy(const struct action *action, const CUstream *stream)
{
    CUDA_MEMCPY3D box = describe_copy(action);
    CUDA_MEMCPY2D flat = flatten(action, &box);
    if (action->depth > 1)
        EITHER(cuMemcpy3D, &box);
    else if (action->height > 1)
        CHECK(stream ? cuMemcpy2DAsync(&flat, *stream) : cuMemcpy2DUnaligned(&flat));
    else if (one_in(&action->lane->dice, 3))
        EITHER(cuMemcpy, box.dstDevice, box.srcDevice, action->width);
    else if (is_on_host(action->to.memory))
        EITHER(cuMemcpyDtoH, box.dstHost, box.srcDevice, action->width);
    else if (is_on_host(action->from.memory))
        EITHER(cuMemcpyHtoD, box.dstDevice, box.srcHost, action->width);
    else
        EITHER(cuMemcpyDtoD, box.dstDevice, box.srcDevice, action->width);
}

static void submit_fill(const struct action *action, const CUstream *stream)
{
    CUdeviceptr to = address_of(action->lane, action->to);
    size_t count = action->width / action->value_bytes, pitch = action->to.pitch;
    size_t rows = action->height;
    if (action->value_bytes == 1 && rows == 1)
        EITHER(cuMemsetD8, to, (uint8_t)action->value, count);
    else if (action->value_bytes == 1)
        EITHER(cuMemsetD2D8, to, pitch, (uint8_t)action->value, count, rows);
    else if (action->value_bytes == 2 && rows == 1)
        EITHER(cuMemsetD16, to, (uint16_t)action->value, count);
    else if (action->value_bytes == 2)
        EITHER(cuMemsetD2D16, to, pitch, (uint16_t)action->value, count, rows);
    else if (rows == 1)
        EITHER(cuMemsetD32, to, action->value, count);
    else
        EITHER(cuMemsetD2D32, to, pitch, action->value, count, rows);
}

void submit(const struct action *action, CUstream stream)
{
    if (action->kind == ACTION_COPY)
        submit_copy(action, &stream);
    else if (action->kind == ACTION_FILL)
        submit_fill(action, &stream);
    else if (action->kind == ACTION_KERNEL)
        submit_kernel(action, stream);
    else
        CHECK(cuLaunchHostFunc(stream, run_callback, keep(action)));
}

static void CUDA_CB run_stream_callback(CUstream stream, CUresult status, void *action)
{
    (void)stream;
    check(status, "the work before a callback");
    run_callback(action);
}

static bool fills_one_word(const struct action *action)
{
    return action->kind == ACTION_FILL && action->value_bytes == 4 && action->width == 4 &&
           action->height == 1;
}

void perform(const struct action *action)
{
    struct lane *lane = action->lane;
    if (action->kind == ACTION_CALLBACK && one_in(&lane->dice, 3))
        CHECK(cuStreamAddCallback(stream_of(lane), run_stream_callback, keep(action), 0));
    else if (fills_one_word(action))
        CHECK(
            cuStreamWriteValue32(stream_of(lane), address_of(lane, action->to), action->value, 0));
    else
        submit(action, stream_of(lane));
    model_apply(action);
}

void perform_synchronously(const struct action *action)
{
    streams_use_legacy(action->lane);
    (action->kind == ACTION_COPY ? submit_copy : submit_fill)(action, NULL);
    model_apply(action);
}

static CUmemcpy3DOperand operand_of(struct lane *lane, struct place place)
{
    return (CUmemcpy3DOperand){.type = CU_MEMCPY_OPERAND_TYPE_POINTER,
                               .op.ptr = {.ptr = address_of(lane, place),
                                          .rowLength = place.pitch,
                                          .layerHeight = place.rows}};
}

void perform_batch(const struct action *copies, size_t count)
{
    struct lane *lane = copies->lane;
    CUDA_MEMCPY3D_BATCH_OP boxes[BUFFERS];
    CUdeviceptr to[BUFFERS], from[BUFFERS];
    size_t sizes[BUFFERS];
    bool has_boxes = false;
    for (size_t i = 0; i < count; i++) {
        const struct action *copy = &copies[i];
        boxes[i] = (CUDA_MEMCPY3D_BATCH_OP){.src = operand_of(lane, copy->from),
                                            .dst = operand_of(lane, copy->to),
                                            .extent = {copy->width, copy->height, copy->depth},
                                            .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
        to[i] = boxes[i].dst.op.ptr.ptr;
        from[i] = boxes[i].src.op.ptr.ptr;
        sizes[i] = copy->width;
        has_boxes |= copy->height > 1;
        model_apply(copy);
    }
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CHECK(has_boxes ? cuMemcpy3DBatchAsync(count, boxes, 0, stream_of(lane))
                    : cuMemcpyBatchAsync(to, from, sizes, count, &attributes, &(size_t){0}, 1,
                                         stream_of(lane)));
}
