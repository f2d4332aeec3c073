/* Connects the interpreter to memory and to the program's output. */
#ifndef PKFT_SIMGPU_BUS_H
#define PKFT_SIMGPU_BUS_H

#include "tests/simgpu/interp/interp.h"

/* The owner of each block that uses it must be a struct writer. */
const struct interp_device *bus_of(int device);
/* Call after taking the space lock, before running any warp. */
void bus_refresh(void);

#endif
