/* The vector handlers for AVX-512. */
#define VECTOR_LANES 16
#define VECTOR_TARGET "avx512f,avx512dq,avx2,fma,bmi,popcnt"
#define VECTOR_KIT vector_kit_avx512
#include "tests/simgpu/interp/vector_kit.h"
