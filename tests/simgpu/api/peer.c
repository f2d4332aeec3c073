/* Keeps the list of which context may reach which, and the regions' access in step with it. */
#include "tests/simgpu/api/peer.h"

#include "tests/simgpu/api/driver.h"
#include "tests/simgpu/base/report.h"

struct permit {
    const struct context *visitor, *owner;
};

static ARRAY(struct permit) permits;

void peer_admit(struct region *region)
{
    if (region->kind != REGION_ALLOCATED)
        return;
    unsigned devices = 1U << region->device;
    for (size_t i = 0; i < permits.count; i++)
        if (permits.items[i].owner == region->owner)
            devices |= 1U << permits.items[i].visitor->device;
    if (devices != region->readers)
        space_set_access(region, devices, devices);
}

static void review_regions(void)
{
    const struct range_table *table = space_regions();
    for (size_t i = 0; i < table->ranges.count; i++)
        peer_admit((struct region *)table->ranges.items[i]);
}

void peer_forget_context(const struct context *context)
{
    for (size_t i = permits.count; i-- > 0;)
        if (permits.items[i].visitor == context || permits.items[i].owner == context)
            permits.items[i] = permits.items[--permits.count];
    review_regions();
}

/* A change of access waits. *found is NULL if there is no such permit. */
static CUresult prepare_change(CUcontext peer, struct permit *wanted, struct permit **found)
{
    struct context *visitor, *owner;
    TRY(context_find(NULL, &visitor));
    TRY(peer ? context_find(peer, &owner) : CUDA_ERROR_INVALID_CONTEXT);
    TRY(stream_set_drain(&visitor->streams));
    *wanted = (struct permit){visitor, owner};
    *found = NULL;
    for (size_t i = 0; i < permits.count; i++)
        if (permits.items[i].visitor == visitor && permits.items[i].owner == owner)
            *found = &permits.items[i];
    return CUDA_SUCCESS;
}

CUresult api_peer_enable(CUcontext peer, unsigned flags)
{
    struct permit wanted, *found;
    TRY(valid_if(flags == 0));
    TRY(prepare_change(peer, &wanted, &found));
    if (wanted.visitor->device == wanted.owner->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (found)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    must(ARRAY_PUSH(&permits, wanted));
    review_regions();
    return CUDA_SUCCESS;
}

CUresult api_peer_disable(CUcontext peer)
{
    struct permit wanted, *found;
    TRY(prepare_change(peer, &wanted, &found));
    if (!found)
        return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    *found = permits.items[--permits.count];
    review_regions();
    return CUDA_SUCCESS;
}

CUresult api_device_can_access_peer(int *can_access, CUdevice device, CUdevice peer)
{
    TRY(device_check(device));
    TRY(device_check(peer));
    return ANSWER(can_access, device != peer);
}

CUresult api_peer_attribute(int *value, CUdevice_P2PAttribute attribute, CUdevice device,
                            CUdevice peer)
{
    int can_access;
    TRY(api_device_can_access_peer(&can_access, device, peer));
    if (!can_access)
        return CUDA_ERROR_INVALID_DEVICE;
    TRY(valid_if(attribute >= CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
                 attribute <= CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED));
    return ANSWER(value, attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED);
}
