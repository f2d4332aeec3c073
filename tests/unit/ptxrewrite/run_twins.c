/* run_twins ORIGINAL ANSWER TWINS: runs each kernel of `pkft-ptx twin`'s answer, and its twin, on
 * zeroed pages and fresh variables. Fails unless they leave the same bytes, and the twin marks
 * exactly the pages that the software GPU's trace says it wrote. */
#include <cuda.h>
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/array.h"
#include "common/util.h"
#include "ptxrewrite/variables.h"
#include "tests/unit/ptxrewrite/run_twins.h"

enum {
    DATA_BYTES = RUN_PAGES * PAGE_BYTES,
    CARD_COUNT = 1 << RUN_CARD_BITS,
    CLEAN = 0xff,
    THREADS = 32,
};

static void *library;
static CUdeviceptr pages, cards;
static CUfunction fence;
static FILE *trace;

/* The pages, then each variable. */
struct area {
    CUdeviceptr address;
    size_t bytes;
    uint8_t *initial, *expected, *result;
};

static ARRAY(struct area) areas;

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

static void add_area(CUdeviceptr address, size_t bytes)
{
    uint8_t *copies = malloc(3 * bytes);
    if (!copies || ARRAY_PUSH(&areas, (struct area){address, bytes, copies, copies + bytes,
                                                    copies + 2 * bytes}) < 0)
        errx(EXIT_FAILURE, "out of memory");
    CALL(cuMemcpyDtoH, copies, address, bytes);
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
    CALL(cuMemsetD8, pages, 0, DATA_BYTES);
    add_area(pages, DATA_BYTES);
    cards = map_at(RUN_CARDS_ADDRESS, CARD_COUNT);

    CUmodule module;
    CALL(cuModuleLoadData, &module,
         ".version 8.0\n.target sm_80\n.address_size 64\n.entry " RUN_FENCE "() { ret; }");
    CALL(cuModuleGetFunction, &fence, module, RUN_FENCE);
    const char *path = getenv("SIMGPU_TRACE");
    trace = path ? fopen(path, "r") : NULL;
    if (!trace)
        errx(EXIT_FAILURE, "run this under pkft-sim --trace FILE --snapshot-at " RUN_FENCE);
}

/* The second field of the next line of this kind, or NULL. */
static const char *next_name(FILE *answer, const char *kind)
{
    static char line[1024];
    while (fgets(line, sizeof line, answer) && strncmp(line, "ptx\t", strlen("ptx\t")) != 0) {
        char *rest = line;
        if (strcmp(strsep(&rest, "\t"), kind) == 0)
            return strsep(&rest, "\t");
    }
    rewind(answer);
    return NULL;
}

static void share_variables(FILE *answer, CUmodule originals, CUmodule twins)
{
    for (const char *name; (name = next_name(answer, "variable"));) {
        CUdeviceptr address, table;
        size_t bytes;
        CALL(cuModuleGetGlobal, &address, &bytes, originals, name);
        CALL(cuModuleGetGlobal, &table, NULL, twins, VARIABLES_TABLE_NAME);
        CALL(cuMemcpyHtoD, table + (areas.count - 1) * sizeof address, &address, sizeof address);
        add_area(address, bytes);
    }
}

static void reset_memory(void)
{
    for (const struct area *area = areas.items; area < areas.items + areas.count; area++)
        CALL(cuMemcpyHtoD, area->address, area->initial, area->bytes);
    CALL(cuMemsetD8, cards, CLEAN, CARD_COUNT);
}

static void run_kernel(CUmodule module, const char *name)
{
    CUfunction function;
    void *arguments[] = {&pages};
    CALL(cuModuleGetFunction, &function, module, name);
    CALL(cuLaunchKernel, function, 1, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL);
}

/* Sets the cards of the pages written since the last call, as marks would. Returns their number. */
static unsigned find_written_pages(uint8_t *due)
{
    CALL(cuLaunchKernel, fence, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    CALL(cuStreamSynchronize, NULL);
    memset(due, CLEAN, CARD_COUNT);
    clearerr(trace);
    unsigned count = 0;
    for (char line[256]; fgets(line, sizeof line, trace);) {
        if (strstr(line, " snapshot-end "))
            return count;
        const char *page = strstr(line, " page ");
        uint64_t address = page ? strtoull(page + strlen(" page "), NULL, 16) : 0;
        if (page && address != cards) {
            due[address / PAGE_BYTES % CARD_COUNT] = 0;
            count++;
        }
    }
    errx(EXIT_FAILURE, "the trace lacks a snapshot");
}

static void compare_marks(const char *name, const uint8_t *due)
{
    static uint8_t marks[CARD_COUNT];
    CALL(cuMemcpyDtoH, marks, cards, CARD_COUNT);
    unsigned extra = 0;
    for (size_t card = 0; card < CARD_COUNT; card++) {
        if (due[card] == 0 && marks[card] != 0)
            errx(EXIT_FAILURE, "%s: a page is written and not marked", name);
        extra += due[card] != marks[card];
    }
    /* One word of shared memory, and one of local memory. */
    if (extra > (strncmp(name, RUN_MIXED_PREFIX, strlen(RUN_MIXED_PREFIX)) == 0 ? 2 : 0))
        errx(EXIT_FAILURE, "%s: a page is marked and not written", name);
}

/* Returns how many pages it wrote. */
static unsigned check_kernel(CUmodule originals, CUmodule twins, const char *name)
{
    static uint8_t due[CARD_COUNT];
    reset_memory();
    run_kernel(originals, name);
    for (const struct area *area = areas.items; area < areas.items + areas.count; area++)
        CALL(cuMemcpyDtoH, area->expected, area->address, area->bytes);

    reset_memory();
    find_written_pages(due);
    run_kernel(twins, name);
    unsigned written = find_written_pages(due);
    for (const struct area *area = areas.items; area < areas.items + areas.count; area++) {
        CALL(cuMemcpyDtoH, area->result, area->address, area->bytes);
        if (memcmp(area->expected, area->result, area->bytes) != 0)
            errx(EXIT_FAILURE, "%s: the twin computes something else", name);
    }
    compare_marks(name, due);
    return written;
}

int main(int argc, char **argv)
{
    FILE *answer = argc == 4 ? fopen(argv[2], "r") : NULL;
    if (!answer)
        errx(EXIT_FAILURE, "usage: run_twins ORIGINAL ANSWER TWINS");
    CUmodule originals, twins;
    start();
    CALL(cuModuleLoad, &originals, argv[1]);
    CALL(cuModuleLoad, &twins, argv[3]);
    share_variables(answer, originals, twins);
    for (const char *name; (name = next_name(answer, "kernel"));)
        printf("%s %u\n", name, check_kernel(originals, twins, name));
    CALL(cuDevicePrimaryCtxRelease, 0);
    fclose(answer);
    return EXIT_SUCCESS;
}
