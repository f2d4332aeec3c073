/* Lets the probe call dlsym from inside a library, since the answer can depend on the caller. */
#ifndef PKFT_TESTS_E2E_RUNTIME_NEIGHBOUR_H
#define PKFT_TESTS_E2E_RUNTIME_NEIGHBOUR_H

#include "tests/e2e/runtime/place.h"

/* The result goes through a pointer, so that the call to dlsym cannot become a jump. */
EXPORTED void find_from_here(void *handle, const char *name, void **found);

#endif
