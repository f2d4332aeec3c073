/* run_twins ORIGINAL TWINS KERNEL...: runs each kernel and its twin on zeroed pages, through the
 * Driver API. Fails unless they leave the same bytes and the twin marks exactly the changed pages.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/unit/ptxrewrite/run_twins.h"

enum {
    DATA_BYTES = RUN_PAGES * PAGE_BYTES,
    CARD_COUNT = 1 << RUN_CARD_BITS,
    CLEAN = 0xff,
    THREADS = 32,
};

static void *library;
static CUdeviceptr pages, cards;

static void *find(const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        errx(EXIT_FAILURE, "the driver lacks %s", name);
    return function;
}

static void require(CUresult result, const char *name)
{
    if (result != CUDA_SUCCESS)
        errx(EXIT_FAILURE, "%s gave error %d", name, result);
}

/* The extra level lets cuda.h turn a name into that of its current version. */
#define QUOTE(name) #name
#define CALL(name, ...) require(((__typeof__(name) *)find(QUOTE(name)))(__VA_ARGS__), #name)

static CUdeviceptr map_at(CUdeviceptr address, size_t bytes)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr reserved;
    size_t unit;
    CALL(cuMemGetAllocationGranularity, &unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    bytes = round_up(bytes, unit);
    CALL(cuMemAddressReserve, &reserved, bytes, 0, address, 0);
    if (reserved != address)
        errx(EXIT_FAILURE, "the address %#llx is taken", address);
    CALL(cuMemCreate, &memory, bytes, &properties, 0);
    CALL(cuMemMap, address, bytes, 0, memory, 0);
    CALL(cuMemSetAccess, address, bytes, &access, 1);
    return address;
}

static void start(void)
{
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        errx(EXIT_FAILURE, "%s", dlerror());
    CUcontext context;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuMemAlloc, &pages, DATA_BYTES + PAGE_BYTES);
    pages = round_up(pages, PAGE_BYTES);
    cards = map_at(RUN_CARDS_ADDRESS, CARD_COUNT);
}

static void run_kernel(CUmodule module, const char *name, uint8_t *result)
{
    CUfunction function;
    void *arguments[] = {&pages};
    CALL(cuModuleGetFunction, &function, module, name);
    CALL(cuMemsetD8, pages, 0, DATA_BYTES);
    CALL(cuMemsetD8, cards, CLEAN, CARD_COUNT);
    CALL(cuLaunchKernel, function, 1, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL);
    CALL(cuMemcpyDtoH, result, pages, DATA_BYTES);
}

/* Returns how many pages changed. */
static unsigned check_kernel(CUmodule originals, CUmodule twins, const char *name)
{
    static const uint8_t zeros[PAGE_BYTES];
    static uint8_t expected[DATA_BYTES], result[DATA_BYTES], due[CARD_COUNT], marks[CARD_COUNT];
    run_kernel(originals, name, expected);
    run_kernel(twins, name, result);
    CALL(cuMemcpyDtoH, marks, cards, CARD_COUNT);
    if (memcmp(expected, result, DATA_BYTES) != 0)
        errx(EXIT_FAILURE, "%s: the twin computes something else", name);

    unsigned changed = 0;
    memset(due, CLEAN, sizeof due);
    for (size_t page = 0; page < RUN_PAGES; page++) {
        if (memcmp(result + page * PAGE_BYTES, zeros, PAGE_BYTES) == 0)
            continue;
        size_t card = (pages / PAGE_BYTES + page) % CARD_COUNT;
        if (marks[card] != 0)
            errx(EXIT_FAILURE, "%s: page %zu changed and is not marked", name, page);
        due[card] = 0;
        changed++;
    }
    if (memcmp(due, marks, CARD_COUNT) != 0)
        errx(EXIT_FAILURE, "%s: a page is marked and did not change", name);
    return changed;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(EXIT_FAILURE, "usage: run_twins ORIGINAL TWINS KERNEL...");
    CUmodule originals, twins;
    start();
    CALL(cuModuleLoad, &originals, argv[1]);
    CALL(cuModuleLoad, &twins, argv[2]);
    for (int i = 3; i < argc; i++)
        printf("%s %u\n", argv[i], check_kernel(originals, twins, argv[i]));
    CALL(cuDevicePrimaryCtxRelease, 0);
    return EXIT_SUCCESS;
}
