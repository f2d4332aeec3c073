/* Loads, stores and atomics in their full generality: each lane may reach a different space or
 * allocation, mapped host memory, or nothing. Every memory fault is raised here. */
#include <inttypes.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/interp/machine.h"
#include "tests/simgpu/interp/operation.h"

enum {
    MAX_ACCESS_BYTES = 32
};

/* Some bytes that one lane, or several adjacent ones, may access. */
struct place {
    struct interp_window window;
    enum space space;
    uint64_t address, bytes;
};

static bool find_global_window(const struct op *op, struct warp *warp, uint64_t address,
                               struct interp_window *window)
{
    const struct interp_device *device = warp->block->launch->device;
    struct interp_window *cached = cached_window(op, warp);
    if (window_holds(cached, address, 1)) {
        *window = *cached;
        return true;
    }
    if (!device->find_window(device->context, address, window))
        return false;
    *cached = *window;
    return true;
}

bool access_find_window(const struct op *op, struct warp *warp, uint64_t address,
                        struct interp_window *window, enum space *space)
{
    const struct interp_block *block = warp->block;
    bool is_generic = op->space == SPACE_GENERIC;
    *space = is_generic ? space_of_generic(address) : op->space;
    switch (*space) {
    case SPACE_SHARED:
        *window = is_generic ? block->generic_shared : block->shared;
        return true;
    case SPACE_PARAM:
        *window = is_generic ? block->generic_parameters : block->parameters;
        return true;
    case SPACE_LOCAL:
        *window = (struct interp_window){
            .start = is_generic ? LOCAL_WINDOW : 0, .bytes = warp->at.stack, .host = warp->local};
        return true;
    default:
        return find_global_window(op, warp, address, window);
    }
}

/* Checks one lane's access at place->address, and completes the place. */
static bool locate(const struct op *op, struct warp *warp, uint32_t lane, bool writes,
                   struct place *place)
{
    static const char *const names[] = {[SPACE_GLOBAL] = "global",
                                        [SPACE_SHARED] = "shared",
                                        [SPACE_LOCAL] = "local",
                                        [SPACE_PARAM] = "parameter"};
    bool is_mapped = access_find_window(op, warp, place->address, &place->window, &place->space) &&
                     window_holds(&place->window, place->address, place->bytes);
    bool is_aligned = (place->address & (place->bytes - 1)) == 0;
    if (!is_aligned || !is_mapped || (writes && place->window.read_only)) {
        const char *why = is_mapped ? "read-only" : "out of range";
        warp_fault(warp, op, lane, is_aligned ? FAULT_ILLEGAL_ADDRESS : FAULT_MISALIGNED,
                   "%s of %" PRIu64 " bytes at %s address 0x%" PRIx64 ", which is %s",
                   writes ? "write" : "read", place->bytes, names[place->space], place->address,
                   is_aligned ? why : "misaligned");
        return false;
    }
    if (place->space == SPACE_LOCAL)
        place->window.host = lane_local(warp, lane);
    return true;
}

static void read_place(struct warp *warp, const struct place *place, void *bytes)
{
    if (place->space == SPACE_GLOBAL)
        warp->outcome->bytes_read += place->bytes;
    if (place->window.is_host)
        warp->block->launch->device->host_load(&warp->actor, place->address, bytes, place->bytes);
    else
        memcpy(bytes, place->window.host + (place->address - place->window.start), place->bytes);
}

static void write_place(struct warp *warp, const struct place *place, const void *bytes)
{
    const struct interp_window *window = &place->window;
    if (place->space == SPACE_GLOBAL)
        warp->outcome->bytes_written += place->bytes;
    if (window->is_host) {
        warp->block->launch->device->host_store(&warp->actor, place->address, bytes, place->bytes);
        return;
    }
    memcpy(window->host + (place->address - window->start), bytes, place->bytes);
    /* No place is longer than a page. */
    if (window->written) {
        uint64_t first_page = window->start >> PAGE_SHIFT;
        window->written[(place->address >> PAGE_SHIFT) - first_page] = 0xff;
        window->written[((place->address + place->bytes - 1) >> PAGE_SHIFT) - first_page] = 0xff;
    }
}

bool access_read(const struct op *op, struct warp *warp, uint32_t lane, uint64_t address,
                 void *bytes, size_t length)
{
    struct place place = {.address = address, .bytes = length};
    if (!locate(op, warp, lane, false, &place))
        return false;
    read_place(warp, &place, bytes);
    return true;
}

static uint64_t address_of(const struct op *op, const struct warp *warp, uint32_t lane)
{
    uint64_t address = lane_read(warp, op->operand[MEMORY_ADDRESS], lane) + (uint64_t)op->offset;
    return op->space > SPACE_GLOBAL ? (uint32_t)address : address;
}

/* Locates the first of `lanes` with those after it that carry straight on in memory. Returns that
 * run of lanes, or 0 on a fault. */
