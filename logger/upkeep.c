/* When to compact, and how fast the writer may go meanwhile. In units of the live bytes, the files
 * that a pass keeps hold 1.18, a third is written before the next, the segment at the base's end
 * adds an eighth, the writer 0.31 during the pass, and the pass's copy at most 1. That is under 3.
 */
#include "logger/upkeep.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "logger/folder.h"
#include "logger/request.h"

#define MIN_BYTES_PER_PASS MIB
#define MIN_SEGMENT_BYTES MIB
#define MAX_SEGMENT_BYTES (4 * GIB)
#define MIN_LEAD_BYTES (256 * KIB)
#define STUCK_NS (10 * SECOND)

enum {
    EPOCHS_PER_PASS = 4096, /* bounds the time and the memory that opening the log takes */
    SEGMENTS_PER_LOG = 16,
    COPIED_PER_WRITTEN = 4,
};

static void *run_pass(void *argument)
{
    struct upkeep *upkeep = argument;
    /* The writer's own has room for one write only. */
    struct storage *storage = storage_open_uring() ?: storage_pwrite();
    upkeep->pass.storage = storage;
    upkeep->status = compact(&upkeep->pass, &upkeep->error);
    storage->release(storage);
    /* Publishes the results; pairs with the acquire in upkeep_tend(). */
    store_release(&upkeep->has_ended, 1);
    doorbell_ring(&upkeep->header->to_daemon);
    return NULL;
}

static int start_pass(struct upkeep *upkeep, struct error *error)
{
    upkeep->pass = writer_compaction(upkeep->writer);
    upkeep->pass.retention.released_step = upkeep->released_step;
    upkeep->at_start = *writer_summary(upkeep->writer);
    upkeep->answers_prune = upkeep->prune_is_asked;
    upkeep->has_ended = upkeep->copied_bytes = upkeep->inherited_bytes = 0;
    upkeep->copied_ns = clock_now_ns();
    upkeep->pass_count++;
    int failure = pthread_create(&upkeep->thread, NULL, run_pass, upkeep);
    upkeep->is_running = failure == 0;
    return failure ? error_set(error, -failure, "cannot start to compact: %s", strerror(failure))
                   : 0;
}

/* Ending the daemon tells the user that the log is damaged, or cannot be kept small. A full disk is
 * left to the writer to meet, and a pass before the first commit must not keep that from coming. */
static bool failure_ends_daemon(const struct upkeep *upkeep)
{
    return upkeep->status < 0 && upkeep->status != -ECANCELED && !is_out_of_room(upkeep->status) &&
           upkeep->at_start.commit_count > 0;
}

static int finish_pass(struct upkeep *upkeep, struct error *error)
{
    const struct compaction *pass = &upkeep->pass;
    upkeep_release(upkeep);
    if (failure_ends_daemon(upkeep))
        return error_set(error, upkeep->status, "cannot compact the log: %s", upkeep->error.text);
    if (upkeep->answers_prune) {
        request_answer(pass->member_folder, REQUEST_PRUNE);
        upkeep->prune_is_asked = false;
    }
    upkeep->live_bytes = pass->live_bytes ?: upkeep->live_bytes;
    upkeep->file_bytes = pass->file_bytes;
    upkeep->later_bytes = pass->later_bytes;
    upkeep->later_epochs = pass->later_epochs;
    return 0;
}

static uint64_t measure_segments(const char *member_folder)
{
    struct listing listing;
    uint64_t bytes = 0;
    folder_list(member_folder, &listing, NULL);
    for (size_t i = 0; i < listing.segments.count; i++) {
        char path[PATH_MAX];
        struct stat file;
        if (segment_path(path, member_folder, listing.segments.items[i], NULL) == 0 &&
            stat(path, &file) == 0)
            bytes += (uint64_t)file.st_size;
    }
    listing_release(&listing);
    return bytes;
}

