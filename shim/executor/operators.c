/* The general operators take one page at a time, of any length and alignment. These know that pages
 * are whole and aligned, and how many make a block, so they are straight-line code:
 *
 * - A scanner hashes a *tile* of pages at once. The pages share each load of the key, and one
 *   reduction across the warp. A KV-block scanner's tile is as much of a block as fits; an
 *   adapter-page scanner's is one page.
 * - The recovery applier stores a page, reads it back and hashes it.
 *
 * sockets.cuh names the `op_` registers. common/fingerprint.h defines what is computed. */
#include "shim/executor/operators.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "shim/executor/device.h"

enum {
    MAX_TILE_PAGES = 8,
    CHUNK_BYTES = 16,
    ROW_BYTES = 32 * CHUNK_BYTES, /* what a warp loads at once */
    PAGE_ROWS = PAGE_BYTES / ROW_BYTES,
};

unsigned operators_tile_pages(uint64_t address, uint64_t length, uint64_t block_bytes)
{
    if (address % CHUNK_BYTES || length < GROUP_BYTES)
        return 0;
    unsigned pages = MAX_TILE_PAGES;
    while (block_bytes && pages > 1 && pages * (uint64_t)PAGE_BYTES > block_bytes)
        pages /= 2;
    return pages;
}

static void declare(struct buffer *ptx)
{
    buffer_printf(ptx,
                  ".reg .pred op_p, op_upper;\n"
                  ".reg .b32 op_m<%d>, op_k<8>, op_x, op_y, op_first;\n"
                  ".reg .b64 op_sum<%d>, op_sent, op_at;\n",
                  4 * PAGE_ROWS, 2 * MAX_TILE_PAGES);
}

/* The nth chunk of registers, op_m(4n) to op_m(4n + 3). */
static void load_chunk(struct buffer *ptx, unsigned nth, const char *base, unsigned offset)
{
    buffer_printf(ptx, "ld.global.cg.v4.u32 {op_m%u, op_m%u, op_m%u, op_m%u}, [%s+%u];\n", 4 * nth,
                  4 * nth + 1, 4 * nth + 2, 4 * nth + 3, base, offset);
}

static void load_key(struct buffer *ptx, unsigned row)
{
    for (unsigned half = 0; half < 2; half++)
        buffer_printf(ptx, "ld.shared.v4.u32 {op_k%u, op_k%u, op_k%u, op_k%u}, [op_key+%u];\n",
                      4 * half, 4 * half + 1, 4 * half + 2, 4 * half + 3,
                      half * PAGE_BYTES + row * ROW_BYTES);
}

/* Adds the nth chunk to the lane's two sums for a page, or starts them with it. */
static void hash_chunk(struct buffer *ptx, unsigned nth, unsigned page, bool is_first)
{
    for (unsigned half = 0; half < 2; half++)
        for (unsigned word = 0; word < 4; word += 2) {
            unsigned sum = 2 * page + half, m = 4 * nth + word, k = 4 * half + word;
            buffer_printf(ptx, "add.u32 op_x, op_m%u, op_k%u; add.u32 op_y, op_m%u, op_k%u;\n", m,
                          k, m + 1, k + 1);
            if (is_first && word == 0)
                buffer_printf(ptx, "mul.wide.u32 op_sum%u, op_x, op_y;\n", sum);
            else
                buffer_printf(ptx, "mad.wide.u32 op_sum%u, op_x, op_y, op_sum%u;\n", sum, sum);
        }
}

/* Adds the other lane's `sent` to a sum. */
static void exchange(struct buffer *ptx, unsigned sum, const char *sent, unsigned distance)
{
    buffer_printf(ptx,
                  "mov.b64 {op_x, op_y}, %s;\n"
                  "shfl.sync.bfly.b32 op_x, op_x, %u, 31, -1;\n"
                  "shfl.sync.bfly.b32 op_y, op_y, %u, 31, -1;\n"
                  "mov.b64 op_sent, {op_x, op_y};\n"
                  "add.u64 op_sum%u, op_sum%u, op_sent;\n",
                  sent, distance, distance, sum, sum);
}

/* Leaves in op_sum0 the whole warp's total of sum number `lane % count`. At each step a lane keeps
 * half of its sums and hands over the rest, so `count` sums take about `count` exchanges. */
static void reduce(struct buffer *ptx, unsigned count)
{
    for (unsigned distance = count / 2; distance; distance /= 2) {
        buffer_printf(ptx, "and.b32 op_x, op_lane, %u; setp.ne.u32 op_upper, op_x, 0;\n", distance);
        for (unsigned low = 0, high = distance; low < distance; low++, high++) {
            buffer_printf(ptx,
                          "selp.b64 op_sent, op_sum%u, op_sum%u, op_upper;\n"
                          "selp.b64 op_sum%u, op_sum%u, op_sum%u, op_upper;\n",
                          low, high, low, high, low);
            exchange(ptx, low, "op_sent", distance);
        }
    }
    for (unsigned distance = count; distance < 32; distance *= 2)
        exchange(ptx, 0, "op_sum0", distance);
}

