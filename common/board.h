/* What a supervising tool and the shims in its command tell each other while that runs: a shared
 * page, which the environment names. Words are read and written atomically, and nobody locks. */
#ifndef PKFT_COMMON_BOARD_H
#define PKFT_COMMON_BOARD_H

#include <stdbool.h>
#include <stdint.h>

#define BOARD_VARIABLE "PKFT_SUPERVISOR"
#define VISIBLE_GPUS_VARIABLE "CUDA_VISIBLE_DEVICES"

enum {
    BOARD_MAX_GPUS = 64
};

struct gpu_id {
    unsigned char uuid[16];
};

struct board {
    /* Written by the tool. */
    uint64_t magic;
    uint64_t tool;        /* its pid in /proc */
    uint64_t view;        /* a digest of the CUDA_VISIBLE_DEVICES that it passes on */
    uint64_t is_stopping; /* set before it takes a SIGTERM from its pending signals */

    /* Written by the shims. */
    uint64_t used_driver;
    uint64_t fault;       /* the first sticky CUresult, or 0 */
    uint64_t faulted_pid; /* the process that had it */
    /* Only by those that see the GPUs as the tool passed them on. The sets have a bit for each. */
    uint64_t gpu_count, used_gpus, faulted_gpus;
    struct gpu_id gpus[BOARD_MAX_GPUS];
};

#define BOARD_READ(board, field) __atomic_load_n(&(board)->field, __ATOMIC_SEQ_CST)
#define BOARD_WRITE(board, field, value) __atomic_store_n(&(board)->field, value, __ATOMIC_SEQ_CST)

/* Makes a board of the empty file at `path`, which is /proc/PID/fd/N of this process, and names it
 * in the environment. NULL, with errno set, if it cannot. */
struct board *board_export(const char *path);
/* NULL if the environment names none, or one that cannot be reached. */
struct board *board_open(void);
/* Accepts NULL. */
void board_close(struct board *board);

/* Whether this process's CUDA_VISIBLE_DEVICES is the tool's. */
bool board_has_same_view(const struct board *board);

/* Whether the tool has been sent SIGTERM, even if it has not run since. */
bool board_is_stopping(const struct board *board);

#endif
