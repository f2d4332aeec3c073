/* What a disk holds for certain, and what it was given and has not been asked to sync. It promises
 * no more than POSIX does: syncing a file says nothing of its name, nor a folder of what is in its
 * files. A rename is atomic, and a write harms no byte outside its own range. */
#ifndef PKFT_TESTS_UNIT_DISK_PLATTER_H
#define PKFT_TESTS_UNIT_DISK_PLATTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/array.h"
#include "common/buffer.h"

/* What a loss of power does to the changes that were not synced. */
enum fate {
    FATE_KEPT,
    FATE_DROPPED,
    FATE_ONLY_NAMES, /* folders keep theirs, and files lose theirs */
    FATE_ONLY_BYTES,
    /* The rest depend on a seed. */
    FATE_CUT_SHORT, /* each file and folder keeps those before some point */
    FATE_REORDERED, /* each sector and each name is kept or not */
    FATE_GARBLED,   /* the same, and a sector may hold garbage */
    FATE_COUNT
};

struct node;

/* A zeroed platter is empty. Its first node is the root. */
struct platter {
    ARRAY(struct node *) nodes;
};

struct node *platter_add(struct platter *platter, bool is_folder);
void platter_release(struct platter *platter);

void node_write(struct node *file, uint64_t offset, const void *bytes, size_t length);
void node_truncate(struct node *file, uint64_t length);
/* As one change, removes the name `from` and gives `child` the name `to`. Either may be "". */
void node_relink(struct node *folder, const char *from, const char *to, struct node *child);

bool node_is_synced(const struct node *node);
void node_sync(struct node *node);
/* As after a failed sync on Linux: no later sync will write them. The file still grows. */
void node_lose_writes(struct node *node);

/* Appends, in the form of archive.h, what the disk holds after a loss of power. */
void platter_cut_power(const struct platter *platter, enum fate fate, uint64_t seed,
                       struct buffer *archive);

#endif
