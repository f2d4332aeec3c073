/* pkft's own kernels, built as one PTX module that the shim embeds. */
#include "shim/executor/cut.cuh"
#include "shim/executor/resident.cuh"
