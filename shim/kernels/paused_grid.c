/* Turns the launches of a cut into orders. A capture's staging buffer is the page ring itself,
 * piece by piece, since no executor could drain another. */
#include "shim/kernels/paused_grid.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/units.h"
#include "shim/driver/wait.h"

static uint64_t reply_of(const struct paused_grid *grid)
{
    /* Pairs with the release in take_order(). */
    return load_acquire(&grid->mailbox->reply);
}

static int await_reply(const struct paused_grid *grid, uint64_t order, struct error *error)
{
    struct patience patience = patience_for(STUCK_NS);
    for (uint64_t reply; (reply = reply_of(grid)) != order;) {
        if (reply != order - 1)
            return error_set(error, -ECANCELED, "a paused kernel has waited too long for the host");
        if (!patience_pause(&patience))
            return error_set(error, -ETIMEDOUT, "a paused kernel has not answered for %s",
                             format_duration(STUCK_NS).text);
    }
    return 0;
}

/* The command's other fields are filled. */
static int give_order(struct paused_grid *grid, enum command_kind kind, struct error *error)
{
    struct pause_mailbox *mailbox = grid->mailbox;
    if (reply_of(grid) != mailbox->order)
        return error_set(error, -ECANCELED, "a paused kernel has waited too long for the host");
    mailbox->command.kind = kind;
    mailbox->command.patience_ns = STUCK_NS;
    /* Pairs with the acquire in take_order(). */
    store_release(&mailbox->order, mailbox->order + 1);
    return await_reply(grid, mailbox->order, error);
}

/* The host has booked this work as done, so the epochs cannot go on without it. */
static int give_vital_order(struct paused_grid *grid, enum command_kind kind, struct error *error)
{
    int status = give_order(grid, kind, error);
    return status == -ECANCELED ? -ETIMEDOUT : status;
}

static uint64_t contiguous_room(struct page_ring pages, uint64_t position)
{
    return min_u64(ring_room(pages.ring, pages.slots, position),
                   pages.slots - position % pages.slots);
}

static int await_room(struct paused_grid *grid, uint64_t position, struct error *error)
{
    struct patience patience = patience_for(STUCK_NS / 2); /* the grid waits twice as long */
    int status = 0;
    while (status == 0 &&
           ring_room(grid->pages.ring, grid->pages.slots, position) < grid->pages.slots / 4)
        status = grid->nudge(error)
                     ?: patience_pause(&patience)
                        ? 0
                        : error_set(error, -ECANCELED, "the log is too slow for a paused kernel");
    return status;
}

/* Sets `is_whole` unless some changed pages did not fit. */
static int capture_piece(struct paused_grid *grid, bool *is_whole, struct error *error)
{
    struct page_table *table = &grid->mailbox->command.table;
    uint64_t position = load_acquire(&grid->pages.ring->published);
    int status = await_room(grid, position, error);
    if (status < 0)
        return status;
    table->staging_slots = contiguous_room(grid->pages, position);
    table->staged_tags = page_ring_tag(grid->pages_on_device, position);
    table->staged_pages = page_ring_payload(grid->pages_on_device, position);
    status = give_vital_order(grid, COMMAND_CAPTURE, error);
    if (status < 0)
        return status;
    *is_whole = grid->report->counts.changed <= table->staging_slots;
    ring_publish(grid->pages.ring,
                 position + min_u64(grid->report->counts.changed, table->staging_slots));
    return 0;
}

/* To the caller it looks like a capture that had nothing to stage. A miss is met only once, so none
 * may be forgotten between pieces. */
static int capture(struct paused_grid *grid, struct error *error)
{
    struct capture_counts *counts = &grid->report->counts;
    uint64_t missed = 0, missed_address = 0;
    int status = 0;
    for (bool is_whole = false; !is_whole && status == 0;) {
        status = capture_piece(grid, &is_whole, error);
        missed += status == 0 ? counts->missed : 0;
        missed_address = counts->missed_address ?: missed_address;
    }
    if (status < 0)
        return missed ? -EIO : status;
    counts->changed = 0;
    counts->missed = missed;
    counts->missed_address = missed_address;
    return 0;
}

