/* Packs the arguments as the kernel sees them, then looks at each aligned word for an address. */
#include "shim/kernels/arguments.h"

#include <string.h>
#include <sys/mman.h>

#include "common/checksum.h"
#include "common/util.h"

enum {
    MAX_ARGUMENT_BYTES = 32768
};

/* Where Linux puts a position-independent program, its heap, its mappings and its stack. */
#define HOST_ADDRESSES_START UINT64_C(0x550000000000)
#define HOST_ADDRESSES_END UINT64_C(0x800000000000)

/* Too large for the stacks of some programs' threads. Callers are serialised. */
static char packed[MAX_ARGUMENT_BYTES];

static void pack_extra(void **extra, size_t limit)
{
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER || extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE;
         extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else
            size = extra[1];
    if (buffer && size)
        memcpy(packed, buffer, min_u64(*size, limit));
}

static size_t pack(const struct layout *parameters, struct arguments arguments)
{
    size_t bytes = 0;
    for (size_t i = 0; i < parameters->count; i++)
        bytes = max_u64(bytes, min_u64(parameters->items[i].end, sizeof packed));
    memset(packed, 0, bytes);

    if (!arguments.pointers && arguments.extra)
        pack_extra(arguments.extra, bytes);
    for (size_t i = 0; arguments.pointers && i < parameters->count; i++) {
        struct range parameter = parameters->items[i];
        if (arguments.pointers[i] && parameter.end <= bytes)
            memcpy(packed + parameter.start, arguments.pointers[i],
                   parameter.end - parameter.start);
    }
    return bytes;
}

static bool is_host_address(uint64_t word)
{
    unsigned char resident;
    return word >= HOST_ADDRESSES_START && word < HOST_ADDRESSES_END &&
           mincore((void *)round_down(word, PAGE_BYTES), 1, &resident) == 0;
}

struct arguments_summary arguments_summarise(const struct kernel *kernel,
                                             struct arguments arguments,
                                             const struct extents *extents,
                                             const struct pinned *pinned)
{
    struct arguments_summary summary = {0};
    size_t bytes = pack(&kernel->parameters, arguments);

    for (size_t i = 0; i < kernel->read.count && kernel->read.items[i].end <= bytes; i++) {
        struct range read = kernel->read.items[i];
        for (uint64_t at = round_up(read.start, 8), word; at + 8 <= read.end; at += 8) {
            memcpy(&word, packed + at, sizeof word);
            summary.has_pinned_address |= pinned_find(pinned, word) != NULL;
            uint64_t stable = extents_stable_address(extents, word);
            if (stable == word && is_host_address(word))
                stable = HOST_ADDRESSES_START;
            memcpy(packed + at, &stable, sizeof stable);
        }
        summary.digest = checksum(packed + read.start, read.end - read.start, summary.digest);
    }
    return summary;
}
