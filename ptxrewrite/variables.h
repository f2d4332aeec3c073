/* The variables in global and constant memory that a loaded module has. The shim protects them, and
 * twins share them with the original. */
#ifndef PKFT_PTXREWRITE_VARIABLES_H
#define PKFT_PTXREWRITE_VARIABLES_H

#include "common/array.h"
#include "ptxrewrite/syntax.h"

/* In a twin: the address of each listed variable, as a .u64 in constant memory. */
#define VARIABLES_TABLE_NAME "__pkft_variables"

enum {
    VARIABLES_TABLE_LIMIT = 8192 /* entries, which fill a bank of constant memory */
};

struct module_variable {
    const char *name;  /* as cuModuleGetGlobal takes it */
    bool is_used;      /* some kernel can reach it */
    bool is_relocated; /* the loader puts addresses into it */
    bool is_managed;
};

/* Sorted by name. free(items) releases it. */
typedef ARRAY(struct module_variable) variable_list;

enum variable_role {
    VARIABLE_TRANSIENT, /* a register, a parameter, or in local or shared memory */
    VARIABLE_LISTED,
    VARIABLE_COPIED,   /* nothing can change it, so a twin has its own */
    VARIABLE_NAMELESS, /* the driver cannot be asked for it by this name */
    VARIABLE_FOREIGN,  /* defined elsewhere, or a texture, sampler or surface reference */
};

enum variable_role variable_role(const struct ptx_variable *variable);

/* Fills an empty list, but for `is_used`, which verdicts_judge() sets. 0 or -ENOMEM. */
int variables_list(const struct ptx_module *module, variable_list *list);
/* Puts a list in order, with one entry for each name. */
void variables_sort(variable_list *list);
/* NULL if it is not there. */
struct module_variable *variables_find(const variable_list *list, const char *name);

bool variable_holds_addresses(const struct ptx_variable *variable);

#endif
