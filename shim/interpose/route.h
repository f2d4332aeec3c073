/* Maps the driver's entry points to the ones that the program gets instead. */
#ifndef PKFT_SHIM_INTERPOSE_ROUTE_H
#define PKFT_SHIM_INTERPOSE_ROUTE_H

#include "shim/api/wrapper.h"

/* The row of an exported symbol, or ROW_COUNT. */
enum row row_of_symbol(const char *symbol);
/* The row that cuGetProcAddress means by a name without suffixes, or ROW_COUNT. */
enum row row_of_request(const char *name, int version, bool per_thread);

/* What to hand out for `real`, which is the driver's entry point for that row. With ROW_COUNT it
 * is a function that pkft does not know, and that ends protection if it is ever called. */
void *route_to(enum row row, const char *name, void *real);

#endif