static int run(struct stand_in *stand_in, enum own_kernel kernel, unsigned rows, void **arguments,
               struct error *error)
{
    struct paused_grid *grid = (struct paused_grid *)stand_in;
    struct command *command = &grid->mailbox->command;
    command->table = *(const struct page_table *)arguments[0];
    command->edit_count = kernel == KERNEL_EDIT ? rows : 0;
    if (kernel == KERNEL_CAPTURE) {
        command->slice = *(const struct audit_slice *)arguments[1];
        command->has_suspects = *(const uint32_t *)arguments[2];
        return capture(grid, error);
    }

    enum command_kind kind = COMMAND_CLEAR_CARDS;
    if (kernel == KERNEL_EDIT) {
        kind = COMMAND_EDIT;
        command->batch = *(const struct edit_batch *)arguments[1];
    } else if (kernel == KERNEL_SEAL) {
        kind = COMMAND_SEAL;
        command->slice = (struct audit_slice){*(const uint64_t *)arguments[1],
                                              *(const uint64_t *)arguments[2], false};
        command->audited = *(const uint32_t *)arguments[3];
    } else if (kernel == KERNEL_FOLD) {
        kind = COMMAND_FOLD;
        command->scanned = *(const uint32_t *)arguments[1];
        command->has_cards = *(const uint32_t *)arguments[2];
    }
    return give_vital_order(grid, kind, error);
}

/* The driver's own host memory would vanish with the context, so the mailbox is kept for the next.
 */
int paused_grid_set_up(struct paused_grid *grid, struct error *error)
{
    size_t bytes = round_up(sizeof *grid->mailbox, PAGE_BYTES);
    grid->stand_in.run = run;
    if (!grid->mailbox && !(grid->mailbox = aligned_alloc(PAGE_BYTES, bytes)))
        return error_no_memory(error);
    memset(grid->mailbox, 0, bytes);
    grid->mailbox->reply = PAUSE_STEP_LEFT;
    grid->abandoned_ns = 0;
    return DRIVER(error, cuMemHostRegister_v2, grid->mailbox, bytes, CU_MEMHOSTREGISTER_DEVICEMAP)
        ?: DRIVER(error, cuMemHostGetDevicePointer_v2, &grid->mailbox_on_device, grid->mailbox, 0)
        ?: DRIVER(error, cuMemAlloc_v2, &grid->control, sizeof(struct pause_control));
}

void paused_grid_request(struct paused_grid *grid, uint32_t safepoints, uint64_t patience_ns)
{
    /* These pair with the acquire in gather(), and with the leader's poll. */
    store_release(&grid->mailbox->patience_ns, patience_ns);
    store_release(&grid->mailbox->posts.request, ++grid->requests << 32 | safepoints);
}

bool paused_grid_is_requested(const struct paused_grid *grid)
{
    return (uint32_t)grid->mailbox->posts.request != 0;
}

bool paused_grid_is_waiting(const struct paused_grid *grid)
{
    uint64_t reply = reply_of(grid);
    return (reply & PAUSE_STEP_LEFT) == 0 && reply > grid->mailbox->order;
}

/* If another pause has begun between the two reads, the first order finds that out. */
uint64_t paused_grid_take_up(struct paused_grid *grid)
{
    store_release(&grid->mailbox->order, reply_of(grid) & ~PAUSE_STEP_LEFT);
    return load_acquire(&grid->mailbox->serial);
}

bool paused_grid_has_given_up(struct paused_grid *grid)
{
    uint64_t before = grid->abandoned_ns;
    /* Pairs with the release in give_up(). */
    grid->abandoned_ns = load_acquire(&grid->mailbox->abandoned_ns);
    return grid->abandoned_ns != before;
}

int paused_grid_sign(struct paused_grid *grid, struct saved_launch launch, struct error *error)
{
    grid->mailbox->command.launch = launch;
    grid->mailbox->command.edit_count = 0;
    return give_order(grid, COMMAND_SIGN, error);
}

void paused_grid_release(struct paused_grid *grid)
{
    give_order(grid, COMMAND_LEAVE, NULL);
}
