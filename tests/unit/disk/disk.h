/* A storage backend that passes each operation to a real one, can make one of them fail, and keeps
 * a platter of what would outlast a loss of power. Readers see the real files, as they would see
 * the page cache. */
#ifndef PKFT_TESTS_UNIT_DISK_DISK_H
#define PKFT_TESTS_UNIT_DISK_DISK_H

#include "common/map.h"
#include "logger/storage.h"
#include "tests/unit/disk/platter.h"

enum fault {
    FAULT_NONE,
    FAULT_EIO,      /* the operation is not done; a file's sync loses the writes before it */
    FAULT_LATE_EIO, /* it is done, and yet said to have failed */
    FAULT_FULL,     /* a write stops half way, and from then on nothing can be made or written */
    FAULT_SHORT,    /* a write stops half way, with no error */
    FAULT_KILLED,   /* neither it nor any later one is done */
    FAULT_COUNT
};

struct disk {
    struct storage storage, *real;
    struct platter platter;
    struct map nodes; /* by inode */

    /* Both count from 1. A sync counts only if it has anything to do. */
    uint64_t operations, syncs;
    uint64_t page_writes, direct_writes; /* only the first kind goes through io_uring */
    enum fault fault;
    uint64_t faulty_operation;
    bool has_struck, has_lost_writes;
    uint64_t ignored_sync; /* as if the caller had left it out */

    /* If set, called before each operation. */
    void (*observe)(struct disk *disk);

    bool is_writing;
    struct storage_write started;
    struct buffer started_bytes;
};

/* What `folder` already holds counts as synced. */
void disk_open(struct disk *disk, struct storage *real, const char *folder);
void disk_close(struct disk *disk);

#endif
