/* What the copy calls share. */
#ifndef PKFT_SIMGPU_COPY_H
#define PKFT_SIMGPU_COPY_H

#include "tests/simgpu/api/describe.h"

#include "tests/simgpu/streams/work.h"

/* Reads the source, which is on the host, at once. Afterwards the program may change it. */
void copy_stage(struct work *work);

#endif
