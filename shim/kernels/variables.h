/* Module variables, which are protected like any other memory but move between runs. A variable's
 * id comes from its module and name, so it does not depend on when it is first used. */
#ifndef PKFT_SHIM_KERNELS_VARIABLES_H
#define PKFT_SHIM_KERNELS_VARIABLES_H

#include "shim/kernels/modules.h"
#include "shim/memory/extents.h"

struct variable {
    uint64_t id, address, size;
    const struct module *module; /* NULL once that is unloaded */
    void *loaded_value;          /* kept if the loader put addresses into it */
    bool is_taped;               /* that value is */
};

struct variables {
    struct map by_id;
    struct extents *extents;
};

/* Where a module's variables go. `stream` is pkft's own in the module's context, which is current.
 */
struct variable_home {
    unsigned context;
    CUstream stream;
};

/* Each new variable gets a dormant extent. The module has been read. */
int variables_add(struct variables *variables, const struct module *module, const char *name,
                  struct variable_home home, struct error *error);
int variables_add_used(struct variables *variables, struct module *module,
                       struct variable_home home, struct error *error);

/* Marks the module's variables as gone, and passes each one's extent to `drop`. */
void variables_retire(struct variables *variables, const struct module *module,
                      void (*drop)(struct extent *extent));

#endif
