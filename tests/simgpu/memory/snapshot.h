/* Snapshots: the GPU's own account of which pages of device memory changed, and to what. */
#ifndef PKFT_SIMGPU_SNAPSHOT_H
#define PKFT_SIMGPU_SNAPSHOT_H

/* Traces each page that was written or mapped since the last call. Needs the space lock. */
void snapshot_take(void);

#endif
