/* A kernel that can allocate on the device. pkft judges it by its code, so the software GPU, which
 * has no device heap, is spared the call itself. */
#include <stdint.h>
#include <stdlib.h>

extern "C" __global__ void use_heap(void **slot, uint32_t count, uint32_t salt)
{
    if (salt == 0)
        *slot = malloc(count);
}
