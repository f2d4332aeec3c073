/* The vector handlers for AVX2 with FMA. */
#define VECTOR_LANES 8
#define VECTOR_TARGET "avx2,fma,bmi,popcnt"
#define VECTOR_KIT vector_kit_avx2
#include "tests/simgpu/interp/vector_kit.h"