static uint32_t locate_run(const struct op *op, struct warp *warp, uint32_t lanes, bool writes,
                           struct place *place)
{
    uint32_t lane = first_lane(lanes), run = 1U << lane;
    *place = (struct place){.address = address_of(op, warp, lane), .bytes = op->bytes};
    if (!locate(op, warp, lane, writes, place))
        return 0;
    warp_trace(warp, place->address);
    while (++lane < LANES && lanes >> lane & 1 && place->space != SPACE_LOCAL &&
           address_of(op, warp, lane) == place->address + place->bytes &&
           window_holds(&place->window, place->address, place->bytes + op->bytes)) {
        place->bytes += op->bytes;
        run |= 1U << lane;
    }
    return run;
}

static void note_poll(struct warp *warp, uint64_t value)
{
    warp->has_polled = true;
    warp_trace(warp, value);
}

/* Fixed sizes, so that each is one move. */
static ALWAYS_INLINE void copy_element(void *to, const void *from, unsigned bytes)
{
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 8)
        memcpy(to, from, 8);
    else if (bytes == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

bool access_load(const struct op *op, struct warp *warp, uint32_t lanes)
{
    unsigned element_bytes = op->bytes / op->count;
    while (lanes) {
        uint8_t data[LANES * MAX_ACCESS_BYTES];
        struct place place;
        uint32_t run = locate_run(op, warp, lanes, false, &place);
        if (!run)
            return false;
        read_place(warp, &place, data);
        const uint8_t *next = data;
        FOR_EACH_LANE (lane, run) {
            for (unsigned i = 0; i < op->count; i++, next += element_bytes) {
                uint64_t value = 0;
                copy_element(&value, next, element_bytes);
                lane_write(warp, op->operand[i], lane, type_extend(op->type[0], value));
                if (op->flags & FLAG_POLL)
                    note_poll(warp, value);
            }
        }
        lanes &= ~run;
    }
    return true;
}

/* What lies beyond the length need not be mapped, and reads as zeros. */
bool access_load_prefix(const struct op *op, struct warp *warp, uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes) {
        uint32_t words[MAX_ACCESS_BYTES / 4] = {0};
        uint64_t address = address_of(op, warp, lane);
        uint32_t length = (uint32_t)lane_read(warp, op->operand[MEMORY_LENGTH], lane);
        if (length > op->bytes)
            return warp_fault(warp, op, lane, FAULT_ILLEGAL_INSTRUCTION,
                              "a copy of %u bytes cannot read %u", op->bytes, length);
        /* A misaligned address is read whole, so that it faults. */
        uint32_t step = length == op->bytes || address % op->bytes ? op->bytes : 1;
        for (uint32_t at = 0; at < length; at += step)
            if (!access_read(op, warp, lane, address + at, (uint8_t *)words + at, step))
                return false;
        for (unsigned i = 0; i < op->count; i++)
            lane_write(warp, op->operand[i], lane, words[i]);
    }
    return true;
}

bool access_fence(const struct op *op, struct warp *warp, uint32_t lanes)
{
    (void)lanes;
    warp->block->launch->device->fence(&warp->actor, op->mode);
    return true;
}

bool access_store(const struct op *op, struct warp *warp, uint32_t lanes)
{
    unsigned element_bytes = op->bytes / op->count;
    if (op->flags & FLAG_RELEASE)
        access_fence(op, warp, lanes);
    while (lanes) {
        uint8_t data[LANES * MAX_ACCESS_BYTES];
        struct place place;
        uint32_t run = locate_run(op, warp, lanes, true, &place);
        if (!run)
            return false;
        uint8_t *next = data;
        FOR_EACH_LANE (lane, run) {
            for (unsigned i = 0; i < op->count; i++, next += element_bytes) {
                uint64_t value = lane_read(warp, op->operand[i], lane);
                copy_element(next, &value, element_bytes);
            }
        }
        write_place(warp, &place, data);
        lanes &= ~run;
    }
    return true;
}

static uint64_t atomic_result(const struct op *op, const struct warp *warp, uint32_t lane,
                              enum space space, uint64_t old)
{
    enum ptx_type type = op->type[0];
    struct inputs in = {.op = op,
                        .a = type_extend(type, old),
                        .b = type_extend(type, lane_read(warp, op->operand[1], lane)),
                        .c = type_extend(type, lane_read(warp, op->operand[2], lane))};
    if (type != PTX_TYPE_F32 || space != SPACE_GLOBAL)
        return op->compute(&in);
    /* The adder at global memory flushes subnormals; the one at shared memory does not. */
    struct op flushing = *op;
    flushing.flags |= FLAG_FTZ;
    in.op = &flushing;
    return op->compute(&in);
}

bool access_atomic(const struct op *op, struct warp *warp, uint32_t lanes)
{
    if (op->flags & FLAG_RELEASE)
        access_fence(op, warp, lanes);
    FOR_EACH_LANE (lane, lanes) {
        struct place place = {.address = address_of(op, warp, lane), .bytes = op->bytes};
        if (!locate(op, warp, lane, true, &place))
            return false;
        if (place.space == SPACE_LOCAL)
            return warp_fault(warp, op, lane, FAULT_ADDRESS_SPACE, "atomic on local memory");
        uint64_t old = 0;
        read_place(warp, &place, &old);
        uint64_t result = atomic_result(op, warp, lane, place.space, old);
        write_place(warp, &place, &result);
        lane_write(warp, op->operand[0], lane, old);
        warp_trace(warp, place.address);
        note_poll(warp, old);
    }
    return true;
}
