/* Allocations and mappings are where they were. Variables, functions and pinned buffers are not, so
 * every restored word is checked against their old addresses. A variable that still holds what the
 * loader gave it gets what the loader has given it this time. */
#include "shim/runtime/refill.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "shim/driver/wait.h"
#include "shim/epoch/apply.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/resumable_launches.h"
#include "shim/runtime/state.h"

/* Where one of the epoch's extents goes. */
struct target {
    struct extent *extent;           /* NULL for a variable whose module is not loaded */
    const struct variable *variable; /* if the loader puts addresses into it, */
    const char *old_loaded_value;    /* and these were the recorded run's */
    bool is_changed;
    uint64_t stale_word_at; /* where it holds an address that has moved, or 0 */
};

struct refill {
    struct source source;
    const struct log *log;
    const struct log_epoch *epoch;
    struct log_extent *logged;
    struct target *targets;
    struct ranges moved;
    struct digest skipped; /* of the pages that have no target */
    struct applier *applier;
    struct error *error;
};

static int note_moved(struct refill *refill, uint64_t start, uint64_t end)
{
    return ranges_add(&refill->moved, (struct range){start, end}) < 0
               ? error_no_memory(refill->error)
               : 0;
}

/* The words that the loader set differently are the old addresses of functions and variables. */
static int note_relocations(struct refill *refill, const struct target *target)
{
    int status = 0;
    for (uint64_t at = 0, old; at + sizeof old <= target->variable->size && status == 0;
         at += sizeof old) {
        memcpy(&old, target->old_loaded_value + at, sizeof old);
        if (memcmp(&old, (char *)target->variable->loaded_value + at, sizeof old) != 0)
            status = note_moved(refill, old, old + 1);
    }
    return status;
}

static int match_variable(struct refill *refill, const struct log_extent *logged,
                          struct target *target, const struct player *player)
{
    const struct variable *variable = map_get(&runtime.variables.by_id, logged->id);
    /* Looking a variable up is not taped, so its thread may not have got there yet. No work before
     * the cut has used it then, and it holds what the loader gives it. */
    if (!variable)
        return 0;
    if (variable->module && variable->size != logged->length)
        return error_set(refill->error, -EILSEQ, "a module variable has changed its size");

    target->extent = variable->module ? extents_find(&runtime.extents, variable->address) : NULL;
    /* A pointer may be one past the end. */
    int status = variable->address == logged->address
                     ? 0
                     : note_moved(refill, logged->address, logged->address + logged->length + 1);
    const struct taped *loaded = player_fact(player, TAPE_VARIABLE, logged->id);
    if (status < 0 || !variable->loaded_value || !loaded ||
        loaded->entry.payload_bytes != variable->size)
        return status;
    target->variable = variable;
    target->old_loaded_value = loaded->payload;
    return note_relocations(refill, target);
}

static int match_memory(struct refill *refill, const struct log_extent *logged,
                        struct target *target)
{
    uint64_t address =
        logged->kind == EXTENT_THREADS ? resumable_threads_address() : logged->address;
    struct extent *extent = target->extent = extents_find(&runtime.extents, address);
    if (extent && extent->id == logged->id && extent->address == address &&
        extent->length == logged->length)
        return 0;
    return error_set(refill->error, -EILSEQ,
                     "the epoch holds %" PRIu64 " bytes at %#" PRIx64
                     " that the program has not allocated",
                     logged->length, logged->address);
}

/* Leaves dormant the extents that the epoch lacks: variables of modules that the recorded run had
 * unloaded by the cut, or had not used yet. */
static int match_extents(struct refill *refill, const struct player *player)
{
    struct extents *extents = &runtime.extents;
    for (size_t i = 0; i < extents->list.count; i++)
        extents->has_dormant = extents->list.items[i].is_dormant = true;

    int status = 0;
    for (size_t i = 0; i < refill->epoch->extent_count && status == 0; i++) {
        struct target *target = &refill->targets[i];
        status = refill->logged[i].kind == EXTENT_VARIABLE
                     ? match_variable(refill, &refill->logged[i], target, player)
                     : match_memory(refill, &refill->logged[i], target);
        if (target->extent)
            target->extent->is_dormant = false;
    }
    for (size_t i = 0; i < extents->list.count && status == 0; i++)
        if (extents->list.items[i].is_dormant && extents->list.items[i].kind != EXTENT_VARIABLE)
            status = error_set(refill->error, -EILSEQ,
                               "the program has memory at %#" PRIx64 " that the epoch lacks",
                               extents->list.items[i].address);
    return status;
}

