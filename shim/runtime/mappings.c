/* The driver does all the work here. pkft steers reservations to addresses that a later run can
 * have too, and makes an extent of each mapping once its own GPU may write it. */
#include "shim/runtime/mappings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "shim/memory/ipc.h"
#include "shim/objects/threads.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/taping.h"

struct physical {
    CUmemGenericAllocationHandle handle;
    CUdevice device;
    uint64_t bytes;
    unsigned references, mappings, extents;
    bool has_contents;
};

static struct ranges reserved;
static struct map physicals; /* by handle */
static struct map mappings;  /* by address, the struct physical */

bool mappings_hide_memory(void)
{
    const struct physical *memory;
    for (size_t cursor = 0; (memory = map_next(&physicals, &cursor));)
        if (memory->has_contents && !memory->extents)
            return true;
    return false;
}

static uint64_t free_address(uint64_t bytes, uint64_t alignment)
{
    alignment = max_u64(alignment, GRANULE_BYTES);
    return round_up(
        ranges_find_gap(&reserved, RESERVATIONS_START, bytes + alignment - GRANULE_BYTES),
        alignment);
}

static bool reserve_applies(struct call *call)
{
    return call->memory.given && call->memory.bytes &&
           call->memory.bytes < RESERVATIONS_END - RESERVATIONS_START &&
           call->memory.alignment < ARENA_WINDOW_BYTES;
}

static struct range reservation_of(const struct call *call)
{
    return (struct range){call->memory.address,
                          call->memory.address + round_up(call->memory.bytes, GRANULE_BYTES)};
}

/* The addresses may be ones that another thread has yet to free. */
static void reserve_as_taped(struct call *call)
{
    memcpy(&call->memory.address, taping_answer(call, sizeof(uint64_t)), sizeof(uint64_t));
    while (ranges_overlap(&reserved, reservation_of(call)))
        restore_await_others(call);
}

/* The program's own hint is kept only if it continues one of these reservations. */
static bool before_reserve(struct call *call)
{
    struct range hinted = reservation_of(call);
    call->entry.shape = call->entry.size = call->memory.bytes;
    if (taping_match(call) && succeeded(call))
        reserve_as_taped(call);
    else if (hinted.start < RESERVATIONS_START || hinted.end > RESERVATIONS_END ||
             ranges_overlap(&reserved, hinted))
        call->memory.address = free_address(hinted.end - hinted.start, call->memory.alignment);
    keep_protection_if_stored(ranges_add(&reserved, reservation_of(call)));
    return true;
}

static void after_reserve(struct call *call)
{
    call->entry.address = call->memory.address;
    call->entry.data = succeeded(call) ? TAPE_CLAIM : 0;
    if (!succeeded(call))
        ranges_remove(&reserved, reservation_of(call));
    else if (*call->memory.given != call->memory.address)
        lose_protection(-ENOTSUP, "the addresses from %#" PRIx64 " are already in use",
                        (uint64_t)call->memory.address);
    else
        taping_put_answer(call, &call->memory.address, sizeof(uint64_t));
}

static void after_unreserve(struct call *call)
{
    if (succeeded(call))
        ranges_remove(&reserved, reservation_of(call));
    runtime_notify();
}

const struct call_kind reserve_call = {.flags = CALL_TAPED,
                                       .applies = reserve_applies,
                                       .before = before_reserve,
                                       .after = after_reserve};
const struct call_kind unreserve_call = {.after = after_unreserve};

static void forget_if_unused(struct physical *memory)
{
    if (memory->references || memory->mappings)
        return;
    if (map_get(&physicals, memory->handle) == memory)
        map_remove(&physicals, memory->handle);
    free(memory);
}

