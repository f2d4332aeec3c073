/* Writes the code that moves a thread's state to the area of common/pause.h, and back. An address
 * is saved as its distance from its base. The code uses the registers that saving_start() declares.
 */
#ifndef PKFT_PTXREWRITE_SAVING_H
#define PKFT_PTXREWRITE_SAVING_H

#include "common/pause.h"
#include "ptxrewrite/emitter.h"
#include "ptxrewrite/relocation.h"

/* The start of each thread's state. Its local memory follows, then its registers. */
struct saved_thread {
    uint64_t safepoints_passed;
    uint32_t safepoint, unused;
};

enum direction {
    SAVE,
    RESTORE
};

struct saver {
    struct emitter *emitter;
    struct addresses *addresses;
    const struct relocation *plan;
    struct pause_layout layout;
    uint64_t registers_start; /* in a thread's state */
    unsigned loops;
};

/* Fills the layout, and declares the tags, the scratch registers `a` to `d` (64 bits), `u` to `w`
 * (32) and `p`, and `state`. The caller declares `master`, which is true in a block's first thread.
 */
void saving_start(struct saver *saver);

/* Keeps the tag of the node's result, if that has one. It goes before the node. */
void saving_update_tag(struct saver *saver, uint32_t node);

/* Points `state` at this thread's. The other functions need that. */
void saving_find_state(struct saver *saver);
void saving_move_registers(struct saver *saver, const struct node *safepoint,
                           enum direction direction);
/* All threads of the block run this together. */
void saving_move_memory(struct saver *saver, enum direction direction);

/* Puts the anchors into `a`. */
void saving_digest_anchors(struct saver *saver);

#endif
