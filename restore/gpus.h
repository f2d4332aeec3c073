/* Steers a command away from GPUs that have failed it, by the order of CUDA_VISIBLE_DEVICES. It
 * never offers a GPU that the command could not see before, and keeps their number. */
#ifndef PKFT_RESTORE_GPUS_H
#define PKFT_RESTORE_GPUS_H

#include <stddef.h>

#include "common/board.h"

/* Zeroed before use. */
struct gpus {
    struct gpu_id order[BOARD_MAX_GPUS];
    size_t count; /* 0 until a GPU has been replaced */
    struct gpu_id suspects[BOARD_MAX_GPUS];
    size_t suspect_count;
};

/* After a sticky error: exchanges the GPUs that are to blame for unused ones, and says so. Gives
 * whether it has. */
bool gpus_avoid_fault(struct gpus *gpus, const struct board *board);

/* Sets CUDA_VISIBLE_DEVICES, if the order has changed. */
int gpus_export(const struct gpus *gpus);

const char *gpus_name_fault(uint64_t fault);

#endif