static void after_create(struct call *call)
{
    if (!succeeded(call) || call->physical.location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return;
    struct physical *memory = malloc(sizeof *memory);
    if (!memory || map_put(&physicals, *call->physical.given, memory) < 0) {
        free(memory);
        keep_protection_if_stored(-ENOMEM);
        return;
    }
    *memory = (struct physical){*call->physical.given, call->physical.location.id,
                                call->physical.bytes, .references = 1};
}

/* Libraries ask this to learn whether the program has mapped a buffer by itself. */
static bool before_retain(struct call *call)
{
    call->result = CUDA_ERROR_INVALID_VALUE;
    return !is_arena_address(call->physical.address) &&
           !ipc_find_opened(call->physical.address).end;
}

static void after_retain(struct call *call)
{
    struct physical *memory = succeeded(call) ? map_get(&physicals, *call->physical.given) : NULL;
    if (memory)
        memory->references++;
}

/* Before the driver's call, after which another thread could be given the same handle. */
static bool before_release(struct call *call)
{
    struct physical *memory = map_get(&physicals, call->physical.handle);
    if (memory && memory->references) {
        memory->references--;
        forget_if_unused(memory);
    }
    return true;
}

const struct call_kind physical_create_call = {.after = after_create};
const struct call_kind physical_retain_call = {
    .flags = CALL_ALWAYS, .before = before_retain, .after = after_retain};
const struct call_kind physical_release_call = {.before = before_release};

static void after_map(struct call *call)
{
    if (!succeeded(call))
        return;
    struct physical *memory = map_get(&physicals, call->physical.handle);
    if (!memory || memory->bytes != call->physical.bytes) {
        lose_to_unrestorable("cuMemMap",
                             "maps host memory, shared memory or part of an allocation");
        return;
    }
    if (keep_protection_if_stored(map_put(&mappings, call->physical.address, memory)))
        runtime.epochs.is_aliased |= ++memory->mappings > 1;
}

const struct call_kind map_call = {.after = after_map};

static void protect(uint64_t address, struct physical *memory)
{
    const struct context *context = context_on(memory->device);
    if (!context) {
        lose_to_unrestorable("cuMemSetAccess", "opens memory of a GPU that has no context in use");
        return;
    }
    /* One call may make several extents, so their ids come from its place on the tape. */
    uint64_t id =
        checksum((uint64_t[]){address, taping_ordinal()}, 2 * sizeof address, thread_identity()) %
            MAPPING_ID_BIT +
        MAPPING_ID_BIT;
    struct extent extent = {.id = id,
                            .address = address,
                            .length = memory->bytes,
                            .size = memory->bytes,
                            .kind = EXTENT_MAPPING,
                            .context = context->slot};
    keep_protection_if_stored(extents_add(&runtime.extents, &extent));
    memory->extents++;
    memory->has_contents = true;
}

static void grant(struct call *call, uint64_t address, struct physical *memory)
{
    bool is_protected_already = extents_find(&runtime.extents, address), is_written_by_peer = false;
    for (size_t i = 0; i < call->access.count; i++) {
        const CUmemAccessDesc *access = &call->access.grants[i];
        bool may_write = access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        if (access->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
            access->location.id != memory->device)
            is_written_by_peer |= may_write;
        else if (may_write && !extents_find(&runtime.extents, address))
            protect(address, memory);
        else if (!may_write && is_protected_already)
            lose_to_unrestorable("cuMemSetAccess", "takes write access from memory that is in use");
    }
    runtime.epochs.is_aliased |= is_written_by_peer;
    if (is_written_by_peer && !memory->extents)
        lose_to_unrestorable("cuMemSetAccess", "opens memory to a peer but not to its own GPU");
}

static bool before_range_call(struct call *call)
{
    call->entry.address = call->access.address;
    call->entry.size = call->access.bytes;
    call->entry.shape = checksum_word(call->access.address, call->access.bytes);
    taping_match(call);
    return true;
}

static void after_access(struct call *call)
{
    struct physical *memory;
    for (uint64_t address = call->access.address;
         succeeded(call) && is_protected() && address < call->access.address + call->access.bytes &&
         (memory = map_get(&mappings, address));
         address += memory->bytes)
        grant(call, address, memory);
}

const struct call_kind access_call = {
    .flags = CALL_TAPED | CALL_WAITS, .before = before_range_call, .after = after_access};

/* The driver does not wait for kernels before it unmaps, and the executor may be reading. */
static bool before_unmap(struct call *call)
{
    before_range_call(call);
    contexts_await_lease_end();
    return true;
}

static void after_unmap(struct call *call)
{
    for (uint64_t address = call->access.address;
         succeeded(call) && address < call->access.address + call->access.bytes;) {
        struct physical *memory = map_remove(&mappings, address);
        struct extent *extent = memory ? extents_find(&runtime.extents, address) : NULL;
        address += memory ? memory->bytes : GRANULE_BYTES;
        if (!memory)
            continue;
        if (extent) {
            context_drop_extent(extent);
            memory->extents--;
        }
        memory->mappings--;
        forget_if_unused(memory);
    }
}

const struct call_kind unmap_call = {
    .flags = CALL_TAPED | CALL_WAITS | CALL_ALWAYS, .before = before_unmap, .after = after_unmap};
