/* The state of a running block and of its warps, and the handlers that work on it. */
#ifndef PKFT_SIMGPU_INTERP_MACHINE_H
#define PKFT_SIMGPU_INTERP_MACHINE_H

#include "tests/simgpu/interp/code.h"

#define ALL_LANES UINT32_MAX

#define FOR_EACH_LANE(lane, lanes)                                                                 \
    for (uint32_t rest_ = (lanes), (lane) = 0; rest_ && ((lane) = first_lane(rest_), true);        \
         rest_ &= rest_ - 1)

enum {
    BARRIER_COUNT = 16,
    NO_BARRIER = -1,
    WINDOW_CACHE_SIZE = 64,
    POLL_HISTORY = 4,
    MATRIX_MAX_DEPTH = 32
};

/* The CUresult of each kind of fault. */
enum fault_code {
    FAULT_OUT_OF_MEMORY = 2,
    FAULT_ILLEGAL_ADDRESS = 700,
    FAULT_ASSERT = 710,
    FAULT_STACK = 714,
    FAULT_ILLEGAL_INSTRUCTION = 715,
    FAULT_MISALIGNED = 716,
    FAULT_ADDRESS_SPACE = 717,
    FAULT_INVALID_PC = 718,
    FAULT_TRAP = 719
};

/* Where the registers of each operand of a matrix instruction are put aside. */
enum fragment {
    FRAGMENT_A = 0,
    FRAGMENT_B = 4,
    FRAGMENT_C = 6,
    FRAGMENT_D = 10,
    FRAGMENT_COUNT = 14
};

/* Lanes can run together when their positions are equal. Lanes in different frames may use the
 * same slot for different things, so no handler may change a lane that it was not given. */
struct position {
    const struct op *op;
    uint32_t frame; /* its first slot */
    uint32_t stack; /* the top of its local memory */
};

struct warp {
    struct row *rows;     /* of the current frame */
    uint32_t *predicates; /* likewise */
    const struct row *constants_end;
    struct interp_block *block;
    struct interp_outcome *outcome;
    struct interp_actor actor;

    struct position at; /* of the active lanes */
    uint32_t active;    /* 0 when every lane is parked */
    uint32_t alive;
    uint32_t waiting;            /* at a collective or a barrier */
    uint32_t deferred;           /* have had their turn, and let the other lanes run */
    uint32_t idle;               /* deferred because they slept or spun */
    const struct op *reconverge; /* where the active lanes catch up with parked ones, or NULL */
    uint32_t laps;               /* backward branches in this turn */
    int barrier;                 /* that the whole warp has arrived at, or NO_BARRIER */

    uint64_t trace; /* a hash of the addresses used and values polled since the last poll's lap */
    bool has_polled;
    uint32_t poll_count;
    uint64_t past_traces[POLL_HISTORY];

    uint32_t members;      /* of the collective that is completing */
    bool has_whole_matrix; /* no lane was missing from the last matrix instruction */

    struct row *all_rows;
    uint32_t *all_predicates;
    uint32_t slot_capacity;
    uint8_t *local;
    uint32_t local_stride; /* from one lane's local memory to the next's */

    struct row thread_index[3];
    struct position parked[LANES]; /* of the lanes that are alive and not active */
    uint64_t shown[LANES];         /* each lane's MEET_VALUE */
    uint32_t wait_mask[LANES];
    uint32_t wait_key[LANES]; /* lanes meet only if these are equal too */
    struct row fragments[FRAGMENT_COUNT];
};

struct barrier {
    uint32_t arrived;  /* threads, counted in whole warps */
    uint32_t expected; /* 0 for all that have not exited */
    uint32_t voters, votes;
};

struct interp_block {
    const struct interp_launch *launch;
    const struct interp_module *module;
    struct interp_block_place place;
    struct warp *warps;
    uint32_t warp_count, warp_capacity, live_warps;
    uint32_t indexed_dim[3]; /* the shape that the warps' thread_index is for */
    uint8_t garbage;
    uint32_t shared_capacity;
    /* By their own addresses, and by generic ones. */
    struct interp_window shared, generic_shared, parameters, generic_parameters;
    struct barrier barriers[BARRIER_COUNT];
    struct barrier released; /* the barrier whose warps are being let go */
    const struct interp_device *cached_device;
    uint64_t cached_generation;
    struct interp_window cache[WINDOW_CACHE_SIZE];
};

static ALWAYS_INLINE uint32_t first_lane(uint32_t lanes)
{
    return (uint32_t)__builtin_ctz(lanes);
}

static ALWAYS_INLINE const struct row *source_row(const struct warp *warp, int32_t slot)
{
    return (slot < 0 ? warp->constants_end : warp->rows) + slot;
}

