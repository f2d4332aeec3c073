/* Runs a pass: a new base if retention allows one, and then a sweep. */
#include "logger/compaction.h"

#include "logger/base.h"
#include "logger/index.h"

/* A file stays as it is if this share of it is live. On a full disk, far less is copied. */
enum {
    LIVE_PERCENT_TO_STAY = 85,
    LIVE_PERCENT_TO_STAY_WITHOUT_ROOM = 25
};

static bool lists(const segment_list *list, struct segment_name name)
{
    for (size_t i = 0; i < list->count; i++)
        if (segment_name_equals(segment_name_of(list->items[i]), name))
            return true;
    return false;
}

static bool needs_file(const struct log *log, struct segment_name name)
{
    return lists(&log->segments, name) || lists(&log->sources, name) ||
           (log->base && segment_name_equals(segment_name_of(log->base), name));
}

static int remove_unneeded(const struct compaction *compaction, const struct log *log,
                           const segment_names *names, struct error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < names->count; i++) {
        char path[PATH_MAX];
        if (!needs_file(log, names->items[i]))
            status = compaction_check_token(compaction, error) ?: segment_path(path, compaction->member_folder, names->items[i], error)
                         ?: storage_remove(compaction->storage, path, error);
    }
    return status;
}

static void measure(struct compaction *compaction, const struct log *log)
{
    compaction->file_bytes = compaction->later_bytes = compaction->later_epochs = 0;
    for (size_t i = 0; i < log->branches.count; i++)
        compaction->file_bytes += log->branches.items[i].file_bytes;
    for (size_t i = 0; i < log->epochs.count; i++)
        if (!log->epochs.items[i].is_base) {
            compaction->later_bytes += log->epochs.items[i].logged_bytes;
            compaction->later_epochs++;
        }
    for (size_t i = 0; log->base && i < log->epoch_records.items[0].end; i++)
        if (log->records.items[i].header.type == RECORD_TAPE)
            compaction->file_bytes -=
                min_u64(log->records.items[i].header.body_bytes, compaction->file_bytes);
}

/* The listing comes before each check of the token, so it holds no file of an heir. Opening the log
 * after that proves that it can be read without what goes, and the sync that its base will last. */
static int sweep(struct compaction *compaction, struct error *error)
{
    const char *folder = compaction->member_folder;
    struct listing listing;
    struct log *log = NULL;
    int status = folder_list(folder, &listing, error) ?: log_open(folder, &log, error);
    if (status == 0) {
        measure(compaction, log);
        status = storage_sync_path(compaction->storage, folder, error)
                     ?: remove_unneeded(compaction, log, &listing.others, error)
                        ?: remove_unneeded(compaction, log, &listing.segments, error);
    }
    log_close(log);
    listing_release(&listing);
    return status;
}

static int advance_base(struct compaction *compaction, unsigned live_percent, struct error *error)
{
    struct log *log;
    int status = log_open(compaction->member_folder, &log, error);
    const struct log_epoch *epoch =
        status == 0 ? retention_choose_base(log, compaction->retention) : NULL;
    if (epoch && !epoch->is_base)
        status = base_write(compaction, log, epoch, live_percent, error);
    log_close(log);
    return status;
}

int compact(struct compaction *compaction, struct error *error)
{
    int status = advance_base(compaction, LIVE_PERCENT_TO_STAY, error);
    if (is_out_of_room(status))
        status = sweep(compaction, error)
                     ?: advance_base(compaction, LIVE_PERCENT_TO_STAY_WITHOUT_ROOM, error);
    if (is_out_of_room(status) || status == -ECANCELED)
        sweep(compaction, NULL);
    return status < 0 ? status : sweep(compaction, error);
}