/* A lane that finds its half of a fingerprint different notes that page in op_changed. */
static void scan_tile(struct buffer *ptx, unsigned pages)
{
    for (unsigned row = 0; row < PAGE_ROWS; row++) {
        for (unsigned page = 0; page < pages; page++)
            load_chunk(ptx, page, "op_page", page * PAGE_BYTES + row * ROW_BYTES);
        load_key(ptx, row);
        for (unsigned page = 0; page < pages; page++)
            hash_chunk(ptx, page, page, row == 0);
    }
    reduce(ptx, 2 * pages);
    buffer_printf(ptx,
                  "setp.lt.u32 op_p, op_lane, %u;\n"
                  "mad.wide.u32 op_at, op_first, %zu, op_prints;\n"
                  "@op_p ld.global.cg.u64 op_sent, [op_at];\n"
                  "setp.ne.and.u64 op_p, op_sent, op_sum0, op_p;\n"
                  "shr.u32 op_x, op_lane, 1; add.u32 op_x, op_x, op_first;\n"
                  "shl.b32 op_x, 1, op_x;\n"
                  "@op_p or.b32 op_changed, op_changed, op_x;\n",
                  2 * pages, sizeof(struct fingerprint));
}

static void write_scanner(struct buffer *ptx, unsigned pages)
{
    buffer_printf(ptx,
                  "setp.ne.u32 op_p, op_tile, %u; @op_p bra.uni op_not_%u;\n"
                  "mad.wide.u32 op_prints, op_lane, 8, op_prints; mov.b32 op_first, 0;\n"
                  "op_tile_%u:\n",
                  pages, pages, pages);
    scan_tile(ptx, pages);
    buffer_printf(ptx,
                  "add.u64 op_page, op_page, %u; add.u32 op_first, op_first, %u;\n"
                  "setp.lt.u32 op_p, op_first, %d; @op_p bra.uni op_tile_%u;\n"
                  "mov.b32 op_done, 1;\n"
                  "op_not_%u:\n",
                  pages * PAGE_BYTES, pages, GROUP_PAGES, pages, pages);
}

static void write_scanners(struct buffer *ptx, unsigned tiles)
{
    for (unsigned pages = 1; pages <= MAX_TILE_PAGES; pages *= 2)
        if (tiles & pages)
            write_scanner(ptx, pages);
    for (unsigned distance = 1; distance < 2 * MAX_TILE_PAGES; distance *= 2)
        buffer_printf(ptx,
                      "shfl.sync.bfly.b32 op_x, op_changed, %u, 31, -1;\n"
                      "or.b32 op_changed, op_changed, op_x;\n",
                      distance);
}

static void write_applier(struct buffer *ptx)
{
    buffer_printf(ptx, "setp.eq.u32 op_p, op_tile, 0; @op_p bra.uni op_unfit;\n"
                       "setp.eq.u64 op_p, op_source, 0; @op_p bra.uni op_zeros;\n"
                       "mad.wide.u32 op_source, op_lane, 16, op_source;\n");
    for (unsigned row = 0; row < PAGE_ROWS; row++)
        load_chunk(ptx, row, "op_source", row * ROW_BYTES);
    for (unsigned row = 0; row < PAGE_ROWS; row++)
        buffer_printf(ptx, "st.global.v4.u32 [op_page+%u], {op_m%u, op_m%u, op_m%u, op_m%u};\n",
                      row * ROW_BYTES, 4 * row, 4 * row + 1, 4 * row + 2, 4 * row + 3);
    buffer_printf(ptx, "bra.uni op_stored;\nop_zeros:\nmov.b32 op_x, 0;\n");
    for (unsigned row = 0; row < PAGE_ROWS; row++)
        buffer_printf(ptx, "st.global.v4.u32 [op_page+%u], {op_x, op_x, op_x, op_x};\n",
                      row * ROW_BYTES);

    buffer_printf(ptx, "op_stored:\n");
    for (unsigned row = 0; row < PAGE_ROWS; row++)
        load_chunk(ptx, row, "op_page", row * ROW_BYTES);
    for (unsigned row = 0; row < PAGE_ROWS; row++) {
        load_key(ptx, row);
        hash_chunk(ptx, row, 0, row == 0);
    }
    reduce(ptx, 2);
    buffer_printf(ptx, "mov.b64 op_print, op_sum0; mov.b32 op_done, 1;\nop_unfit:\n");
}

int operators_write(const char *general_ptx, unsigned tiles, struct buffer *ptx)
{
    static const char mark[] = "// socket: ";
    const char *rest = general_ptx;
    for (const char *socket; (socket = strstr(rest, mark));) {
        const char *name = socket + strlen(mark), *line_end = strchr(name, '\n');
        assert(line_end);
        buffer_append(ptx, rest, (size_t)(line_end + 1 - rest));
        rest = line_end + 1;
        declare(ptx);
        if (strncmp(name, "scan", strlen("scan")) == 0)
            write_scanners(ptx, tiles);
        else
            write_applier(ptx);
    }
    buffer_append(ptx, rest, strlen(rest) + 1);
    return ptx->failed ? -ENOMEM : 0;
}
