/* Admission and rounds. In a round every resident block gets one turn, so none starves. */
#include "tests/simgpu/scheduler/scheduler.h"

#include <cuda.h>
#include <inttypes.h>
#include <string.h>

#include "common/array.h"
#include "common/clock.h"
#include "common/units.h"
#include "common/util.h"
#include "tests/simgpu/base/faults.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"
#include "tests/simgpu/base/trace.h"
#include "tests/simgpu/memory/snapshot.h"
#include "tests/simgpu/scheduler/bus.h"
#include "tests/simgpu/scheduler/turn.h"

#define SLICE_NS (250 * MICROSECOND)

typedef ARRAY(struct resident *) resident_list;

/* By priority, then by arrival. */
static TAILQ_HEAD(, grid) grids = TAILQ_HEAD_INITIALIZER(grids);
static struct resources used[MAX_DEVICES][SM_COUNT];
static resident_list this_round, next_round;
static struct slice round_so_far;
static uint64_t last_id;
static struct dice dice;

static uint64_t volume(const uint32_t dim[3])
{
    return (uint64_t)dim[0] * dim[1] * dim[2];
}

void scheduler_add(struct grid *grid)
{
    struct interp_launch *launch = &grid->launch;
    launch->device = bus_of(grid->device);
    launch->sm_count = SM_COUNT;
    launch->grid_id = ++last_id;
    grid->block_count = volume(launch->grid_dim);
    grid->block =
        occupancy_of_block(launch->kernel, volume(launch->block_dim), launch->dynamic_shared_bytes);

    struct grid *later = TAILQ_FIRST(&grids);
    while (later && later->priority <= grid->priority)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, grid, link);
    else
        TAILQ_INSERT_TAIL(&grids, grid, link);
}

static void begin_grid(struct grid *grid)
{
    const char *name = grid->launch.kernel->name;
    const uint32_t *blocks = grid->launch.grid_dim, *threads = grid->launch.block_dim;
    if (settings.snapshot_kernel && strcmp(name, settings.snapshot_kernel) == 0)
        snapshot_take();
    trace_device(grid->device);
    trace("start %s %u,%u,%u %u,%u,%u", name, blocks[0], blocks[1], blocks[2], threads[0],
          threads[1], threads[2]);
    grid->start_ns = clock_now_ns();
    grid->injected_fault = faults_meet_kernel(name, settings.physical[grid->device]);
}

static void end_grid(struct grid *grid)
{
    held_release_grid(grid->launch.grid_id);
    trace_device(grid->device);
    trace("end %s %" PRIu64 " %" PRIu64, grid->launch.kernel->name, grid->instructions,
          grid->bytes_read);
    TAILQ_REMOVE(&grids, grid, link);
    grid->is_done = true;
}

/* Blocks spread out, as on hardware. Returns the room on all multiprocessors together. */
static uint64_t find_roomiest_sm(const struct grid *grid, unsigned *roomiest)
{
    uint64_t total = 0, most = 0;
    for (unsigned sm = 0; sm < SM_COUNT; sm++) {
        uint64_t room = occupancy_room(&used[grid->device][sm], &grid->block);
        total += room;
        if (room > most) {
            most = room;
            *roomiest = sm;
        }
    }
    return total;
}

static bool admit_block(struct grid *grid)
{
    unsigned sm = 0;
    uint64_t needed = grid->is_cooperative ? grid->block_count - grid->admitted_count : 1;
    if (find_roomiest_sm(grid, &sm) < needed)
        return false;
    if (grid->admitted_count == 0)
        begin_grid(grid);

    occupancy_take(&used[grid->device][sm], &grid->block);
    struct resident resident = {.grid = grid,
                                .writer = {grid->launch.grid_id, ++last_id},
                                .number = grid->admitted_count++,
                                .sm = sm};
    must(ARRAY_PUSH(&next_round, must_copy(&resident, sizeof resident)));
    return true;
}

/* Blocks enter in index order, which scans with look-back rely on. A grid that does not fit keeps
 * all later grids off its device. */
static void admit_blocks(void)
{
    bool is_blocked[MAX_DEVICES] = {0};
    for (struct grid *grid = TAILQ_FIRST(&grids); grid; grid = TAILQ_NEXT(grid, link))
        while (grid->admitted_count < grid->block_count && !is_blocked[grid->device])
            is_blocked[grid->device] = !admit_block(grid);
}

/* Returns whether the grid is done. */
static bool retire_block(struct resident *resident)
{
    struct grid *grid = resident->grid;
    occupancy_give_back(&used[grid->device][resident->sm], &grid->block);
    resident_free(resident);
    if (++grid->finished_count == grid->block_count)
        end_grid(grid);
    return grid->is_done;
}

static void begin_round(void)
{
    admit_blocks();
    resident_list empty = this_round;
    this_round = next_round;
    next_round = empty;
    round_so_far = (struct slice){.wake_ns = UINT64_MAX};
}

/* Returns whether a grid is done. */
static bool run_any_block(uint64_t now_ns, struct slice *slice)
{
    size_t index = dice_throw(&dice, this_round.count);
    struct resident *resident = this_round.items[index];
    this_round.items[index] = this_round.items[--this_round.count];

    bool has_finished = turn_take(resident, now_ns, &round_so_far);
    round_so_far.progressed |= has_finished;
    slice->progressed |= round_so_far.progressed;
    slice->fault = round_so_far.fault ?: resident->grid->injected_fault;
    if (has_finished)
        return retire_block(resident);
    must(ARRAY_PUSH(&next_round, resident));
    return false;
}

static int check_watchdog(uint64_t now_ns)
{
    for (struct grid *grid = TAILQ_FIRST(&grids); grid; grid = TAILQ_NEXT(grid, link)) {
        if (grid->admitted_count > 0 && now_ns - grid->start_ns > settings.watchdog_ns) {
            report("error 702: the watchdog ended kernel %s after %s", grid->launch.kernel->name,
                   format_duration(settings.watchdog_ns).text);
            return CUDA_ERROR_LAUNCH_TIMEOUT;
        }
    }
    return 0;
}

void scheduler_run(struct slice *slice)
{
    uint64_t now_ns = clock_now_ns(), deadline_ns = now_ns + SLICE_NS;
    if (settings.watchdog_ns)
        slice->fault = check_watchdog(now_ns);
    bus_refresh();

    while (!TAILQ_EMPTY(&grids) && !slice->fault) {
        if (this_round.count == 0)
            begin_round();
        if (run_any_block(now_ns, slice))
            return;
        if (this_round.count == 0 && !round_so_far.progressed) {
            slice->wake_ns = min_u64(slice->wake_ns, round_so_far.wake_ns);
            return;
        }
        now_ns = clock_now_ns();
        slice->interrupted = now_ns >= deadline_ns;
        if (slice->interrupted)
            return;
    }
}

void scheduler_abandon(void)
{
    while (this_round.count > 0)
        resident_free(this_round.items[--this_round.count]);
    while (next_round.count > 0)
        resident_free(next_round.items[--next_round.count]);
    memset(used, 0, sizeof used);
    TAILQ_INIT(&grids);
    held_release_all();
}
