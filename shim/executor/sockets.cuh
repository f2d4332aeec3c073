/* The places in the executor's PTX where operators.c inserts specialised operators. Each is a block
 * that names its inputs and outputs, and has a comment as its mark. As built, it does nothing, and
 * leaves `done` at 0 for the general operator. */
#ifndef PKFT_SHIM_EXECUTOR_SOCKETS_CUH
#define PKFT_SHIM_EXECUTOR_SOCKETS_CUH

#include "shim/executor/group.cuh"

DEVICE uint32_t lane_key_address()
{
    return static_cast<uint32_t>(__cvta_generic_to_shared(&block_key[0][lane()]));
}

/* Finds which of the group's pages differ from their fingerprints. */
DEVICE bool specialised_scan(const group *owner, const group_head &head, uint32_t *changed)
{
    uint32_t is_done;
    asm volatile("{\n"
                 ".reg .b32 op_done, op_changed, op_tile, op_lane, op_key;\n"
                 ".reg .b64 op_page, op_prints;\n"
                 "mov.b32 op_done, 0; mov.b32 op_changed, 0;\n"
                 "mov.b32 op_tile, %2; mov.b32 op_lane, %3; mov.b32 op_key, %4;\n"
                 "mov.b64 op_page, %5; mov.b64 op_prints, %6;\n"
                 "// socket: scan\n"
                 "mov.b32 %0, op_done; mov.b32 %1, op_changed;\n"
                 "}"
                 : "=r"(is_done), "=r"(*changed)
                 : "r"(static_cast<uint32_t>(head.tile_pages)), "r"(lane()),
                   "r"(lane_key_address()), "l"(head.address + lane() * CHUNK_BYTES),
                   "l"(owner->prints)
                 : "memory");
    return is_done;
}

/* Stores a page and reads it back. Even lanes get the first half of its fingerprint, and odd lanes
 * the second. */
DEVICE bool specialised_patch(const group_head &head, unsigned index, const uint8_t *source,
                              uint64_t *half_print)
{
    uint32_t is_done;
    asm volatile("{\n"
                 ".reg .b32 op_done, op_tile, op_lane, op_key;\n"
                 ".reg .b64 op_print, op_page, op_source;\n"
                 "mov.b32 op_done, 0; mov.b64 op_print, 0;\n"
                 "mov.b32 op_tile, %2; mov.b32 op_lane, %3; mov.b32 op_key, %4;\n"
                 "mov.b64 op_page, %5; mov.b64 op_source, %6;\n"
                 "// socket: patch\n"
                 "mov.b32 %0, op_done; mov.b64 %1, op_print;\n"
                 "}"
                 : "=r"(is_done), "=l"(*half_print)
                 : "r"(static_cast<uint32_t>(head.tile_pages)), "r"(lane()),
                   "r"(lane_key_address()), "l"(page_address(head, index) + lane() * CHUNK_BYTES),
                   "l"(source)
                 : "memory");
    return is_done;
}

#endif
