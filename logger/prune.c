/* Stands in for the member's owner, for as long as one compaction takes. */
#include "logger/prune.h"

#include <unistd.h>

#include "logger/compaction.h"
#include "logger/index.h"
#include "logger/member.h"
#include "logger/tail.h"

static int drop_tail(struct compaction *compaction, struct error *error)
{
    struct log *log;
    int status = log_open(compaction->member_folder, &log, error);
    if (status == 0 && log->branches.count) {
        compaction->generation = log->scan.branch->generation;
        if (compaction->retention.keep == 0)
            compaction->retention.keep = log->scan.branch->keep;
        if (log->scan.branch->tail_bytes)
            status = tail_drop(compaction->storage, compaction->member_folder,
                               compaction->generation, log->scan.branch_records->needed_end, error);
    }
    log_close(log);
    return status;
}

int prune_member(struct storage *storage, const char *member_folder, uint64_t keep,
                 struct error *error)
{
    int lock = member_lock(storage, member_folder, getpid(), error);
    if (lock < 0)
        return lock;
    struct compaction compaction = {.storage = storage,
                                    .member_folder = member_folder,
                                    .retention = {.keep = keep, .disregards_audit = keep != 0}};
    int status = owner_fence(storage, member_folder, UINT64_MAX, error)
                     ?: drop_tail(&compaction, error) ?: compact(&compaction, error);
    close(lock);
    return status;
}
