/* The program's allocations, which come from the arena. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_ALLOCATIONS_H
#define PKFT_SHIM_RUNTIME_ALLOCATIONS_H

/* Gives back all memory that was freed with work still queued. The gate is held, the GPU idle. */
void allocations_reclaim_idle(void);

#endif
