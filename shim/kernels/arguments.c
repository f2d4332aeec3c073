/* Packs the arguments as the kernel sees them, then looks at each aligned word for an address. */
#include "shim/kernels/arguments.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/checksum.h"
#include "common/util.h"
#include "shim/memory/zones.h"

enum {
    MAX_ARGUMENT_BYTES = 32768,
    MAX_BYTES_ON_STACK = 4096
};

/* Where Linux puts a position-independent program, its heap, its mappings and its stack. */
#define HOST_ADDRESSES_START UINT64_C(0x550000000000)
#define HOST_ADDRESSES_END UINT64_C(0x800000000000)

static void pack_extra(char *packed, void **extra, size_t limit)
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

/* The usual sizes are copied without a call. */
static void copy_parameter(char *to, const void *from, size_t bytes)
{
    if (bytes == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else if (bytes == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else
        memcpy(to, from, bytes);
}

static inline void pack(char *restrict packed, size_t bytes, const struct layout *parameters,
                        struct arguments arguments)
{
    memset(packed, 0, bytes);
    if (!arguments.pointers) {
        if (arguments.extra)
            pack_extra(packed, arguments.extra, bytes);
        return;
    }
    const struct range *parameter = parameters->items;
    for (void **from = arguments.pointers, **end = from + parameters->count; from < end;
         from++, parameter++)
        if (*from && parameter->end <= bytes)
            copy_parameter(packed + parameter->start, *from, parameter->end - parameter->start);
}

static bool is_host_address(uint64_t word)
{
    unsigned char resident;
    return word >= HOST_ADDRESSES_START && word < HOST_ADDRESSES_END &&
           mincore((void *)round_down(word, PAGE_BYTES), 1, &resident) == 0;
}

struct registries {
    const struct extents *extents;
    const struct pinned *pinned;
};

/* False if a word must be looked up, and `registries` is NULL. */
static inline __attribute__((always_inline)) bool summarise(const struct kernel *kernel,
                                                            char *restrict packed, size_t bytes,
                                                            const struct registries *registries,
                                                            struct arguments_summary *summary)
{
    for (size_t i = 0; i < kernel->read.count && kernel->read.items[i].end <= bytes; i++) {
        struct range read = kernel->read.items[i];
        for (uint64_t at = (read.start + 7) / 8 * 8, word; at + 8 <= read.end; at += 8) {
            memcpy(&word, packed + at, sizeof word);
            uint64_t stable = word;
            if (zones_may_hold(word)) {
                if (!registries)
                    return false;
                summary->has_pinned_address |= pinned_find(registries->pinned, word) != NULL;
                stable = extents_stable_address(registries->extents, word);
            }
            if (stable == word && is_host_address(word))
                stable = HOST_ADDRESSES_START;
            if (stable != word)
                memcpy(packed + at, &stable, sizeof stable);
        }
        summary->digest = checksum(packed + read.start, read.end - read.start, summary->digest);
    }
    return true;
}

char *arguments_pack(const struct kernel *kernel, struct arguments arguments, size_t *bytes)
{
    /* Too large for the stacks of some programs' threads. */
    static char packed[MAX_ARGUMENT_BYTES];
    *bytes = min_u64(kernel->argument_bytes, sizeof packed);
    pack(packed, *bytes, &kernel->parameters, arguments);
    return packed;
}

char *arguments_copy(const struct kernel *kernel, struct arguments arguments)
{
    char *packed = malloc(kernel->argument_bytes + 1);
    if (packed)
        pack(packed, kernel->argument_bytes, &kernel->parameters, arguments);
    return packed;
}

struct arguments_summary arguments_summarise(const struct kernel *kernel,
                                             struct arguments arguments,
                                             const struct extents *extents,
                                             const struct pinned *pinned)
{
    struct arguments_summary summary = {0};
    size_t bytes;
    char *packed = arguments_pack(kernel, arguments, &bytes);
    summarise(kernel, packed, bytes, &(struct registries){extents, pinned}, &summary);
    return summary;
}

bool arguments_digest_alone(const struct kernel *kernel, struct arguments arguments,
                            uint64_t *digest)
{
    char packed[MAX_BYTES_ON_STACK];
    struct arguments_summary summary = {0};
    size_t bytes = kernel->argument_bytes;
    if (bytes > sizeof packed)
        return false;
    pack(packed, bytes, &kernel->parameters, arguments);
    bool is_whole = summarise(kernel, packed, bytes, NULL, &summary);
    *digest = summary.digest;
    return is_whole;
}
