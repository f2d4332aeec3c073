/* A library that is not the driver, though its names begin like the driver's, or are the same. */
#include "tests/e2e/runtime/neighbour.h"

#define LOOK_ALIKE(name)                                                                           \
    EXPORTED const char *name(void);                                                               \
    const char *name(void)                                                                         \
    {                                                                                              \
        return #name;                                                                              \
    }

LOOK_ALIKE(cudnnCreate)
LOOK_ALIKE(cuNeighbourOnly)
LOOK_ALIKE(cuMemFree_v2)

void find_from_here(void *handle, const char *name, void **found)
{
    *found = dlsym(handle, name);
}
