/* The vector handlers for any x86-64. */
#define VECTOR_LANES 4
#define VECTOR_TARGET "sse2"
#define VECTOR_KIT vector_kit_baseline
#include "tests/simgpu/interp/vector_kit.h"