/* Where epochs cannot go, passes come ever more rarely, so their total cost stays linear. */
static bool pass_is_due(const struct upkeep *upkeep, const struct writer_summary *now)
{
    if (upkeep->prune_is_asked || (now->follows_full_disk && upkeep->pass_count == 0))
        return true;
    uint64_t epochs = now->commit_count - upkeep->at_start.commit_count;
    uint64_t bytes =
        now->committed_bytes - upkeep->at_start.committed_bytes + upkeep->inherited_bytes;
    uint64_t live_bytes = min_u64(upkeep->live_bytes, now->state_bytes);
    if (epochs == 0 ||
        (!writer_compaction(upkeep->writer).retention.keep && !upkeep->released_step))
        return false;
    return bytes >= max_u64(MIN_BYTES_PER_PASS, max_u64(live_bytes / 3, upkeep->later_bytes / 4)) ||
           epochs >= max_u64(EPOCHS_PER_PASS, upkeep->later_epochs / 4);
}

static int poll_folder(struct upkeep *upkeep, struct error *error)
{
    const char *folder = writer_compaction(upkeep->writer).member_folder;
    uint64_t now_ns = clock_now_ns();
    if (now_ns < upkeep->next_poll_ns)
        return 0;
    if (upkeep->next_poll_ns == 0)
        upkeep->inherited_bytes = measure_segments(folder);
    upkeep->next_poll_ns = now_ns + UPKEEP_POLL_NS;
    int status = writer_check_ownership(upkeep->writer, error);
    if (status == 0 && request_is_pending(folder, REQUEST_CUT)) {
        /* Pairs with the shim's acquire. */
        store_release(&upkeep->header->cut_requests, upkeep->header->cut_requests + 1);
        request_answer(folder, REQUEST_CUT);
    }
    upkeep->prune_is_asked = request_is_pending(folder, REQUEST_PRUNE);
    return status;
}

/* A file can go only as a whole, so segments are a fixed share of the log. */
static uint64_t segment_bytes(const struct upkeep *upkeep, const struct writer_summary *now)
{
    uint64_t log_bytes =
        upkeep->file_bytes + now->committed_bytes - upkeep->at_start.committed_bytes;
    return min_u64(max_u64(log_bytes / SEGMENTS_PER_LOG, MIN_SEGMENT_BYTES), MAX_SEGMENT_BYTES);
}

int upkeep_tend(struct upkeep *upkeep, struct error *error)
{
    if (upkeep->has_stopped)
        return 0;
    const struct writer_summary *now = writer_summary(upkeep->writer);
    int status = poll_folder(upkeep, error);
    /* Pairs with the release in run_pass(). */
    if (status == 0 && upkeep->is_running && load_acquire(&upkeep->has_ended))
        status = finish_pass(upkeep, error);
    if (status == 0 && !upkeep->is_running && pass_is_due(upkeep, now))
        status = start_pass(upkeep, error);
    writer_roll_at(upkeep->writer, segment_bytes(upkeep, now));
    return status;
}

static bool pass_is_stuck(struct upkeep *upkeep, uint64_t copied_bytes)
{
    if (copied_bytes != upkeep->copied_bytes)
        upkeep->copied_ns = clock_now_ns();
    upkeep->copied_bytes = copied_bytes;
    return clock_now_ns() - upkeep->copied_ns >= STUCK_NS;
}

bool upkeep_allows_pages(struct upkeep *upkeep)
{
    if (!upkeep->is_running || upkeep->has_stopped)
        return true;
    const struct writer_summary *now = writer_summary(upkeep->writer);
    /* Pairs with the release in the pass's copying. */
    uint64_t copied_bytes = load_acquire(&upkeep->pass.copied_bytes);
    uint64_t lead = max_u64(MIN_LEAD_BYTES, (upkeep->live_bytes ?: now->state_bytes) / 16);
    bool needs_room_first = now->follows_full_disk && upkeep->pass_count == 1;
    return pass_is_stuck(upkeep, copied_bytes) ||
           (!needs_room_first && now->written_bytes - upkeep->at_start.written_bytes <=
                                     lead + copied_bytes / COPIED_PER_WRITTEN);
}

void upkeep_stop(struct upkeep *upkeep)
{
    upkeep->has_stopped = true;
    /* Pairs with the acquire in the pass's copying. */
    store_release(&upkeep->pass.is_cancelled, 1);
}

void upkeep_release(struct upkeep *upkeep)
{
    if (upkeep->is_running)
        pthread_join(upkeep->thread, NULL);
    upkeep->is_running = false;
}
