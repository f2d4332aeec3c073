/* The trace and its snapshots. */
#include "tests/simgpu/tests/fixture.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/checksum.h"

static char trace_path[] = "/tmp/simgpu-trace-XXXXXX";
static struct buffer text;

static void choose_trace(void)
{
    close(mkstemp(trace_path));
    setenv("SIMGPU_TRACE", trace_path, 1);
}

static void remove_trace(void)
{
    unlink(trace_path);
    buffer_release(&text);
}

TestSuite(trace, .init = choose_trace, .fini = remove_trace, .timeout = 30);

static const char *read_trace(void)
{
    buffer_release(&text);
    cr_assert_eq(buffer_read_file(&text, trace_path), 0);
    return text.bytes;
}

/* Returns what follows the first line from `at` on that starts so, after this process's id. */
__attribute__((format(printf, 2, 3))) static const char *skip_past(const char *at,
                                                                   const char *format, ...)
{
    char line[256];
    int used = snprintf(line, sizeof line, "%d ", (int)getpid());
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + used, sizeof line - (size_t)used, format, arguments);
    va_end(arguments);
    const char *found = strstr(at, line);
    cr_assert(found, "no '%s' in:\n%.2000s", line, at);
    return found + strlen(line);
}

Test(trace, events_appear_in_the_order_of_execution)
{
    gpu_open();
    CUdeviceptr words = zeroed_device_words(128);
    OK(cuMemcpyHtoD(words + 4, "abc", 3));
    OK(launch(kernel("copy"), 2, 32, NULL, words, words + 256, 0));

    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemsetNode(&node, graph, NULL, 0, &(CUDA_MEMSET_NODE_PARAMS){words, 0, 0, 2, 5, 1},
                            test_context));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    device_word(words, 0);

    const char *at = skip_past(read_trace(), "memset %llx 512\n", words);
    at = skip_past(at, "copy %llx 3\n", words + 4);
    at = skip_past(skip_past(at, "start copy 2,1,1 32,1,1\n"), "end copy ");
    char *rest;
    cr_assert_gt(strtoull(at, &rest, 10), 0);
    cr_assert_eq(strtoull(rest, &rest, 10), 256);
    at = skip_past(skip_past(rest, "graph 1\n"), "memset %llx 10\n", words);
    cr_assert_str_empty(at, "a download writes no device memory");
}

Test(trace, it_names_a_change_of_device_and_can_list_all_memory)
{
    setenv("SIMGPU_DEVICES", "2", 1);
    setenv("SIMGPU_SNAPSHOT_AT", "fill", 1);
    setenv("SIMGPU_TRACE_REGIONS", "1", 1);
    gpu_open();
    CUdeviceptr near = zeroed_device_words(1);
    cr_assert_null(strstr(read_trace(), "device"));
    OK(cuCtxCreate(&(CUcontext){0}, NULL, 0, 1));
    CUdeviceptr far = zeroed_device_words(2);
    OK(cuCtxPopCurrent(NULL));
    OK(launch(kernel("fill"), 1, 1, NULL, near, 0, 0));
    OK(cuCtxSynchronize());

    const char *at = skip_past(skip_past(read_trace(), "device 1\n"), "memset %llx 8\n", far);
    at = skip_past(at, "region %llx 8 1 allocated\n", far);
    skip_past(skip_past(at, "device 0\n"), "start fill");
}

static void die_during_a_kernel(void)
{
    gpu_open();
    struct hold hold = hold_prepare();
    hold_start(&hold, NULL);
    raise(SIGKILL);
}

Test(trace, it_survives_sigkill)
{
    cr_assert_eq(WTERMSIG(run_in_child(die_during_a_kernel, &text)), SIGKILL);
    cr_assert(strstr(read_trace(), " start hold ") && !strstr(text.bytes, " end "));
}

static const char *skip_page(const char *at, CUdeviceptr address)
{
    char page[PAGE_BYTES];
    OK(cuMemcpyDtoH(page, address, sizeof page));
    return skip_past(at, "page %llx %016" PRIx64 "\n", address, checksum(page, sizeof page, 0));
}

static size_t count_lines(const char *from, const char *to)
{
    size_t count = 0;
    for (; from < to; from++)
        count += *from == '\n';
    return count;
}

static void take_snapshot(void)
{
    OK(launch(kernel("append"), 1, 1, NULL, (CUdeviceptr)zeroed_host_words(2), 0, 0));
    OK(cuCtxSynchronize());
}

Test(trace, a_snapshot_lists_exactly_the_pages_that_were_mapped_or_written)
{
    setenv("SIMGPU_SNAPSHOT_AT", "append", 1);
    gpu_open();
    take_snapshot();
    CUdeviceptr base, alias;
    CUmemGenericAllocationHandle physical;
    OK(cuMemAddressReserve(&base, 4 * MIB, 0, 0, 0));
    alias = base + 2 * MIB;
    OK(cuMemCreate(&physical, 2 * MIB, &on_device, 0));
    OK(cuMemMap(base, 2 * MIB, 0, physical, 0));
    OK(cuMemMap(alias, 2 * MIB, 0, physical, 0));
    OK(allow(base, 4 * MIB, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    take_snapshot();
    OK(launch(kernel("fill"), 1, 2, NULL, base + 3 * PAGE_BYTES - 4, 0, 1));
    OK(cuMemsetD8(base + 8 * PAGE_BYTES - 1, 1, 1));
    OK(cuMemcpyDtoD(base + 9 * PAGE_BYTES, base, PAGE_BYTES));
    take_snapshot();

    const char *start = skip_past(read_trace(), "snapshot 2\n");
    cr_assert_eq(count_lines(start, skip_past(start, "snapshot-end 2")), 4 * MIB / PAGE_BYTES);
    skip_page(start, base + 100 * PAGE_BYTES);

    const char *at = start = skip_past(start, "snapshot 3\n");
    static const unsigned pages[] = {2, 3, 7, 9, 514, 515, 519, 521};
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        at = skip_page(at, base + pages[i] * PAGE_BYTES);
    cr_assert_eq(count_lines(start, skip_past(at, "snapshot-end 3")), COUNT_OF(pages));
    skip_past(at, "start append ");
}
