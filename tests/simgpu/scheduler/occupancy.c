/* The arithmetic of occupancy. */
#include "tests/simgpu/scheduler/occupancy.h"

#include "common/util.h"

/* A compiler that knows the block's size spills until such a block fits. */
uint64_t occupancy_registers(const struct interp_kernel *kernel)
{
    uint64_t registers = round_up(max_u64(kernel->registers, 1), 8);
    if (!kernel->max_threads)
        return registers;
    uint64_t threads = round_up(min_u64(kernel->max_threads, BLOCK_THREADS), INTERP_WARP_LANES);
    return min_u64(registers, round_down(SM_REGISTERS / threads, 8));
}

struct resources occupancy_of_block(const struct interp_kernel *kernel, uint64_t threads,
                                    uint64_t dynamic_shared_bytes)
{
    threads = round_up(threads, INTERP_WARP_LANES);
    uint64_t shared_bytes = kernel->static_shared_bytes + dynamic_shared_bytes;
    return (struct resources){
        .blocks = 1,
        .threads = threads,
        .registers = threads * occupancy_registers(kernel),
        .shared_bytes = round_up(shared_bytes, 128) + BLOCK_RESERVED_SHARED_BYTES,
    };
}

uint64_t occupancy_room(const struct resources *used, const struct resources *block)
{
    static const struct resources nothing;
    if (!used)
        used = &nothing;
    uint64_t room = SM_BLOCKS - used->blocks;
    room = min_u64(room, (SM_THREADS - used->threads) / block->threads);
    room = min_u64(room, (SM_REGISTERS - used->registers) / block->registers);
    return min_u64(room, (SM_SHARED_BYTES - used->shared_bytes) / block->shared_bytes);
}

void occupancy_take(struct resources *used, const struct resources *block)
{
    used->blocks += block->blocks;
    used->threads += block->threads;
    used->registers += block->registers;
    used->shared_bytes += block->shared_bytes;
}

void occupancy_give_back(struct resources *used, const struct resources *block)
{
    used->blocks -= block->blocks;
    used->threads -= block->threads;
    used->registers -= block->registers;
    used->shared_bytes -= block->shared_bytes;
}

unsigned occupancy_max_threads(const struct interp_kernel *kernel)
{
    if (kernel->max_threads)
        return (unsigned)min_u64(kernel->max_threads, BLOCK_THREADS);
    uint64_t threads = round_down(SM_REGISTERS / occupancy_registers(kernel), INTERP_WARP_LANES);
    return (unsigned)min_u64(threads, BLOCK_THREADS);
}
