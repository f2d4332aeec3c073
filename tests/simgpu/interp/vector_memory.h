/* Vector handlers for the usual load or store: one in which every lane is aligned and inside the
 * same window. Anything else, and so every fault, goes to access.c. */
#ifndef PKFT_SIMGPU_INTERP_VECTOR_MEMORY_H
#define PKFT_SIMGPU_INTERP_VECTOR_MEMORY_H

#include "common/util.h"
#include "tests/simgpu/interp/vector.h"

enum {
    PREFETCH_BYTES = 128
};

/* A checked access. Lanes that take no part have the offset of the first that does. */
struct access {
    struct row *offsets; /* from `base` */
    const struct interp_window *window;
    enum space space;
    uint64_t address; /* that offset 0 stands for */
    uint8_t *base;
    uint32_t bytes; /* the op's; a constant in the handlers for one size */
    bool is_uniform;
    bool is_contiguous; /* all 32 lanes, one after another */
};

/* `spare` holds a window that the block does not keep. It is apart from the access, and the
 * access's address goes to no other function, so that the access can stay in registers. */
VECTOR_INLINE bool find_window(const struct op *op, struct warp *warp, uint64_t address,
                               struct access *access, struct interp_window *spare)
{
    access->space = op->space;
    if (op->space <= SPACE_GLOBAL &&
        window_holds(cached_window(op, warp), address, access->bytes)) {
        access->window = cached_window(op, warp);
        access->space = SPACE_GLOBAL;
        return true;
    }
    if (op->space == SPACE_SHARED) {
        access->window = &warp->block->shared;
    } else if (op->space == SPACE_PARAM) {
        access->window = &warp->block->parameters;
    } else {
        enum space space;
        if (!access_find_window(op, warp, address, spare, &space))
            return false;
        access->window = spare;
        access->space = space;
    }
    return window_holds(access->window, address, access->bytes);
}

VECTOR_INLINE bool check_access(const struct op *op, struct warp *warp, uint32_t lanes,
                                struct access *access, struct interp_window *spare)
{
    const struct row *low = source_row(warp, op->operand[MEMORY_ADDRESS].low);
    const struct row *high = source_row(warp, op->operand[MEMORY_ADDRESS].high);
    uint32_t first_low = low->lane[first_lane(lanes)], first_high = high->lane[first_lane(lanes)];
    uint64_t first = ((uint64_t)first_high << 32 | first_low) + (uint64_t)op->offset;
    uint32_t bytes = access->bytes;
    if (first & (bytes - 1) || !find_window(op, warp, first, access, spare))
        return false;
    /* How far below and above the first lane another may be, with the same high word. */
    const struct interp_window *window = access->window;
    uint32_t below = (uint32_t)min_u64(first - window->start, first_low);
    uint32_t above = (uint32_t)min_u64(window->start + window->bytes - bytes - first, ~first_low);
    uint32_t stride = access->space == SPACE_LOCAL ? warp->local_stride : 0;
    words wrong = splat(0), spread = splat(0), gaps = splat(0);
    FOR_EACH_PART (part) {
        words distance = pick_lanes(lanes, part, read_part(low, part) - first_low, splat(0));
        words offsets = distance + below;
        wrong |= pick_lanes(lanes, part, read_part(high, part) ^ first_high, splat(0)) |
                 (distance & (bytes - 1)) | (words)(offsets > below + above);
        spread |= distance;
        gaps |= distance ^ lane_numbers(part) * bytes;
        if (stride)
            offsets += lane_numbers(part) * stride;
        write_part(access->offsets, ALL_LANES, part, offsets);
    }
    access->address = first - below;
    access->base = window->host + (access->address - window->start);
    access->is_uniform = !stride && !lanes_where(spread != 0, 0);
    access->is_contiguous = !stride && !lanes_where(gaps != 0, 0);
    warp_trace(warp, first);
    return !lanes_where(wrong != 0, 0);
}

/* The row that holds one word of each lane's data. */
VECTOR_INLINE int32_t slot_of_word(const struct op *op, unsigned word)
{
    if (op->bytes != 8 * op->count)
        return op->operand[word].low;
    return word & 1 ? op->operand[word / 2].high : op->operand[word / 2].low;
}

