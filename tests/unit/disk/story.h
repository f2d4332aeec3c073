/* Does to a log what the daemon and the tools would, and remembers what each epoch held and what
 * the writer promised. A script has a letter for each act:
 *
 *   E  enrol, unless that is done        c  commit an epoch
 *   O  resume the newest epoch           b  commit a large one; h, a huge one
 *   o  resume the one before it          r  commit one, and revoke it
 *   C  carry on, as a new daemon does    k  compact beside the writer
 *   x  close the writer                  p  prune to one epoch
 *   F  mark the member finished          f  send pages of an extent that is then freed
 */
#ifndef PKFT_TESTS_UNIT_DISK_STORY_H
#define PKFT_TESTS_UNIT_DISK_STORY_H

#include <limits.h>

#include "logger/reader.h"
#include "logger/writer.h"

/* Where the runs are kept, within the root. */
#define STORY_DIR "jobs/log"

enum {
    STORY_STEPS = 32,
    STORY_EXTENTS = 2,
    STEADY_PAGES = 3,
    LARGE_PAGES = 40,  /* enough for a write of their own, which io_uring takes */
    HUGE_PAGES = 1100, /* enough for a direct one, and to fill a buffer while that is in flight */
};

/* An epoch is known by its step, which counts the attempts to commit. Step 0 is the empty state. */
struct told_epoch {
    uint64_t parent;
    struct told_extent {
        uint64_t id, pages, seeds[STEADY_PAGES];
    } extents[STORY_EXTENTS];
    bool is_durable, may_be_revoked, is_revoked;
};

/* Without a writer it holds no pointer of its own, so a copy can go another way. */
struct story {
    struct storage *storage;
    char root[PATH_MAX];
    char member[PATH_MAX]; /* within the root; "" until it is enrolled */
    struct writer *writer;
    struct log_branch_info info;
    uint64_t tip, generation;
    bool must_send_all;

    struct told_epoch steps[STORY_STEPS];
    uint64_t last_step;
    uint64_t floor;  /* a restore gives this step or a later one */
    uint64_t oldest; /* it and its descendants are retained */
    bool is_finished;
};

void story_start(struct story *story, struct storage *storage, const char *root);
/* Stops at the first act that fails, and then closes the writer. */
int story_tell(struct story *story, const char *script, struct error *error);
/* What the daemon's other thread may do at any moment. */
int story_compact(struct story *story, uint64_t keep, struct error *error);

const char *story_member_in(const struct story *story, const char *root, char folder[PATH_MAX]);

/* What an epoch holds. A page is given by its seed, as fake_page_fill() takes it. */
uint64_t told_seed(const struct told_extent *extent, uint32_t page);
size_t told_extents(const struct story *story, uint64_t step, struct log_extent *extents);
struct log_region told_region(const struct story *story, uint64_t step);
void told_blob(uint64_t step, struct buffer *blob);
void told_tape(uint64_t step, struct buffer *tape);

#endif