static int note_pinned(struct refill *refill, const struct player *player)
{
    const struct taped *pinned = player_fact(player, TAPE_PINNED, 0);
    struct range range;
    int status = 0;
    for (uint64_t at = 0; pinned && at + sizeof range <= pinned->entry.payload_bytes && status == 0;
         at += sizeof range) {
        memcpy(&range, pinned->payload + at, sizeof range);
        status = note_moved(refill, range.start, range.end);
    }
    return status;
}

static uint64_t find_stale_word(const struct ranges *moved, const struct log_page *page)
{
    if (!page->bytes || !moved->list.count)
        return 0;
    uint64_t lowest = moved->list.items[0].start,
             span = moved->list.items[moved->list.count - 1].end - lowest;
    for (uint64_t at = 0, word; at < PAGE_BYTES; at += sizeof word) {
        memcpy(&word, (const char *)page->bytes + at, sizeof word);
        if (word - lowest < span && ranges_overlap(moved, (struct range){word, word + 1}))
            return page->extent->address + (uint64_t)page->page * PAGE_BYTES + at;
    }
    return 0;
}

static bool is_as_loaded(const struct target *target, const struct log_page *page)
{
    static const char zeros[PAGE_BYTES];
    uint64_t offset = (uint64_t)page->page * PAGE_BYTES;
    return target->variable && memcmp(page->bytes ?: zeros, target->old_loaded_value + offset,
                                      min_u64(target->variable->size - offset, PAGE_BYTES)) == 0;
}

static int visit_page(void *context, const struct log_page *page)
{
    struct refill *refill = context;
    struct target *target = &refill->targets[page->extent_index];
    restore_count_page();
    if (!target->extent) {
        digest_add(&refill->skipped, page->extent->id, page->page,
                   fingerprint_page(&runtime.epochs.key, page->bytes));
        return 0;
    }
    target->is_changed |= !is_as_loaded(target, page);
    target->stale_word_at = target->stale_word_at ?: find_stale_word(&refill->moved, page);
    return apply_page(refill->applier, target->extent, page->page, page->bytes, refill->error);
}

static int read_pages(struct source *source, struct applier *applier, struct digest *expected,
                      struct error *error)
{
    struct refill *refill = (struct refill *)source;
    refill->applier = applier;
    int status = log_read_pages(refill->log, refill->epoch, visit_page, refill, error);
    for (unsigned half = 0; half < 2; half++)
        expected->half[half] = refill->epoch->cut.digest.half[half] - refill->skipped.half[half];
    return status;
}

static int reload(const struct target *target, struct error *error)
{
    const struct variable *variable = target->variable;
    const struct tracker *tracker = &runtime.epochs.trackers[target->extent->context];
    write_set_add(&runtime.epochs.written,
                  (struct range){variable->address, variable->address + variable->size});
    driver_enter(tracker->context);
    int status = DRIVER(error, cuMemcpyHtoDAsync_v2, variable->address, variable->loaded_value,
                        variable->size, tracker->executor.stream)
                     ?: wait_for_stream(tracker->executor.stream, error);
    driver_leave();
    return status;
}

static int settle(const struct target *target, struct error *error)
{
    if (target->variable && !target->is_changed)
        return reload(target, error);
    if (!target->stale_word_at)
        return 0;
    return error_set(error, -ENOTSUP,
                     "the word that was at %#" PRIx64
                     " points at a variable, a function or a pinned buffer, which has moved",
                     target->stale_word_at);
}

int refill(const struct log *log, const struct log_epoch *epoch, const struct player *player,
           struct error *error)
{
    struct refill state = {.source = {read_pages}, .log = log, .epoch = epoch, .error = error};
    state.targets = calloc(epoch->extent_count + 1, sizeof *state.targets);
    if (!state.targets)
        return error_no_memory(error);

    int status = log_read_extents(log, epoch, &state.logged, error) ?: resumable_adopt_threads(state.logged, epoch->extent_count, error) ?: match_extents(&state, player)
        ?: note_pinned(&state, player) ?: apply_epoch(&runtime.epochs, &state.source, error);
    for (size_t i = 0; i < epoch->extent_count && status == 0; i++)
        status = settle(&state.targets[i], error);

    status = status ?: resumable_check_threads(error);
    ranges_release(&state.moved);
    free(state.logged);
    free(state.targets);
    return status;
}
