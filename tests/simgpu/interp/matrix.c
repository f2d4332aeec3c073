/* The instructions on matrices that a warp holds between its lanes. They have more operands than an
 * op, so each lane puts its fragments aside, the warp meets, and each lane takes its results. */
#include "tests/simgpu/interp/machine.h"
#include "tests/simgpu/interp/operation.h"

/* Four adjacent lanes hold a row of 16 bytes, and eight rows are a tile of one register a lane. */
enum {
    ROW_LANES = 4,
    TILE_ROWS = 8,
    TF32_BITS = ~0x1fff
};

bool matrix_put(const struct op *op, struct warp *warp, uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes)
        for (unsigned i = 0; i < op->count; i++)
            warp->fragments[op->mode + i].lane[lane] =
                source_row(warp, op->operand[i].low)->lane[lane];
    return true;
}

bool matrix_take(const struct op *op, struct warp *warp, uint32_t lanes)
{
    if (!warp->has_whole_matrix)
        return warp_fault(warp, op, first_lane(lanes), FAULT_ILLEGAL_INSTRUCTION,
                          "a matrix instruction needs all 32 lanes");
    FOR_EACH_LANE (lane, lanes)
        for (unsigned i = 0; i < op->count; i++)
            lane_write(warp, op->operand[i], lane, warp->fragments[FRAGMENT_D + i].lane[lane]);
    return true;
}

bool matrix_load_rows(const struct op *op, struct warp *warp, uint32_t lanes)
{
    return access_load(op, warp, lanes & ALL_LANES >> (LANES - op->mode * TILE_ROWS));
}

static uint32_t element_of(uint32_t word, unsigned index, unsigned bits)
{
    return bits < 32 ? word >> index * bits & ((1U << bits) - 1) : word;
}

/* Each of the first lanes has put aside a whole row, as four words. */
static uint32_t loaded_half(const struct warp *warp, unsigned tile, unsigned row, unsigned column)
{
    return element_of(warp->fragments[column / 2].lane[tile * TILE_ROWS + row], column % 2, 16);
}

bool matrix_share_rows(const struct op *op, struct warp *warp, uint32_t lanes)
{
    warp->has_whole_matrix = warp->members == ALL_LANES;
    FOR_EACH_LANE (lane, lanes) {
        unsigned row = lane / ROW_LANES, column = lane % ROW_LANES * 2;
        for (unsigned tile = 0; tile < op->count; tile++)
            warp->fragments[FRAGMENT_D + tile].lane[lane] =
                op->mode ? loaded_half(warp, tile, column, row) |
                               loaded_half(warp, tile, column + 1, row) << 16
                         : loaded_half(warp, tile, row, column) |
                               loaded_half(warp, tile, row, column + 1) << 16;
    }
    return true;
}

/* An element of the tile in `fragment`. */
static uint32_t tile_bits(const struct warp *warp, unsigned fragment, unsigned row, unsigned column,
                          unsigned bits)
{
    unsigned offset = column * bits;
    uint32_t word = warp->fragments[fragment].lane[row * ROW_LANES + offset / 32];
    return element_of(word >> offset % 32, 0, bits);
}

bool matrix_transpose(const struct op *op, struct warp *warp, uint32_t lanes)
{
    (void)op;
    warp->has_whole_matrix = warp->members == ALL_LANES;
    FOR_EACH_LANE (lane, lanes) {
        unsigned row = lane / ROW_LANES, column = lane % ROW_LANES * 2;
        warp->fragments[FRAGMENT_D].lane[lane] = tile_bits(warp, FRAGMENT_A, column, row, 16) |
                                                 tile_bits(warp, FRAGMENT_A, column + 1, row, 16)
                                                     << 16;
    }
    return true;
}

static double number_from(enum ptx_type type, uint32_t bits)
{
    return type_in(type, REAL_TYPES) ? real_from_bits(type, bits, 0)
                                     : (double)(int64_t)type_extend(type, bits);
}

static uint32_t number_to_bits(const struct op *op, double sum)
{
    if (op->type[0] != PTX_TYPE_S32)
        return (uint32_t)real_to_bits(op->type[0], sum, 0);
    if (op->flags & FLAG_SATFINITE && (sum < INT32_MIN || sum > INT32_MAX))
        return sum < 0 ? (uint32_t)INT32_MIN : INT32_MAX;
    return (uint32_t)(int64_t)sum;
}

/* Converts A, or the transpose of B. Tiles go down first, and then across. */
static void unpack(const struct warp *warp, unsigned first, enum ptx_type type, unsigned rows,
                   unsigned depth, double numbers[][MATRIX_MAX_DEPTH])
{
    unsigned bits = type_bits(type), tile_columns = ROW_LANES * 32 / bits;
    uint32_t used_bits = type == PTX_TYPE_F32 ? (uint32_t)TF32_BITS : UINT32_MAX;
    for (unsigned row = 0; row < rows; row++) {
        for (unsigned k = 0; k < depth; k++) {
            unsigned tile = k / tile_columns * (rows / TILE_ROWS) + row / TILE_ROWS;
            numbers[row][k] =
                number_from(type, used_bits & tile_bits(warp, first + tile, row % TILE_ROWS,
                                                        k % tile_columns, bits));
        }
    }
}

/* The ISA leaves the order and rounding of the sum open. Here it is made in doubles. */
bool matrix_multiply(const struct op *op, struct warp *warp, uint32_t lanes)
{
    double a[2 * TILE_ROWS][MATRIX_MAX_DEPTH], b[TILE_ROWS][MATRIX_MAX_DEPTH];
    unsigned rows = op->count, depth = op->mode;
    unsigned c_bits = type_bits(op->type[3]), d_bits = type_bits(op->type[0]);
    warp->has_whole_matrix = warp->members == ALL_LANES;
    unpack(warp, FRAGMENT_A, op->type[1], rows, depth, a);
    unpack(warp, FRAGMENT_B, op->type[2], TILE_ROWS, depth, b);
    FOR_EACH_LANE (lane, lanes) {
        for (unsigned i = 0; i < rows / ROW_LANES; i++) {
            unsigned row = i / 2 * TILE_ROWS + lane / ROW_LANES,
                     column = lane % ROW_LANES * 2 + i % 2;
            uint32_t c = warp->fragments[FRAGMENT_C + i * c_bits / 32].lane[lane];
            double sum = number_from(op->type[3], element_of(c, i % 2, c_bits));
            for (unsigned k = 0; k < depth; k++)
                sum += a[row][k] * b[column][k];
            uint32_t *d = &warp->fragments[FRAGMENT_D + i * d_bits / 32].lane[lane];
            unsigned shift = i * d_bits % 32;
            *d = (shift ? *d : 0) | number_to_bits(op, sum) << shift;
        }
    }
    return true;
}
