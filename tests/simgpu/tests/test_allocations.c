/* Pools, advice, arrays, batches and pointer attributes. */
#include "tests/simgpu/tests/fixture.h"

TestSuite(allocations, .init = gpu_open, .timeout = 30);

static uint64_t pool_figure(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    uint64_t value;
    OK(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

Test(allocations, a_stream_gets_back_a_block_whose_free_is_still_queued)
{
    struct hold hold = hold_prepare();
    CUfunction fill = kernel("fill"), copy = kernel("copy");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr kept = zeroed_device_words(1), first, second, elsewhere;
    hold_start(&hold, stream);
    OK(cuMemAllocAsync(&first, 64, stream));
    OK(launch(fill, 1, 1, stream, first, 0, 7));
    OK(launch(copy, 1, 1, stream, kept, first, 0));
    OK(cuMemFreeAsync(first, stream));
    GIVES(INVALID_VALUE, cuMemFreeAsync(first, stream));
    OK(cuMemAllocAsync(&elsewhere, 64, NULL));
    OK(cuMemAllocAsync(&second, 64, stream));
    cr_assert(second == first && elsewhere != first);
    OK(cuMemsetD32Async(second, 8, 1, stream));
    hold_release(&hold);
    OK(cuCtxSynchronize());
    cr_assert(device_word(kept, 0) == 7 && device_word(second, 0) == 8);

    CUmemoryPool pool;
    OK(cuPointerGetAttribute(&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, second));
    OK(cuMemFree(second));
    cr_assert_eq(pool_figure(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 64);
    cr_assert_eq(pool_figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 128);
}

Test(allocations, pooled_memory_faults_before_its_stream_has_allocated_it)
{
    struct hold hold = hold_prepare();
    CUfunction fill = kernel("fill");
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr early;
    hold_start(&hold, stream);
    OK(cuMemAllocAsync(&early, 64, stream));
    OK(launch(fill, 1, 1, NULL, early, 0, 7));
    GIVES(ILLEGAL_ADDRESS, cuStreamSynchronize(NULL));
}

Test(allocations, a_pool_has_a_limit_and_its_blocks_outlive_it)
{
    CUmemoryPool pool;
    CUdeviceptr block;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = on_device.type,
                                                .location = on_device.location,
                                                .maxSize = MIB}));
    OK(cuDeviceSetMemPool(0, pool));
    OK(cuMemAllocAsync(&block, MIB, NULL));
    GIVES(OUT_OF_MEMORY, cuMemAllocAsync(&(CUdeviceptr){0}, 1, NULL));
    OK(cuMemPoolDestroy(pool));
    OK(cuMemsetD32(block, 3, 1));
    cr_assert_eq(device_word(block, 0), 3);
    OK(cuMemFreeAsync(block, NULL));
    OK(cuCtxSynchronize());
    GIVES(NOT_FOUND, cuMemGetAddressRange(NULL, NULL, block));
}

Test(allocations, mapped_memory_refuses_what_only_plain_allocations_offer)
{
    CUdeviceptr plain = zeroed_device_words(1), mapped;
    OK(cuMemAddressReserve(&mapped, 2 * MIB, 0, 0, 0));
    map_memory(mapped, 2 * MIB);
    unsigned flag = 1;
    CUipcMemHandle handle;
    OK(cuPointerSetAttribute(&flag, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, plain));
    GIVES(NOT_SUPPORTED, cuPointerSetAttribute(&flag, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, mapped));
    OK(cuIpcGetMemHandle(&handle, plain));
    GIVES(INVALID_VALUE, cuIpcGetMemHandle(&handle, mapped));
    const CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                              CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                              CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE};
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        OK(cuPointerGetAttribute(&flag, attributes[i], plain));
        cr_assert_eq(flag, 1);
        OK(cuPointerGetAttribute(&flag, attributes[i], mapped));
        cr_assert_eq(flag, 0);
    }
}

Test(allocations, advice_holds_for_a_range_only_if_it_holds_for_every_page)
{
    CUdeviceptr managed;
    int place;
    OK(cuMemAllocManaged(&managed, 2 * PAGE_BYTES, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAdvise(managed, 1, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, on_device.location));
    OK(cuMemRangeGetAttribute(&place, 4, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, managed,
                              PAGE_BYTES));
    cr_assert_eq(place, 0);
    OK(cuMemRangeGetAttribute(&place, 4, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, managed,
                              PAGE_BYTES + 1));
    cr_assert_eq(place, CU_DEVICE_INVALID);
    OK(cuMemPrefetchAsync(managed, 1, (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST}, 0, NULL));
    OK(cuMemRangeGetAttribute(&place, 4, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, managed,
                              1));
    cr_assert_eq(place, CU_DEVICE_CPU);
    GIVES(INVALID_VALUE,
          cuMemPrefetchAsync(zeroed_device_words(1), 4, on_device.location, 0, NULL));
    OK(cuMemFree(managed));
}

Test(allocations, an_array_keeps_rows_within_its_bounds)
{
    CUarray array;
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){3, 2, CU_AD_FORMAT_UNSIGNED_INT32, 1}));
    unsigned rows[] = {1, 2, 3, 4, 5, 6}, word;
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = rows,
                          .srcPitch = 12,
                          .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                          .dstArray = array,
                          .WidthInBytes = 12,
                          .Height = 2};
    OK(cuMemcpy2D(&copy));
    copy.dstY = 1;
    GIVES(INVALID_VALUE, cuMemcpy2D(&copy));
    OK(cuMemcpyAtoH(&word, array, 8, 4));
    cr_assert_eq(word, 3);

    CUstream stream = new_stream(0);
    CUDA_MEMCPY3D_BATCH_OP corner = {
        .src = {.type = CU_MEMCPY_OPERAND_TYPE_ARRAY, .op.array = {array, {1, 1, 0}}},
        .dst = {.type = CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = (CUdeviceptr)&word},
        .extent = {1, 1, 1},
        .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    OK(cuMemcpy3DBatchAsync(1, &corner, 0, stream));
    OK(cuStreamSynchronize(stream));
    cr_assert_eq(word, 5);

    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_ARRAY, .res.array = {array}}, answer;
    CUtexObject texture;
    OK(cuTexObjectCreate(&texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL));
    OK(cuTexObjectGetResourceDesc(&answer, texture));
    cr_assert_eq(answer.res.array.hArray, array);
    GIVES(INVALID_VALUE, cuSurfObjectCreate(&(CUsurfObject){0}, &resource));
    OK(cuArrayDestroy(array));
}

Test(allocations, a_batch_reads_each_source_as_late_as_it_may)
{
    struct hold hold = hold_prepare();
    CUstream stream = new_stream(0);
    CUdeviceptr words = zeroed_device_words(2);
    unsigned sources[] = {1, 1};
    CUdeviceptr to[] = {words, words + 4},
                from[] = {(CUdeviceptr)&sources[0], (CUdeviceptr)&sources[1]};
    CUmemcpyAttributes orders[] = {{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL},
                                   {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_ANY}};
    size_t sizes[] = {4, 4}, firsts[] = {0, 1};
    GIVES(INVALID_VALUE, cuMemcpyBatchAsync(to, from, sizes, 2, orders, firsts, 2, NULL));
    hold_start(&hold, stream);
    OK(cuMemcpyBatchAsync(to, from, sizes, 2, orders, firsts, 2, stream));
    sources[0] = sources[1] = 2;
    hold_release(&hold);
    cr_assert(device_word(words, 0) == 1 && device_word(words, 1) == 2);
}