VECTOR_INLINE uint32_t read_word(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The gather instructions take signed offsets, and a window may be longer than 2 GiB. */
VECTOR_INLINE words gather(const uint8_t *base, const uint32_t *offsets)
{
#define FOUR_WORDS(i)                                                                              \
    read_word(base + offsets[i]), read_word(base + offsets[(i) + 1]),                              \
        read_word(base + offsets[(i) + 2]), read_word(base + offsets[(i) + 3])
#if VECTOR_LANES == 16
    return (words){FOUR_WORDS(0), FOUR_WORDS(4), FOUR_WORDS(8), FOUR_WORDS(12)};
#elif VECTOR_LANES == 8
    return (words){FOUR_WORDS(0), FOUR_WORDS(4)};
#else
    return (words){FOUR_WORDS(0)};
#endif
}

VECTOR_INLINE void load_small(const struct op *op, struct warp *warp, uint32_t lanes,
                              const struct access *access)
{
    struct row loaded;
    uint32_t sign = (uint32_t)type_sign(op->type[0]);
    for (uint32_t lane = 0; lane < LANES; lane++) {
        const uint8_t *bytes = access->base + access->offsets->lane[lane];
        loaded.lane[lane] = op->bytes == 1 ? bytes[0] : bytes[0] | (uint32_t)bytes[1] << 8;
    }
    FOR_EACH_PART (part)
        write_part(&warp->rows[op->operand[0].low], lanes, part,
                   (read_part(&loaded, part) ^ sign) - sign);
}

VECTOR_INLINE void load_words(struct row *row, uint32_t lanes, const struct access *access,
                              const uint8_t *base, bool is_dense)
{
    const uint32_t *offsets = access->offsets->lane;
    if (access->is_uniform) {
        words value = splat(read_word(base + offsets[0]));
        FOR_EACH_PART (part)
            write_part(row, lanes, part, value);
        return;
    }
    FOR_EACH_PART (part) {
        if (is_dense)
            write_part(row, lanes, part, ((const unaligned_words *)(base + offsets[0]))[part]);
        else
            write_part(row, lanes, part, gather(base, offsets + part * VECTOR_LANES));
    }
}

VECTOR_INLINE void load_four_words(const struct op *op, struct warp *warp, uint32_t lanes,
                                   const struct access *access)
{
    struct row *rows[4] = {&warp->rows[slot_of_word(op, 0)], &warp->rows[slot_of_word(op, 1)],
                           &warp->rows[slot_of_word(op, 2)], &warp->rows[slot_of_word(op, 3)]};
    const uint8_t *base = access->base;
    FOR_EACH_PART (part) {
        const uint32_t *offsets = &access->offsets->lane[part * VECTOR_LANES];
        native quads[4] = {load_quads(base, offsets), load_quads(base, offsets + 1),
                           load_quads(base, offsets + 2), load_quads(base, offsets + 3)};
        transpose_quads(quads);
        write_part(rows[0], lanes, part, (words)quads[0]);
        write_part(rows[1], lanes, part, (words)quads[1]);
        write_part(rows[2], lanes, part, (words)quads[2]);
        write_part(rows[3], lanes, part, (words)quads[3]);
    }
}

VECTOR_INLINE void widen(const struct op *op, struct warp *warp, uint32_t lanes)
{
    uint32_t sign_fill = type_is_signed(op->type[0]) ? UINT32_MAX : 0;
    for (unsigned i = 0; i < op->count; i++) {
        FOR_EACH_PART (part) {
            ints low = (ints)read_part(&warp->rows[op->operand[i].low], part);
            write_part(&warp->rows[op->operand[i].high], lanes, part,
                       (words)(low >> 31) & sign_fill);
        }
    }
}

/* Lanes tend to walk along separate rows of a matrix, more of them than the CPU can follow. */
VECTOR_INLINE void prefetch_ahead(const struct access *access)
{
    for (unsigned lane = 0; lane < LANES; lane += LANES / 4)
        __builtin_prefetch(access->base + access->offsets->lane[lane] + PREFETCH_BYTES);
}

VECTOR_INLINE bool load(const struct op *op, struct warp *warp, uint32_t lanes, uint32_t bytes)
{
    struct row offsets;
    struct interp_window spare;
    struct access access = {.offsets = &offsets, .bytes = bytes};
    if (!check_access(op, warp, lanes, &access, &spare) || access.window->is_host)
        return access_load(op, warp, lanes);
    if (access.space == SPACE_GLOBAL)
        warp->outcome->bytes_read += (uint64_t)__builtin_popcount(lanes) * bytes;
    if (!access.is_uniform)
        prefetch_ahead(&access);
    if (bytes < 4)
        load_small(op, warp, lanes, &access);
    else if (bytes == 16 && !access.is_uniform)
        load_four_words(op, warp, lanes, &access);
    else
        for (unsigned word = 0; word < bytes / 4U; word++)
            load_words(&warp->rows[slot_of_word(op, word)], lanes, &access, access.base + 4 * word,
                       access.is_contiguous && bytes == 4);
    if (op->flags & FLAG_WIDENS)
        widen(op, warp, lanes);
    return true;
}

/* Lays the data of all 32 lanes out one after another. */
VECTOR_INLINE void pack_lanes(const struct op *op, const struct warp *warp, uint8_t *packed)
{
    if (op->bytes == 4) {
        memcpy(packed, source_row(warp, op->operand[0].low), sizeof(struct row));
        return;
    }
    FOR_EACH_PART (part) {
        native quads[4];
        for (unsigned word = 0; word < 4; word++)
            quads[word] = (native)read_part(source_row(warp, slot_of_word(op, word)), part);
        transpose_quads(quads);
        for (unsigned i = 0; i < VECTOR_LANES; i++)
            memcpy(packed + 16 * (part * VECTOR_LANES + i),
                   (const uint8_t *)&quads[i % 4] + 16 * (i / 4), 16);
    }
}

VECTOR_INLINE void store_scattered(const struct op *op, const struct warp *warp, uint32_t lanes,
                                   const struct access *access)
{
    const uint32_t *offsets = access->offsets->lane;
    uint8_t *base = access->base;
    if (op->bytes < 4) {
        const struct row *row = source_row(warp, op->operand[0].low);
        FOR_EACH_LANE (lane, lanes) {
            base[offsets[lane]] = (uint8_t)row->lane[lane];
            if (op->bytes == 2)
                base[offsets[lane] + 1] = (uint8_t)(row->lane[lane] >> 8);
        }
    }
    for (unsigned word = 0; word < op->bytes / 4U; word++) {
        const struct row *row = source_row(warp, slot_of_word(op, word));
        FOR_EACH_LANE (lane, lanes)
            memcpy(base + offsets[lane] + 4 * word, &row->lane[lane], 4);
    }
}

/* An aligned access lies within one page, and a contiguous warp's within its ends' two. */
VECTOR_INLINE void record_writes(uint32_t lanes, const struct access *access)
{
    uint8_t *written = access->window->written;
    uint64_t start = access->address - round_down(access->window->start, PAGE_BYTES);
    FOR_EACH_LANE (lane, access->is_contiguous ? 1U | 1U << (LANES - 1) : lanes)
        written[(start + access->offsets->lane[lane]) >> PAGE_SHIFT] = 0xff;
}

VECTOR_INLINE bool store(const struct op *op, struct warp *warp, uint32_t lanes, uint32_t bytes)
{
    struct row offsets;
    struct interp_window spare;
    struct access access = {.offsets = &offsets, .bytes = bytes};
    if (!check_access(op, warp, lanes, &access, &spare) || access.window->read_only)
        return access_store(op, warp, lanes);
    bool is_packed = access.is_contiguous && lanes == ALL_LANES && (bytes == 4 || bytes == 16);
    if (access.window->is_host && !is_packed)
        return access_store(op, warp, lanes);
    if (access.space == SPACE_GLOBAL)
        warp->outcome->bytes_written += (uint64_t)__builtin_popcount(lanes) * bytes;
    if (access.window->is_host) {
        uint8_t packed[LANES * 16];
        pack_lanes(op, warp, packed);
        warp->block->launch->device->host_store(&warp->actor, access.address + offsets.lane[0],
                                                packed, LANES * bytes);
        return true;
    }
    if (is_packed)
        pack_lanes(op, warp, access.base + offsets.lane[0]);
    else
        store_scattered(op, warp, lanes, &access);
    if (access.window->written)
        record_writes(lanes, &access);
    return true;
}

/* Knowing the size, or that no lane is left out, removes much of the work. */
#define ACCESS_HANDLER(name, access, bytes)                                                        \
    VECTOR_FUNCTION bool name(const struct op *op, struct warp *warp, uint32_t lanes)              \
    {                                                                                              \
        return lanes == ALL_LANES ? access(op, warp, ALL_LANES, bytes)                             \
                                  : access##_any(op, warp, lanes);                                 \
    }

VECTOR_FUNCTION __attribute__((noinline)) bool load_any(const struct op *op, struct warp *warp,
                                                        uint32_t lanes)
{
    return load(op, warp, lanes, op->bytes);
}

VECTOR_FUNCTION __attribute__((noinline)) bool store_any(const struct op *op, struct warp *warp,
                                                         uint32_t lanes)
{
    return store(op, warp, lanes, op->bytes);
}

ACCESS_HANDLER(load_4, load, 4)
ACCESS_HANDLER(load_16, load, 16)
ACCESS_HANDLER(store_4, store, 4)
ACCESS_HANDLER(store_16, store, 16)

#endif