static ALWAYS_INLINE uint64_t lane_read(const struct warp *warp, struct operand operand,
                                        uint32_t lane)
{
    return source_row(warp, operand.low)->lane[lane] |
           (uint64_t)source_row(warp, operand.high)->lane[lane] << 32;
}

static ALWAYS_INLINE void lane_write(struct warp *warp, struct operand operand, uint32_t lane,
                                     uint64_t value)
{
    warp->rows[operand.high].lane[lane] = (uint32_t)(value >> 32);
    warp->rows[operand.low].lane[lane] = (uint32_t)value;
}

static ALWAYS_INLINE void predicate_write(struct warp *warp, struct operand operand, uint32_t lanes,
                                          uint32_t bits)
{
    warp->predicates[operand.low] = (warp->predicates[operand.low] & ~lanes) | (bits & lanes);
}

static ALWAYS_INLINE void warp_trace(struct warp *warp, uint64_t word)
{
    warp->trace = (warp->trace ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static ALWAYS_INLINE uint8_t *lane_local(const struct warp *warp, uint32_t lane)
{
    return warp->local + (size_t)lane * warp->local_stride;
}

static ALWAYS_INLINE bool window_holds(const struct interp_window *window, uint64_t address,
                                       uint64_t bytes)
{
    return address - window->start < window->bytes &&
           bytes <= window->bytes - (address - window->start);
}

/* Each op has a place in the cache, as it nearly always stays within one allocation. */
static ALWAYS_INLINE struct interp_window *cached_window(const struct op *op, struct warp *warp)
{
    return &warp->block->cache[op->ordinal % WINDOW_CACHE_SIZE];
}

/* block.c */

/* Grows the warp's frames and local memory, keeping what they hold; 0 or -ENOMEM. */
int warp_reserve(struct warp *warp, uint32_t slots, uint32_t local_bytes);
/* Describes the fault in the run's outcome, and returns false. */
bool warp_fault(struct warp *warp, const struct op *op, uint32_t lane, enum fault_code code,
                const char *format, ...) __attribute__((format(printf, 5, 6)));

/* warp.c */

void warp_enter_frame(struct warp *warp, struct position position);
void warp_park(struct warp *warp, uint32_t lanes, struct position position);
/* Those of `lanes`, which are parked, that are at the same position as `lane`. */
uint32_t warp_lanes_beside(const struct warp *warp, uint32_t lanes, uint32_t lane);

/* meet.c. Each of these leaves warp->active at 0 if it parks any lane. */

/* `lanes` are the active ones whose guard holds. False on a fault. */
bool warp_meet(const struct op *op, struct warp *warp, uint32_t lanes);
/* The other active lanes must have been parked. */
void warp_exit_lanes(struct warp *warp, uint32_t lanes);

/* call.c. Both park `lanes` where they go next. */

handler warp_call, warp_return;

/* access.c */

/* The window for the op's access at `address`, in the op's own space; false if there is none. Local
 * memory is given as lane 0's. */
bool access_find_window(const struct op *op, struct warp *warp, uint64_t address,
                        struct interp_window *window, enum space *space);
/* Reads from a generic address for a built-in function; false on a fault. */
bool access_read(const struct op *op, struct warp *warp, uint32_t lane, uint64_t address,
                 void *bytes, size_t length);
handler access_load, access_load_prefix, access_store, access_atomic, access_fence;

/* collective.c */

enum shuffle_mode {
    SHUFFLE_UP,
    SHUFFLE_DOWN,
    SHUFFLE_BUTTERFLY,
    SHUFFLE_INDEX
};

enum vote_mode {
    VOTE_ALL,
    VOTE_ANY,
    VOTE_UNIFORM,
    VOTE_BALLOT,
    VOTE_COUNT /* of barriers only */
};

handler collective_shuffle, collective_vote, collective_match, collective_reduce, collective_sync,
    collective_barrier_vote;

/* matrix.c */

/* op->count registers, to the fragments from op->mode on; and from FRAGMENT_D. */
handler matrix_put, matrix_take;
/* Loads 16 bytes in each lane that names a row of the first op->mode tiles. */
handler matrix_load_rows;
/* Collectives. The first deals op->count tiles, transposed if op->mode. The last multiplies
 * op->count rows of op->mode columns. */
handler matrix_share_rows, matrix_transpose, matrix_multiply;

/* special.c */

/* The mode of special_read for a register such as "%tid" and its component; or -1. */
int special_find(const char *name, const char *component);
handler special_read, special_active_mask, special_local_address, special_dynamic_shared,
    special_trap, special_unsupported;

/* print.c */

handler print_formatted, print_failed_assertion;

#endif
