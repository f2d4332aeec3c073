/* The ranks of one host in a ring of named pipes. It stands in for MPI or NCCL, so that the example
 * builds without them and runs under every launcher. A failure is reported on stderr. */
#ifndef PKFT_EXAMPLES_RANKS_RING_H
#define PKFT_EXAMPLES_RANKS_RING_H

#include <stdbool.h>
#include <stdint.h>

struct ring {
    unsigned rank, size;
    int from_previous, to_next;
};

/* Takes the rank and the size from the variables of mpirun, torchrun or srun. */
void ring_find_place(struct ring *ring);
/* All ranks give the same folder, which must exist. */
bool ring_connect(struct ring *ring, const char *folder);
/* Replaces `*value` by its sum over all ranks. It fails unless all are at the same step. */
bool ring_sum(const struct ring *ring, uint64_t step, uint64_t *value);

#endif
