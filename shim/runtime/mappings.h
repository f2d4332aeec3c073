/* Memory that the program maps by itself. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_MAPPINGS_H
#define PKFT_SHIM_RUNTIME_MAPPINGS_H

#include <stdbool.h>

/* Whether some memory has been used and is still held, but has no address. No cut could save it. */
bool mappings_hide_memory(void);

#endif
