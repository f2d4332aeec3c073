/* Registers module variables as extents. */
#include "shim/kernels/variables.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "shim/driver/wait.h"

static struct manifest_variable entry_for(const struct module *module, const char *name)
{
    for (size_t i = 0; i < module->manifest.variables.count; i++)
        if (strcmp(module->manifest.variables.items[i].name, name) == 0)
            return module->manifest.variables.items[i];
    return (struct manifest_variable){.name = name};
}

static int keep_loaded_value(struct variable *variable, CUstream stream, struct error *error)
{
    variable->loaded_value = malloc(variable->size);
    if (!variable->loaded_value)
        return error_no_memory(error);
    return DRIVER(error, cuMemcpyDtoHAsync_v2, variable->loaded_value, variable->address,
                  variable->size, stream)
               ?: wait_for_stream(stream, error);
}

static int add(struct variables *variables, const struct module *module,
               struct manifest_variable entry, struct variable_home home, struct error *error)
{
    uint64_t id = checksum(entry.name, strlen(entry.name), module->instance) % VARIABLE_ID_BIT +
                  VARIABLE_ID_BIT;
    if (map_get(&variables->by_id, id))
        return 0;
    if (entry.is_managed)
        return error_set(error, -ENOTSUP, "the variable %s is in managed memory", entry.name);

    CUdeviceptr address;
    size_t size;
    int status = DRIVER(error, cuModuleGetGlobal_v2, &address, &size, module->handle, entry.name);
    if (status < 0)
        return error_set(error, status, "the variable %s cannot be found: %s", entry.name,
                         error->text);
    if (size == 0 || extents_find(variables->extents, address))
        return 0;

    struct variable *variable = malloc(sizeof *variable);
    if (!variable || map_put(&variables->by_id, id, variable) < 0) {
        free(variable);
        return error_no_memory(error);
    }
    *variable = (struct variable){.id = id, .address = address, .size = size, .module = module};
    struct extent extent = {.id = id,
                            .address = address,
                            .length = size,
                            .size = size,
                            .kind = EXTENT_VARIABLE,
                            .context = home.context,
                            .is_dormant = true};
    if (extents_add(variables->extents, &extent) < 0)
        return error_no_memory(error);
    return entry.is_relocated ? keep_loaded_value(variable, home.stream, error) : 0;
}

int variables_add(struct variables *variables, const struct module *module, const char *name,
                  struct variable_home home, struct error *error)
{
    return add(variables, module, entry_for(module, name), home, error);
}

int variables_add_used(struct variables *variables, struct module *module,
                       struct variable_home home, struct error *error)
{
    int status = 0;
    for (size_t i = 0;
         !module->has_variables && i < module->manifest.variables.count && status == 0; i++) {
        struct manifest_variable entry = module->manifest.variables.items[i];
        /* A kernel that reaches a managed one is reported when it runs. */
        if (entry.is_used && !entry.is_managed)
            status = add(variables, module, entry, home, error);
    }
    module->has_variables = status == 0;
    return status;
}

void variables_retire(struct variables *variables, const struct module *module,
                      void (*drop)(struct extent *extent))
{
    struct variable *variable;
    for (size_t cursor = 0; (variable = map_next(&variables->by_id, &cursor));) {
        if (variable->module != module)
            continue;
        struct extent *extent = extents_find(variables->extents, variable->address);
        if (extent)
            drop(extent);
        free(variable->loaded_value);
        *variable = (struct variable){.id = variable->id};
    }
}
