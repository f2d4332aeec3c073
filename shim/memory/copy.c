/* Builds, resolves and measures copies. */
#include "shim/memory/copy.h"

#include "common/checksum.h"
#include "common/util.h"
#include "shim/memory/layout.h"

/* A box with more rows than this is marked as one span, which only adds candidates. */
enum {
    MAX_ROWS_MARKED = 1024
};

struct copy copy_linear(struct place to, struct place from, uint64_t bytes)
{
    return (struct copy){.to = to, .from = from, .width = bytes, .height = 1, .depth = 1};
}

struct corner {
    uint64_t x, y, z;
};

static struct place place_in_box(CUmemorytype type, const void *host, CUdeviceptr device,
                                 uint64_t pitch, uint64_t rows, struct corner corner)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        return (struct place){.kind = PLACE_ARRAY};

    bool is_host = type == CU_MEMORYTYPE_HOST;
    return (struct place){
        .kind = is_host ? PLACE_PAGEABLE : PLACE_UNIFIED,
        .address =
            (is_host ? (uintptr_t)host : device) + corner.x + (corner.y + corner.z * rows) * pitch,
        .pitch = pitch,
        .slice_pitch = pitch * rows,
    };
}

struct copy copy_from_3d(const CUDA_MEMCPY3D *box)
{
    return (struct copy){
        .to = place_in_box(box->dstMemoryType, box->dstHost, box->dstDevice, box->dstPitch,
                           box->dstHeight, (struct corner){box->dstXInBytes, box->dstY, box->dstZ}),
        .from =
            place_in_box(box->srcMemoryType, box->srcHost, box->srcDevice, box->srcPitch,
                         box->srcHeight, (struct corner){box->srcXInBytes, box->srcY, box->srcZ}),
        .width = box->WidthInBytes,
        .height = box->Height,
        .depth = box->Depth,
    };
}

struct copy copy_fill(uint64_t address, uint64_t pitch, uint64_t value, unsigned value_bytes,
                      uint64_t count, uint64_t rows)
{
    return (struct copy){
        .to = {.kind = PLACE_UNIFIED, .address = address, .pitch = pitch},
        .from = {.kind = PLACE_VALUE, .address = value, .pitch = value_bytes},
        .width = count * value_bytes,
        .height = rows,
        .depth = 1,
    };
}

static enum place_kind ask_driver(uint64_t address)
{
    CUmemorytype type;
    if (driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) !=
        CUDA_SUCCESS)
        return PLACE_PAGEABLE;
    return type == CU_MEMORYTYPE_HOST ? PLACE_PINNED : PLACE_DEVICE;
}

static void resolve(struct place *place, const struct extents *extents, const struct pinned *pinned)
{
    if (place->kind == PLACE_ARRAY || place->kind == PLACE_VALUE)
        return;

    const struct pinned_buffer *buffer = pinned_find(pinned, place->address);
    if (buffer) {
        place->kind = PLACE_PINNED;
        if (place->address - buffer->host >= buffer->length)
            place->address += buffer->host - buffer->device;
    } else if (is_arena_address(place->address) || extents_find(extents, place->address)) {
        place->kind = PLACE_DEVICE;
    } else if (place->kind == PLACE_UNIFIED) {
        place->kind = ask_driver(place->address);
    }
}

void copy_resolve(struct copy *copy, const struct extents *extents, const struct pinned *pinned)
{
    resolve(&copy->to, extents, pinned);
    resolve(&copy->from, extents, pinned);
}

uint64_t copy_row(const struct copy *copy, const struct place *place, uint64_t row)
{
    return place->address + row % copy->height * place->pitch +
           row / copy->height * place->slice_pitch;
}

struct range copy_span(const struct copy *copy, const struct place *place)
{
    uint64_t rows = copy_rows(copy);
    return (struct range){place->address,
                          rows ? copy_row(copy, place, rows - 1) + copy->width : place->address};
}

void copy_add_writes(const struct copy *copy, struct write_set *writes)
{
    if (copy->to.kind != PLACE_DEVICE)
        return;
    if (copy_rows(copy) > MAX_ROWS_MARKED) {
        write_set_add(writes, copy_span(copy, &copy->to));
        return;
    }
    for (uint64_t row = 0; row < copy_rows(copy); row++) {
        uint64_t start = copy_row(copy, &copy->to, row);
        write_set_add(writes, (struct range){start, start + copy->width});
    }
}

static uint64_t place_digest(const struct copy *copy, const struct place *place,
                             const struct extents *extents, uint64_t seed)
{
    if (place_is_host(place))
        return checksum_word(place->address != 0, seed);

    bool is_value = place->kind == PLACE_VALUE;
    uint64_t words[] = {
        is_value,
        is_value ? place->address : extents_stable_address(extents, place->address),
        is_value || copy->height > 1 ? place->pitch : 0,
        copy->depth > 1 ? place->slice_pitch : 0,
    };
    return checksum(words, sizeof words, seed);
}

uint64_t copy_digest(const struct copy *copy, const struct extents *extents)
{
    uint64_t box[] = {copy->width, copy->height, copy->depth};
    uint64_t digest = checksum(box, sizeof box, 0);
    digest = place_digest(copy, &copy->to, extents, digest);
    return place_digest(copy, &copy->from, extents, digest);
}
