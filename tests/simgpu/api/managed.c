/* Advice on managed memory, and prefetching. The memory never moves, so both are only remembered.
 */
#include "tests/simgpu/api/memory.h"

#include <stdlib.h>

#include "common/util.h"
#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/base/report.h"

/* Of one page. Places are devices, CU_DEVICE_CPU or CU_DEVICE_INVALID. */
struct advice {
    int is_read_mostly, preferred, prefetched;
    unsigned users; /* see user_bit() */
};

struct pages {
    struct advice *first, *end;
};

static unsigned user_bit(CUdevice place)
{
    return 1U << (place - CU_DEVICE_CPU);
}

static CUresult find_pages(CUdeviceptr address, size_t bytes, struct pages *pages)
{
    struct region *region = space_find(address, 1);
    TRY(valid_if(region && region->kind == REGION_MANAGED && bytes > 0 &&
                 range_holds(&region->range, address, bytes)));
    if (!region->details) {
        size_t count = divide_up(region->range.bytes, PAGE_BYTES);
        struct advice *all = region->details = must_allocate(count * sizeof *all);
        region->release_details = free;
        for (size_t i = 0; i < count; i++)
            all[i].preferred = all[i].prefetched = CU_DEVICE_INVALID;
    }
    struct advice *all = region->details;
    uint64_t offset = address - region->range.start;
    *pages = (struct pages){all + offset / PAGE_BYTES, all + divide_up(offset + bytes, PAGE_BYTES)};
    return CUDA_SUCCESS;
}

static CUresult check_place(CUdevice place)
{
    if (place < CU_DEVICE_CPU)
        return CUDA_ERROR_INVALID_DEVICE;
    return place == CU_DEVICE_CPU ? CUDA_SUCCESS : device_check(place);
}

static CUdevice place_of(CUmemLocation location)
{
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return location.id >= 0 ? location.id : CU_DEVICE_INVALID;
    return location.type == CU_MEM_LOCATION_TYPE_INVALID ? CU_DEVICE_INVALID : CU_DEVICE_CPU;
}

CUresult api_advise_v1(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice place)
{
    struct pages pages;
    TRY(find_pages(address, bytes, &pages));
    TRY(valid_if(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY &&
                 advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY));
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY)
        TRY(check_place(place));
    for (struct advice *page = pages.first; page < pages.end; page++) {
        if (advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY)
            page->is_read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
        else if (advice <= CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION)
            page->preferred =
                advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION ? place : CU_DEVICE_INVALID;
        else if (advice == CU_MEM_ADVISE_SET_ACCESSED_BY)
            page->users |= user_bit(place);
        else
            page->users &= ~user_bit(place);
    }
    return CUDA_SUCCESS;
}

CUresult api_advise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUmemLocation location)
{
    return api_advise_v1(address, bytes, advice, place_of(location));
}

CUresult api_prefetch_v1(CUdeviceptr address, size_t bytes, CUdevice place, CUstream handle)
{
    struct stream *stream;
    struct pages pages;
    TRY(stream_find_uncaptured(handle, &stream));
    TRY(find_pages(address, bytes, &pages));
    TRY(check_place(place));
    for (struct advice *page = pages.first; page < pages.end; page++)
        page->prefetched = place;
    stream_submit(stream, work_new(WORK_MARK));
    return CUDA_SUCCESS;
}

CUresult api_prefetch(CUdeviceptr address, size_t bytes, CUmemLocation location, unsigned flags,
                      CUstream stream)
{
    TRY(valid_if(flags == 0));
    return api_prefetch_v1(address, bytes, place_of(location), stream);
}

/* Host and devices may use managed memory together, so its attachment changes nothing. */
CUresult api_attach(CUstream handle, CUdeviceptr address, size_t bytes, unsigned flags)
{
    struct stream *stream;
    TRY(stream_find_uncaptured(handle, &stream));
    const struct region *region = allocation_find(address);
    TRY(valid_if(region && region->kind == REGION_MANAGED &&
                 (bytes == 0 || bytes == region->range.bytes)));
    return valid_if(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
                    (flags == CU_MEM_ATTACH_SINGLE && stream != stream->set->legacy));
}

/* What holds for every page. */
static struct advice find_agreement(struct pages pages)
{
    struct advice agreed = *pages.first;
    for (const struct advice *page = pages.first; page < pages.end; page++) {
        agreed.is_read_mostly &= page->is_read_mostly;
        agreed.users &= page->users;
        if (agreed.preferred != page->preferred)
            agreed.preferred = CU_DEVICE_INVALID;
        if (agreed.prefetched != page->prefetched)
            agreed.prefetched = CU_DEVICE_INVALID;
    }
    return agreed;
}

static int location_type(CUdevice place)
{
    if (place == CU_DEVICE_INVALID)
        return CU_MEM_LOCATION_TYPE_INVALID;
    return place == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE;
}

static CUresult list_users(unsigned users, int *places, size_t capacity)
{
    size_t count = 0;
    for (CUdevice place = CU_DEVICE_CPU; place < MAX_DEVICES && count < capacity; place++)
        if (users & user_bit(place))
            places[count++] = place;
    while (count < capacity)
        places[count++] = CU_DEVICE_INVALID;
    return CUDA_SUCCESS;
}

CUresult api_range_attribute(void *answer, size_t answer_bytes, CUmem_range_attribute attribute,
                             CUdeviceptr address, size_t bytes)
{
    struct pages pages;
    TRY(find_pages(address, bytes, &pages));
    TRY(valid_if(answer && answer_bytes > 0 && answer_bytes % sizeof(int) == 0));
    struct advice agreed = find_agreement(pages);
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY)
        return list_users(agreed.users, answer, answer_bytes / sizeof(int));
    const int values[] = {
        [CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY] = agreed.is_read_mostly,
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION] = agreed.preferred,
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE] = location_type(agreed.preferred),
        [CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID] = agreed.preferred,
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION] = agreed.prefetched,
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE] = location_type(agreed.prefetched),
        [CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID] = agreed.prefetched,
    };
    TRY(valid_if(answer_bytes == sizeof(int) && attribute > 0 && attribute < COUNT_OF(values)));
    return ANSWER((int *)answer, values[attribute]);
}

CUresult api_range_attributes(void **answers, size_t *answer_bytes,
                              CUmem_range_attribute *attributes, size_t count, CUdeviceptr address,
                              size_t bytes)
{
    TRY(valid_if(answers && answer_bytes && attributes));
    for (size_t i = 0; i < count; i++)
        TRY(api_range_attribute(answers[i], answer_bytes[i], attributes[i], address, bytes));
    return CUDA_SUCCESS;
}
