/* For a persistent kernel that has a grid barrier of its own. Under pkft it can be checkpointed at
 * each pkft_safepoint(), and a restore continues it from there. A kernel that uses grid.sync()
 * needs nothing from this file.
 *
 * Every thread of the grid must make the same calls, with a grid barrier between one and the next.
 * `pkft-ptx report` says whether pkft accepts them. */
#ifndef PKFT_DEVICE_H
#define PKFT_DEVICE_H

/* Only a declaration, which pkft finds in the PTX. Without pkft there is no instruction. */
static __device__ __forceinline__ void pkft_safepoint()
{
    asm volatile("{ .reg .b32 pkft_safepoint; }" : : : "memory");
}

#endif
